"""Follow the index fingertips through a video. It needs the `video` extra.

python examples/track_hands.py hand_landmarker.task clip.mp4
"""

import sys

import av

import lite2onnx

INDEX_FINGERTIP = 8

task, video = sys.argv[1:]

with lite2onnx.HandTracker(task, num_hands=2, detect_every=5, smoothing=True) as tracker, av.open(video) as clip:
    for frame in clip.decode(video=0):
        hands = tracker.track(frame.to_ndarray(format="rgb24"), timestamp=frame.time)
        for number, side, pixels in zip(hands.ids, hands.side, hands.pixels, strict=True):
            x, y, _ = pixels[INDEX_FINGERTIP]
            print(f"{frame.time:.2f} s: {side} hand {number} points at ({x:.0f}, {y:.0f})")
