"""What was done with commit e09de7b, and is done again by the tests."""

import av
import numpy as np

CONVERSIONS = {
    "plain": ("detector", {}),
    "cpu": ("detector", {"target": "cpu"}),
    "gpu": ("detector", {"target": "gpu"}),
    "portable": ("detector", {"target": "portable"}),
    "batched": ("detector", {"batch": 2, "layout": "nchw", "outputs": ["scores"]}),
    "open": ("detector", {"shapes": {"image": (1, None, None, 3)}}),
    "pixels": ("detector", {"io": "pixels", "mean": 127.5, "std": (127.5, 64, 32)}),
    "float16": ("detector", {"precision": "float16"}),
    "opset13": ("detector", {"opset": 13}),
    "opset21": ("detector", {"opset": 21}),
    "quantized": ("quantized", {}),
    "quantized_cpu": ("quantized", {"target": "cpu", "precision": "int8"}),
    "quantized_gpu": ("quantized", {"target": "gpu"}),
    "quantized_portable": ("quantized", {"target": "portable"}),
    "compact": ("quantized", {"dequantize": True, "compact": True}),
    "float_io": ("quantized", {"io": "float"}),
    "stateful": ("accumulator", {}),
    "stateful_cpu": ("accumulator", {"target": "cpu"}),
}
"""By the name of the ONNX file: its model, and the keywords of `convert`."""

TRACKERS = {
    "hand": ("HandTracker", {"num_hands": 2}),
    "pose": ("PoseTracker", {"num_poses": 2, "masks": True}),
    "face": ("FaceTracker", {"num_faces": 2}),
    "holistic": ("HolisticTracker", {"masks": True}),
}
"""By the name of the bundle: its tracker, and the keywords that are that tracker's own."""
TRACKER_KEYWORDS = {"detect_every": 2, "smoothing": True, "mirrored": True, "device": "cpu"}

TRACKS = [f"{subject}.{extension}" for subject in TRACKERS for extension in ("jsonl", "csv", "npz")]
"""The files of records. There is one of each in finished/, and one in interrupted/."""

JSON_COMMANDS = {
    "verify": ["verify", "detector.tflite"],
    "verify a file": ["verify", "quantized.tflite", "compact.onnx"],
    "verify a bundle": ["verify", "hand.task", "--model", "hand_landmarks_detector"],
    "inspect": ["inspect", "detector.tflite"],
    "inspect a bundle": ["inspect", "face.task"],
    "bench": ["bench", "detector.tflite", "--device", "cpu", "--runs", "1"],
    "doctor": ["doctor"],
}

CHECKPOINT = 3
"""Trackers were pickled, and checkpoints written, after this many frames, when one subject had just been lost."""


def frames():
    """Those of the stored clip, which is lossless."""
    with av.open("clip.mov") as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def track_command(folder, name):
    subject = name.partition(".")[0]
    flags = ["--smooth", "--detect-every", "2", "--device", "cpu", "--resume"]
    return ["track", f"{subject}.task", "clip.mov", "-o", f"{folder}/{name}", *flags]


def arrays_of(result, prefix=""):
    """The fields of a tracker's result by their paths, such as "pose.landmarks"."""
    arrays = {}
    for name, value in vars(result).items():
        if hasattr(value, "__dict__"):
            arrays |= arrays_of(value, f"{prefix}{name}.")
        elif value is not None:
            arrays[prefix + name] = np.asarray(value)
    return arrays
