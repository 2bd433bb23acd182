"""Follow one person's body, face and hands through a video. It needs the `video` extra.

python examples/track_person.py holistic_landmarker.task clip.mp4
python examples/track_person.py pose_landmarker.task face_landmarker.task gesture_recognizer.task clip.mp4
"""

import sys

import av
import numpy as np

import lite2onnx

RIGHT_ARM = [lite2onnx.Poses.names.index(f"right_{joint}") for joint in ("shoulder", "elbow", "wrist")]
JAW_OPEN = lite2onnx.Faces.blendshape_names.index("jawOpen")


def elbow_degrees(world: np.ndarray) -> float:
    shoulder, elbow, wrist = world[RIGHT_ARM]
    upper_arm = shoulder - elbow
    forearm = wrist - elbow
    return float(np.degrees(np.arctan2(np.linalg.norm(np.cross(upper_arm, forearm)), upper_arm @ forearm)))


*bundles, video = sys.argv[1:]

with lite2onnx.HolisticTracker(bundles, smoothing=True) as tracker, av.open(video) as clip:
    for frame in clip.decode(video=0):
        person = tracker.track(frame.to_ndarray(format="rgb24"), timestamp=frame.time)
        # A part has one row, or none if it was not found.
        facts = [f"right elbow at {elbow_degrees(world):.0f} degrees" for world in person.pose.world]
        if person.face.blendshapes is not None:
            facts += [f"jaw {scores[JAW_OPEN]:.0%} open" for scores in person.face.blendshapes]
        facts += [f"right hand {gesture or 'in view'}" for gesture in person.right_hand.gesture]
        print(f"{frame.time:.2f} s: {', '.join(facts) or 'nobody'}")
