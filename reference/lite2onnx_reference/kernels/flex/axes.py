"""Einsum, running products, rolls, bands and searches."""

import math
import re

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import axis_of, check_same_type, integer, integers
from lite2onnx_reference.registry import kernel


@kernel("FlexEinsum", custom=True)
def einsum(*operands: Array, call: Call, equation: str) -> Array:
    check_same_type(*operands)
    require(re.fullmatch(r"[a-zA-Z.,]*->[a-zA-Z.]*", equation), f"{equation!r:.60} is no equation")
    *terms, result = re.split(",|->", equation)
    sizes: dict[str, int] = {}
    under_ellipses = []
    for term, x in zip(terms, operands, strict=True):
        before, _, after = term.partition("...")
        under_ellipses.append(x.shape[len(before) : x.ndim - len(after)])
        for label, size in zip(before + after, x.shape[: len(before)] + x.shape[x.ndim - len(after) :], strict=True):
            require(sizes.setdefault(label, size) == size, f"the label {label} has two sizes")
    result_size = math.prod(sizes.get(label, 1) for label in result)
    call.check_size((*np.broadcast_shapes(*under_ellipses), result_size), operands[0].dtype)
    return np.asarray(np.einsum(equation, *operands, optimize=len(operands) > 1), operands[0].dtype)


def _running(name: str, combine: np.ufunc, neutral: float) -> None:
    @kernel(name, custom=True)
    def running(x: Array, axis: Array, *, exclusive: bool = False, reverse: bool = False) -> Array:
        direction = -1 if reverse else 1
        terms = np.moveaxis(x, axis_of(axis, x.ndim), 0)[::direction]
        if exclusive:
            terms = np.concatenate([np.full_like(terms[:1], neutral), terms[:-1]])
        return np.moveaxis(combine.accumulate(terms, dtype=x.dtype)[::direction], 0, integer(axis))


_running("FlexCumprod", np.multiply, 1)
_running("FlexCumulativeLogsumexp", np.logaddexp, -math.inf)


@kernel("FlexRoll", custom=True, values="stored")
def roll(x: Array, shifts: Array, axes: Array) -> Array:
    require(shifts.size == axes.size, "it needs one shift for each axis")
    return np.roll(x, integers(shifts), [axis_of(axis, x.ndim) for axis in integers(axes)]) if axes.size else x


@kernel("FlexMatrixBandPart", custom=True, values="stored")
def band_part(x: Array, below: Array, above: Array, *, call: Call) -> Array:
    rows, columns = x.shape[-2:]
    require(integer(below) <= rows and integer(above) <= columns, "its band is wider than the matrix")
    band = np.ones((rows, columns), bool)
    band = band if integer(below) < 0 else np.triu(band, -integer(below))
    band = band if integer(above) < 0 else np.tril(band, integer(above))
    return np.where(band, x, x.dtype.type(call.zero(x)))


@kernel("FlexMatrixDiagPart", custom=True, values="stored")
def diagonal(x: Array, *, offset: int = 0) -> Array:
    require(not offset or -x.shape[-2] < offset < x.shape[-1], f"there is no diagonal {offset}")
    return x.diagonal(offset, -2, -1)


@kernel("FlexLowerBound", "FlexUpperBound", custom=True)
def search(rows: Array, values: Array, *, call: Call) -> Array:
    check_same_type(rows, values)
    require(len(rows) == len(values), "it needs a sorted row for each row of values")
    # A count, which unlike a binary search is defined for rows that are not sorted too.
    goes_before = np.less if call.op.name == "FlexLowerBound" else np.less_equal
    call.check_size((values.shape[1], rows.shape[1]), np.dtype(bool))
    counts = [goes_before(row, wanted[:, None]).sum(1) for row, wanted in zip(rows, values, strict=True)]
    return np.array(counts, call.result_integers()).reshape(values.shape)
