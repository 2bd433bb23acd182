"""What verification found, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Divergence:
    """The first TFLite operator whose result in ONNX differs from the reference's, given the same inputs."""

    __module__ = "lite2onnx"
    index: int
    """Its position in the file's list of operators."""
    operator: str
    options: Mapping[str, Any]
    input_shapes: tuple[tuple[int, ...], ...]
    output: str
    """The result's name, type and shape."""
    error: float
    fault: str

    def __str__(self) -> str:
        options = ", ".join(f"{name}={value}" for name, value in self.options.items())
        shapes = ", ".join(str(list(shape)) for shape in self.input_shapes)
        head = f"operator {self.index}, {self.operator}({options}), on {shapes}"
        return f"{head}: its result {self.output} {self.fault}"


@dataclass(frozen=True)
class Verdict:
    fault: str = ""
    """Empty if the session agrees."""
    errors: Mapping[str, float] = field(default_factory=dict)
    """The largest difference of each output from the reference's, end to end."""
    divergence: Divergence | None = None
    unproven: tuple[str, ...] = ()
    """Outputs that were all zeros or NaN, whatever was tried."""
    stepwise: bool = False
    """Whether it was judged operator by operator."""
    reordered: tuple[str, ...] = ()
    """Outputs that differ widely because near ties changed places in a ranking before them."""
    drift: Mapping[str, float] = field(default_factory=dict)
    """The error that each output was allowed, if that came from how far the model itself amplifies rounding."""
    must_expose: tuple[str, ...] = ()
    """The session agrees only while these values are outputs too. Without them, it is optimized into another."""
