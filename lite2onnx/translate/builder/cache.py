"""Results that the builder may use again, each by the name of a value in the graph."""

from collections import ChainMap
from dataclasses import dataclass, field

from lite2onnx.model import Array, Shape
from lite2onnx.translate.builder.encoding import Encoding
from lite2onnx.translate.builder.layout import Order


@dataclass(frozen=True)
class Cache:
    transposes: ChainMap[tuple[str, Order], str] = field(default_factory=ChainMap)
    """The copy of a value that has its axes in another order."""
    reshape_sources: ChainMap[str, tuple[str, Shape]] = field(default_factory=ChainMap)
    """The value that a run of reshapes started from, and its shape."""
    entries: ChainMap[str, Array] = field(default_factory=ChainMap)
    """What is known of a small integer tensor: see `entries.py`."""
    decoded: ChainMap[tuple[str, Encoding], Array] = field(default_factory=ChainMap)
    """The real numbers of a quantized constant."""
    grids: ChainMap[str, Encoding] = field(default_factory=ChainMap)
    """The steps that a float value is known to be rounded to."""
    narrow: ChainMap[str, str] = field(default_factory=ChainMap)
    """The int32 value that an int64 one was widened from."""

    def nested(self) -> "Cache":
        """For a branch or a loop body, whose values do not exist outside it."""
        return Cache(**{name: results.new_child() for name, results in vars(self).items()})
