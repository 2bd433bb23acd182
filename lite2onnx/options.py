"""The options that shape a converted model's interface, as `convert`, `Runner` and `Reference` all take them."""

import hashlib
import json
import operator
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias, TypedDict

from lite2onnx.errors import InputError

Batch: TypeAlias = int | Literal["dynamic"]
Layout: TypeAlias = Literal["nhwc", "nchw"]
Target: TypeAlias = Literal["plain", "cpu"]


class InterfaceOptions(TypedDict, total=False):
    signature: str | None
    """Which of the model's signatures to take. The default is the first graph, as in LiteRT."""
    shapes: Mapping[str, Sequence[int | None]] | None
    """Input shapes by name, in TFLite's axis order. None or -1 leaves a dimension open."""
    outputs: Sequence[str] | None
    """The outputs to keep, in this order. What feeds only the others is dropped."""
    batch: Batch | None
    """Run a model that was exported for one sample on this many, or on any number."""
    layout: Layout
    """With "nchw", inputs and outputs of rank 4 are channel-first."""
    dequantize: bool
    """Compute a quantized model in float, keeping the clamps that its ranges imply."""


@dataclass(frozen=True)
class Options:
    signature: str | None = None
    shapes: Mapping[str, Sequence[int | None]] | None = None
    outputs: Sequence[str] | None = None
    batch: Batch | None = None
    layout: Layout = "nhwc"
    dequantize: bool = False

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> "Options":
        """Valid options, made of plain values that the caller cannot change afterwards."""
        if unknown := given.keys() - InterfaceOptions.__annotations__.keys():
            raise InputError(f"unknown option: {', '.join(sorted(unknown))}")
        raw = cls(**given)
        if raw.layout not in ("nhwc", "nchw"):
            raise InputError(f"layout is 'nhwc' or 'nchw', not {raw.layout!r}")
        if raw.outputs is not None and (isinstance(raw.outputs, str) or not len(raw.outputs)):
            raise InputError("outputs is a list of at least one name")
        if raw.shapes is not None and not isinstance(raw.shapes, Mapping):
            raise InputError("shapes maps input names to shapes, such as {'input': (1, 256, 256, 3)}")
        return cls(
            raw.signature,
            {name: _shape(name, shape) for name, shape in raw.shapes.items()} if raw.shapes else None,
            None if raw.outputs is None else tuple(raw.outputs),
            raw.batch if raw.batch is None or raw.batch == "dynamic" else positive(raw.batch, "batch"),
            raw.layout,
            bool(raw.dequantize),
        )

    def to_json(self) -> str:
        """Only what differs from the defaults, so that options added later do not change old text."""
        defaults = asdict(Options())
        return json.dumps({key: value for key, value in asdict(self).items() if value != defaults[key]}, sort_keys=True)

    def fingerprint(self) -> str:
        return "" if self == Options() else "-" + hashlib.sha256(self.to_json().encode()).hexdigest()[:16]


def positive(value: object, what: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or operator.index(value) < 1:
        raise InputError(f"{what} must be a positive whole number, not {value!r}")
    return operator.index(value)


def _shape(name: str, shape: Sequence[int | None]) -> tuple[int | None, ...]:
    if not hasattr(shape, "__iter__"):
        raise InputError(f"the shape of {name!r} must be a sequence of sizes, not {shape!r}")
    return tuple(None if size in (None, -1) else positive(size, f"each size of {name!r}") for size in shape)
