"""Time each of `mp.solutions` on MediaPipe and on `lite2onnx.mediapipe`, in turns on one core, by the same program.

    lite2onnx fetch
    python -m bench.solutions FRAMES --mediapipe ../mediapipe/bin/python

FRAMES is a video or a folder of frames, with the subject of each chosen program in view throughout. tracking.py tells
how to install MediaPipe. The clock is CPU time.
"""

import argparse
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from bench.tracking import WORKER, Contender, measure, mediapipe, read_frames, worker_process

PROGRAMS: dict[str, tuple[str, dict[str, object], str]] = {
    "hands": ("hands.Hands", {}, "multi_hand_landmarks"),
    "hands, one": ("hands.Hands", {"max_num_hands": 1}, "multi_hand_landmarks"),
    "hands, one, lite": ("hands.Hands", {"max_num_hands": 1, "model_complexity": 0}, "multi_hand_landmarks"),
    "pose": ("pose.Pose", {}, "pose_landmarks"),
    "pose, with its mask": ("pose.Pose", {"enable_segmentation": True}, "segmentation_mask"),
    "face_mesh": ("face_mesh.FaceMesh", {}, "multi_face_landmarks"),
    "face_mesh, refined": ("face_mesh.FaceMesh", {"refine_landmarks": True}, "multi_face_landmarks"),
    "holistic": ("holistic.Holistic", {}, "pose_landmarks"),
    "face_detection": ("face_detection.FaceDetection", {}, "detections"),
    "face_detection, full range": ("face_detection.FaceDetection", {"model_selection": 1}, "detections"),
    "selfie_segmentation": ("selfie_segmentation.SelfieSegmentation", {}, "segmentation_mask"),
    "selfie_segmentation, landscape": (
        "selfie_segmentation.SelfieSegmentation",
        {"model_selection": 1},
        "segmentation_mask",
    ),
}
"""Each has its class, its keywords, and an output that every frame must have."""
INSTALLED = f"import runpy, lite2onnx.mediapipe as mp; mp.install(); runpy.run_path({WORKER!r}, run_name='__main__')"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--mediapipe", metavar="PYTHON", required=True)
    parser.add_argument("--only", default="", metavar="WORD", help="keep the programs whose names hold this")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    os.environ.update(ORT_DISABLE_TELEMETRY="1", LITE2ONNX_DEVICE="cpu")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # the workers inherit it
    with (
        tempfile.TemporaryDirectory() as folder,
        mediapipe(arguments.mediapipe) as peer,
        worker_process(sys.executable, "-c", INSTALLED) as ours,
    ):
        if not peer:
            return
        clip = Path(folder, "frames.npy")
        np.save(clip, read_frames(arguments.frames, scale=1))
        for name, (solution, keywords, output) in PROGRAMS.items():
            if arguments.only not in name:
                continue
            request = {"solution": solution, "output": output, "frames": str(clip), "clock": "process_time"}
            contenders: dict[str, Contender] = {
                "MediaPipe": partial(peer, {**request, "keywords": keywords}),
                "lite2onnx": partial(ours, {**request, "keywords": {**keywords, "threads": 1}}),
            }
            theirs, own = measure(contenders, arguments.rounds).values()
            print(f"{name:32}{own:6.2f} ms a frame, beside {theirs:6.2f}: {own / theirs:.2f}", flush=True)


if __name__ == "__main__":
    main()
