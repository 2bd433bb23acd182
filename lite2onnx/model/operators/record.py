"""The one record of an operator, and the table of those records."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from lite2onnx.errors import InputError
from lite2onnx.model.operators.forms import Form

Samples: TypeAlias = Literal[
    "mixed",  # it mixes the rows of the first axis, or is not known to keep them apart
    "broadcast",  # apart, if the operands broadcast along the first axis
    "matrices",  # as "broadcast", but the last two axes are a matrix
    "rows",  # apart, if only the data operand varies and it has at least `least_rank` axes
    "paired",  # row i of the first operand goes with row i of the second
    "reshaped",  # the elements keep their order
    "joined",  # apart, unless the operands are joined along the first axis
    "axis_option",  # apart, unless the option `axis` names the first axis
    "axis_operand",  # apart, unless the operand `axes` names the first axis
    "reduced",  # as "axis_operand", and reducing over a lone sample changes nothing
    "sliced",  # apart, if the slice takes the whole first axis
    "first_entry",  # apart, if the second operand's entry for the first axis is zero: no padding, or axis 0 first
    "tiled",  # apart, if the first axis is repeated once
]
"""What an operator does to samples that are stacked along the first axis."""

Work: TypeAlias = Literal[
    "unknown",
    "none",  # it moves data, or calls subgraphs, whose operators are counted themselves
    "results",  # one operation for each element of the result
    "inputs",  # one for each element of the first operand
    "updates",  # one for each element of the third operand
    "windows",  # one for each element of each window
    "products",  # multiply-accumulates, by a formula of its own
]
"""How an operator's arithmetic is counted."""


@dataclass(frozen=True)
class Facts:
    """The defaults claim nothing, and so are safe for an operator of which nothing is known."""

    samples: Samples = "mixed"
    least_rank: int = 0
    work: Work = "unknown"
    float16: Literal["never", "follows", "always"] = "never"
    """With `precision="float16"`: "always" is where the time goes, and "follows" stays in float16 if its inputs are."""

    complex: Literal["no", "by_parts", "whole"] = "no"
    """Whether it takes complex numbers wherever it takes floats, and if so, whether the parts stay apart."""
    operands: tuple[Form, ...] | None = None
    """None leaves them unchecked. How one operand relates to another is for the operator's functions to check."""
    rest: Form | None = None
    """Any number of further operands."""
    results: int | None = 1
    """None if their number depends on the operands or options."""

    gives_way: bool = False
    """Users may register a custom operator of this name, since they had to before lite2onnx had one."""
    from_user: bool = False

    elementwise: bool = False
    """Each element of the result depends only on the operands' elements at that place, after broadcasting."""
    copies: bool = False
    """Each element of the result is an operand's element or a constant, so nothing is rounded."""
    decides: bool = False
    """A difference in the last place of an input can change the result entirely."""
    magnifies: bool = False
    """It goes by the ratios of its inputs or by their order, so even an error far below their peak shows."""
    periodic: bool = False
    """The rounding of a large input shows in full, beside a result that is small."""
    partial: bool = False
    """It gives NaN or overflows on some ordinary numbers."""
    sums: bool = False
    """It adds or averages its inputs, so its rounding error goes with their size, not with the result's."""
    multiplies: bool = False
    """It only multiplies or divides, so its rounding error goes with the result's size."""
    sums_products: bool = False
    """It adds up products of the data operand and the weights: a convolution or a product of matrices."""
    recurrent: bool = False
    has_state: bool = False
    """It reads or writes a variable, which outlives the run."""
    has_weights: bool = False
    """It may take quantized weights with float activations, as dynamic-range models have it."""
    has_accumulator: bool = False
    """LiteRT heeds the scale of its 32-bit and 64-bit tensors. Elsewhere such a scale means nothing."""
    unpacks: bool = False
    """On a constant, it only turns stored weights into usable ones."""
    converts: bool = False
    """Its result may be another kind or width of number than its data operand."""
    data_dependent: bool = False
    """The size of its result, or its work, depends on the values of its inputs."""

    # The positions of operands.
    data: int = 0
    weights: int | None = None
    bias: int | None = None
    shape: int | None = None
    """The operand that gives the whole shape of the result."""
    axes: int | None = None
    """The operand that gives an axis, or a list of them."""
    permutation: int | None = None

    def form(self, position: int) -> Form | None:
        forms = self.operands or ()
        return forms[position] if position < len(forms) else self.rest


_TABLE: dict[str, Facts] = {}
_UNKNOWN = Facts()


def facts(name: str) -> Facts:
    return _TABLE.get(name, _UNKNOWN)


def declared() -> frozenset[str]:
    return frozenset(_TABLE)


def declare(name: str, known: Facts) -> None:
    """A user's record shadows one of ours that gives way."""
    is_free = name not in _TABLE or (known.from_user and _TABLE[name].gives_way)
    if not is_free:
        raise InputError(f"the operator {name!r} is already registered")
    _TABLE[name] = known


def row(names: str, like: Facts, *operands: Form, **differences: Any) -> None:
    """Declare the operators `names`, which white space separates."""
    for name in names.split():
        declare(name, replace(like, operands=operands, **differences))


ELEMENTWISE = Facts("broadcast", work="results", elementwise=True)
FREE = Facts(work="none")
COPIES = Facts(work="none", copies=True)
PRODUCT = Facts("rows", least_rank=4, work="products", float16="always", sums_products=True, weights=1, bias=2)
SEARCH = Facts(work="inputs", decides=True, magnifies=True, data_dependent=True)
