"""All that was decided in quantizing a model. A file keeps it, since another CPU would calibrate a little otherwise."""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lite2onnx.model import Array

_MOST_BYTES = 1 << 26
"""Enough for five million channels. A damaged record may unpack to any size."""


@dataclass(frozen=True, eq=False)
class Coding:
    """What a tensor's uint8 integers stand for: real = (stored - zero_point) * scale * gain + offset.

    Kernels know only the scale and the zero point. Each channel's gain and offset go into the weights around it.
    """

    scale: float
    zero_point: int
    gain: Array
    offset: Array
    mean: Array
    """Each channel's usual value, by which the error of rounded weights is taken out of the next bias."""


@dataclass(frozen=True)
class Plan:
    results: frozenset[int]
    """The layers that run on integers, by the index of their result."""
    codings: Mapping[int, Coding]
    """For each tensor that those layers read or compute."""
    full_weights: bool
    """Whether weights use all their 8 bits. Then their products saturate on an x64 CPU without VNNI."""

    def to_document(self) -> dict[str, object]:
        codings = sorted(self.codings.items())
        vectors = [vector for _, coding in codings for vector in (coding.gain, coding.offset, coding.mean)]
        numbers = np.concatenate([np.empty(0), *vectors]).astype("<f4")
        return {
            "results": sorted(self.results),
            "full_weights": self.full_weights,
            "tensors": [[index, coding.scale, coding.zero_point, len(coding.gain)] for index, coding in codings],
            "channels": base64.b64encode(zlib.compress(numbers.tobytes())).decode(),
        }

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> "Plan":
        packed = base64.b64decode(document["channels"])
        numbers = np.frombuffer(zlib.decompressobj().decompress(packed, _MOST_BYTES), "<f4").astype(np.float64)
        codings = {}
        for index, scale, zero_point, channels in document["tensors"]:
            own, numbers = np.split(numbers, [3 * channels])
            codings[int(index)] = Coding(float(scale), int(zero_point), *own.reshape(3, channels))
        return cls(frozenset(map(int, document["results"])), codings, bool(document["full_weights"]))
