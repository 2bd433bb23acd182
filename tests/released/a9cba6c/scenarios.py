"""What was done with commit a9cba6c, and is done again by the tests."""

from pathlib import Path

import numpy as np

from tests.hands.toy import LEFT, RIGHT, scene

CONVERSIONS = {
    "plain": ("detector", {}),
    "cpu": ("detector", {"target": "cpu"}),
    "reshaped": ("detector", {"signature": "serving_default", "shapes": {"image": (1, 8, 8, 3)}}),
    "batched": ("detector", {"batch": 2, "layout": "nchw", "outputs": ["scores"]}),
    "dynamic": ("detector", {"batch": "dynamic"}),
    "quantized": ("quantized", {}),
    "dequantized": ("quantized", {"dequantize": True}),
    "stateful": ("accumulator", {}),
}
"""By the name of the ONNX file: its model, and the keywords of `convert`."""

TRACKS = {"track.jsonl": [], "track.csv": [], "smooth.jsonl": ["--smooth"], "smooth.csv": ["--smooth"]}
"""By the name of the file of records: the flags of `track`."""

JSON_COMMANDS = {
    "verify": ["verify", "detector.tflite"],
    "inspect": ["inspect", "detector.tflite"],
    "inspect a bundle": ["inspect", "toy.task"],
    "bench": ["bench", "detector.tflite", "--device", "cpu", "--runs", "1"],
    "doctor": ["doctor"],
}

CHECKPOINT = 3
"""The tracker was pickled after this many frames, when its left hand had just been lost."""


def clip():
    """Two hands drift. The left one is hidden in the third frame."""
    frames = []
    for step in range(6):
        right = (44 + 2 * step, 36, RIGHT)
        left = (148, 52 - step, LEFT)
        frames.append(scene(right) if step == 2 else scene(right, left))
    return frames


def write_clip(folder):
    from PIL import Image

    Path(folder).mkdir()
    for number, frame in enumerate(clip()):
        Image.fromarray(frame).save(Path(folder, f"{number}.png"))


def image(*shape):
    return np.linspace(-1, 1, np.prod(shape), dtype=np.float32).reshape(shape)
