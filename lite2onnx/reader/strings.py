"""A constant of strings: their number, the offset of each and of the end, and then their bytes."""

import itertools
import math

import numpy as np

from lite2onnx.model import Array


def read_strings(raw: Array, shape: tuple[int, ...]) -> tuple[Array | None, str]:
    """An array of `str` objects, or else why there is none."""
    count = math.prod(shape)
    header = raw[: 4 * (count + 2)].tobytes()
    if len(header) < 4 * (count + 2):
        raise ValueError(f"its buffer of {raw.size} bytes is too short for {count} strings")
    stated, *offsets = np.frombuffer(header, "<i4").tolist()
    if stated != count or offsets != sorted(offsets) or offsets[0] < len(header) or offsets[-1] > raw.size:
        raise ValueError(f"its buffer does not hold {count} strings")
    stored = raw.tobytes()
    try:
        strings = np.array([stored[start:stop].decode() for start, stop in itertools.pairwise(offsets)], object)
    except UnicodeDecodeError:
        return None, "strings that are not UTF-8, as ONNX needs them"
    strings.flags.writeable = False
    return strings.reshape(shape), ""
