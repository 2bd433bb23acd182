"""Results that the builder may use again, each by the name of a value in the graph."""

from collections import ChainMap
from dataclasses import dataclass, field

from lite2onnx.model import Array, Shape
from lite2onnx.translate.builder.layout import Order
from lite2onnx.translate.builder.qtype import QuantizedType


@dataclass(frozen=True)
class Memo:
    transposes: ChainMap[tuple[str, Order], str] = field(default_factory=ChainMap)
    """The copy of a value that has its axes in another order."""
    reshape_sources: ChainMap[str, tuple[str, Shape]] = field(default_factory=ChainMap)
    """The value that a run of reshapes started from, and its shape."""
    entries: ChainMap[str, Array] = field(default_factory=ChainMap)
    """What is known of a small integer tensor: see `entries.py`."""
    decoded: ChainMap[tuple[str, QuantizedType], Array] = field(default_factory=ChainMap)
    """The real numbers of a quantized constant."""
    rounded: ChainMap[str, QuantizedType] = field(default_factory=ChainMap)
    """The quantized type that a float value is known to be rounded to."""
    narrow: ChainMap[str, str] = field(default_factory=ChainMap)
    """The int32 value that an int64 one was widened from."""

    def nested(self) -> "Memo":
        """For a branch or a loop body, whose values do not exist outside it."""
        return Memo(**{name: results.new_child() for name, results in vars(self).items()})
