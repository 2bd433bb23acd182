"""Noticing an input that a quantized model was not calibrated for, and would clip."""

from collections.abc import Mapping, Sequence

from lite2onnx.errors import VerificationWarning, warn
from lite2onnx.model import Array
from lite2onnx.model.interface import TensorInfo
from lite2onnx.passes.quantization.ranges import MARGIN


class RangeWatch:
    """Warns once for each input."""

    def __init__(self, inputs: Sequence[TensorInfo], ranges: Mapping[str, tuple[float, float]]) -> None:
        self._watched = {k: (info.name, *ranges[info.name]) for k, info in enumerate(inputs) if info.name in ranges}

    def check(self, arrays: Sequence[Array]) -> None:
        for position, (name, low, high) in list(self._watched.items()):
            least, most = float(arrays[position].min(initial=low)), float(arrays[position].max(initial=high))
            slack = (MARGIN - 1) * max(-low, high)
            if least < low - slack or most > high + slack:
                self._watched.pop(position, None)
                reached = least if least < low - slack else most
                problem = f"input {name!r} reaches {reached:.3g}, but the model was quantized for {low:g} to {high:g}"
                warn(f"{problem}, and clips it; pass samples= that are like your inputs", VerificationWarning)
