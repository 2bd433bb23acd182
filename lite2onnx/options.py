"""The options that shape a converted model, as `convert`, `verify`, `Runner` and `Reference` all take them.

An option is defined here and nowhere else. Its check, its flag and its record in a file follow from the definition.
"""

import hashlib
import json
import math
import numbers
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Annotated, Any, Literal, TypeAlias, TypedDict, get_args

from lite2onnx.errors import InputError

Batch: TypeAlias = int | Literal["dynamic"]
Io: TypeAlias = Literal["stored", "float", "pixels"]
Precision: TypeAlias = Literal["float32", "float16", "int8"]
Layout: TypeAlias = Literal["nhwc", "nchw"]
Shapes: TypeAlias = Mapping[str, Sequence[int | None]]

QUANTIZE_BUDGET = 0.15


@dataclass(frozen=True, kw_only=True)
class Definition:
    """What there is to know of an option besides its name, type and default."""

    help: str
    check: Callable[[Any], object] = lambda value: value
    """Returns the value as plain data that the caller cannot change, or raises `InputError`."""
    choices: tuple[str, ...] = ()


def positive(value: object, what: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or operator.index(value) < 1:
        raise InputError(f"{what} must be a positive whole number, not {value!r}")
    return operator.index(value)


def _shapes(shapes: object) -> Shapes | None:
    if not isinstance(shapes, Mapping):
        raise InputError("shapes maps input names to shapes, such as {'input': (1, 256, 256, 3)}")
    return {name: _shape(name, shape) for name, shape in shapes.items()} or None


def _shape(name: str, shape: Sequence[int | None]) -> tuple[int | None, ...]:
    if not hasattr(shape, "__iter__"):
        raise InputError(f"the shape of {name!r} must be a sequence of sizes, not {shape!r}")
    return tuple(None if size in (None, -1) else positive(size, f"each size of {name!r}") for size in shape)


def _outputs(names: Sequence[str]) -> tuple[str, ...]:
    if isinstance(names, str) or not len(names):
        raise InputError("outputs is a list of at least one name")
    return tuple(names)


def _batch(batch: object) -> Batch:
    return "dynamic" if batch == "dynamic" else positive(batch, "batch")


def _opset(opset: object) -> int:
    if (number := positive(opset, "opset")) not in range(13, 22):
        raise InputError(f"opset is from 13 to 21, not {opset!r}")
    return number


def _budget(budget: object) -> float:
    if isinstance(budget, bool) or not isinstance(budget, numbers.Real) or not 0 <= float(budget) < math.inf:
        raise InputError(f"quantize_budget is a share of an output's spread, such as {QUANTIZE_BUDGET}, not {budget!r}")
    return float(budget)


def _per_channel(given: Any) -> tuple[float, ...]:
    values = list(given) if hasattr(given, "__iter__") else [given]
    if not values or not all(isinstance(value, numbers.Real) and math.isfinite(value) for value in values):
        raise InputError(f"mean and std are each a finite number, or one for each channel, not {given!r}")
    return tuple(map(float, values))


@dataclass(frozen=True)
class Options:
    signature: Annotated[
        str | None,
        Definition(help="Which signature to take. The default is the first graph."),
    ] = None
    shapes: Annotated[
        Shapes | None,
        Definition(help="An input's shape; -1 leaves a size open.", check=_shapes),
    ] = None
    outputs: Annotated[
        Sequence[str] | None,
        Definition(help="Keep only these outputs, in this order.", check=_outputs),
    ] = None
    batch: Annotated[
        Batch | None,
        Definition(help="Rebatch a model that was exported for one sample.", check=_batch),
    ] = None
    layout: Annotated[
        Layout,
        Definition(help="With nchw, inputs and outputs of rank 4 are channel-first.", choices=get_args(Layout)),
    ] = "nhwc"
    dequantize: Annotated[
        bool,
        Definition(help="Compute a quantized model in float.", check=bool),
    ] = False
    io: Annotated[
        Io,
        Definition(
            help="With float, quantized inputs and outputs are real numbers. With pixels, images are uint8 as well.",
            choices=get_args(Io),
        ),
    ] = "stored"
    mean: Annotated[
        Sequence[float] | None,
        Definition(help="For io pixels: what to subtract, instead of the model's own mean.", check=_per_channel),
    ] = None
    std: Annotated[
        Sequence[float] | None,
        Definition(help="For io pixels: what to divide by, instead of the model's own std.", check=_per_channel),
    ] = None
    precision: Annotated[
        Precision,
        Definition(
            help="float16 computes in half precision; int8 puts quantized weights on the CPU's integer kernels.",
            choices=get_args(Precision),
        ),
    ] = "float32"
    opset: Annotated[
        int | None,
        Definition(help="The ONNX opset, from 13 to 21. The default is the target's own.", check=_opset),
    ] = None
    compact: Annotated[
        bool,
        Definition(help="Keep weights as small as the source stores them.", check=bool),
    ] = False
    quantize: Annotated[
        bool,
        Definition(help="Run a float model's convolutions on the CPU's integer kernels, where that pays.", check=bool),
    ] = False
    quantize_budget: Annotated[
        float,
        Definition(help="How far quantizing may move an output, as a share of its spread.", check=_budget),
    ] = QUANTIZE_BUDGET

    def __post_init__(self) -> None:
        if self.quantize and (self.dequantize or self.precision == "float16"):
            raise InputError("quantize cannot be combined with dequantize, or with precision='float16'")
        if self.quantize_budget != QUANTIZE_BUDGET and not self.quantize:
            raise InputError("quantize_budget needs quantize=True")
        if (self.mean is None) != (self.std is None):
            raise InputError("give both mean and std, or neither")
        if self.mean and self.io != "pixels":
            raise InputError("mean and std need io='pixels'")

    @classmethod
    def definitions(cls) -> dict[str, Definition]:
        return {option.name: get_args(option.type)[1] for option in fields(cls)}

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> "Options":
        definitions = cls.definitions()
        if unknown := given.keys() - definitions.keys():
            raise InputError(f"unknown option: {', '.join(sorted(unknown))}")
        values: dict[str, Any] = {}
        for name, value in given.items():
            definition = definitions[name]
            if definition.choices and value not in definition.choices:
                raise InputError(f"{name} is {one_of(definition.choices)}, not {value!r}")
            if value is not None:
                values[name] = definition.check(value)
        return cls(**values)

    def changed(self) -> dict[str, Any]:
        """Only what differs from the defaults, so that options added later do not change old records."""
        defaults = asdict(Options())
        return {name: value for name, value in asdict(self).items() if value != defaults[name]}

    def to_json(self) -> str:
        return json.dumps(self.changed(), sort_keys=True)

    def fingerprint(self) -> str:
        if not self.changed():
            return ""
        return "-" + hashlib.sha256(self.to_json().encode()).hexdigest()[:16]


class InterfaceOptions(TypedDict, total=False):
    """The fields of `Options` as keywords. Only type checkers read this."""

    signature: str | None
    shapes: Shapes | None
    outputs: Sequence[str] | None
    batch: Batch | None
    layout: Layout
    dequantize: bool
    io: Io
    mean: float | Sequence[float] | None
    std: float | Sequence[float] | None
    precision: Precision
    opset: int | None
    compact: bool
    quantize: bool
    quantize_budget: float


def one_of(choices: Sequence[str]) -> str:
    *others, last = map(repr, choices)
    return f"{', '.join(others)} or {last}"
