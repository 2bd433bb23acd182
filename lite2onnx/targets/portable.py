"""One conservative graph for OpenCV, tract, OpenVINO, TensorRT, Unity, ncnn and the web.

Each rule avoids something that one of them lacks or computes differently. `equivalents` says what a rule is.
"""

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lite2onnx.targets import equivalents
from lite2onnx.targets.plain import PLAIN
from lite2onnx.translate.arrays import END, Span, concat, filled, padded, pick, reduce, sliced, take, where
from lite2onnx.translate.builder import Builder
from lite2onnx.translate.nodes import element_type
from lite2onnx.translate.value import Value

_INTEGER_TYPES = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
_EXACT = 1 << 24
"""OpenCV 4 holds integers as float32, which is exact up to here."""

_OPERATORS = """
    Abs Add And ArgMax ArgMin Atan AveragePool Cast Ceil Clip Concat Conv ConvTranspose Cos CumSum DepthToSpace Div Elu
    Equal Erf Exp Expand Flatten Floor Gather GatherElements Gemm GlobalAveragePool Greater GreaterOrEqual
    GRU HardSigmoid Identity LSTM LeakyRelu Less LessOrEqual Log LogSoftmax MatMul Max MaxPool Min Mod Mul Neg
    Not PRelu Pad Pow Range Reciprocal ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape Resize
    Round ScatterElements Shape Sigmoid Sign Sin Slice Softmax SpaceToDepth Split Sqrt Squeeze Sub Tanh Tile TopK
    Transpose Unsqueeze Where
"""


def _cast(g: Builder, x: Value, *, to: int) -> Value | None:
    """ONNX truncates a float on its way to an integer, and OpenCV 4 rounds it. So it is made whole first."""
    if x.dtype.kind == "f" and to in (element_type(np.dtype(name)) for name in _INTEGER_TYPES):
        whole = g.map("Floor", g.map("Relu", x)) - g.map("Floor", g.map("Relu", -x))
        return g.emit("Cast", whole, to=to)
    return equivalents.cast_to_bool(g, x, to=to)


def _logical(combine: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    """OpenCV 4 has no And or Or, and WebGPU no Or."""

    def rule(g: Builder, a: Value, b: Value) -> Value:
        return combine(g.cast(a, np.float32), g.cast(b, np.float32)) > 0.5

    return rule


def _elementwise(g: Builder, op_type: str, *operands: Value, **attributes: Any) -> Value:
    """OpenCV 4 has no vectors. It takes some for rows and others for columns, so here they are given more axes."""
    rank = max(x.rank for x in operands)
    if rank == 1:
        rows = (g.unsqueeze(x, [0]) if x.rank else x for x in operands)
        return g.squeeze(g.map(op_type, *rows, **attributes), [0])
    widened = (g.unsqueeze(x, range(rank - 1)) if x.rank == 1 and not x.is_constant else x for x in operands)
    return g.map(op_type, *widened, **attributes)


def _without_vectors(op_type: str) -> Callable[..., Value]:
    return lambda g, *operands, **attributes: _elementwise(g, op_type, *operands, **attributes)


def _add(g: Builder, a: Value, b: Value) -> Value:
    """Two sums become differences, which OpenCV does not try to fuse."""
    if a.dtype.kind == "f":
        # It crashes when it recognizes a GELU that is spelled out, by its 1 + tanh.
        for term, other in ((a, b), (b, a)):
            if term.is_constant and term.size == 1 and term.array.item() == 1:
                return other - -term
        # OpenCV 5 fuses a sum into the convolution before it, and then cannot broadcast the other term.
        if a.rank == b.rank > 2 and a.shape != b.shape and not (a.is_constant or b.is_constant):
            larger, smaller = sorted((a, b), key=lambda x: x.shape.count(1))
            return larger - -smaller
    return _elementwise(g, "Add", a, b)


def _equal(g: Builder, a: Value, b: Value) -> Value:
    """OpenCV 5, tract and TensorRT compare only numbers."""
    if a.dtype.kind == "b":
        return _elementwise(g, "Equal", g.cast(a, np.float32), g.cast(b, np.float32))
    return _elementwise(g, "Equal", a, b)


def _is_signed_data(a: Value, b: Value) -> bool:
    """Scalars of int64 are sizes, which are never negative, and which runtimes must still be able to follow."""
    return a.dtype.kind == "i" and (a.dtype != np.int64 or a.rank + b.rank > 0)


def _mod(g: Builder, a: Value, b: Value, *, fmod: int = 0) -> Value:
    """tract gives a remainder of int64 the dividend's sign, where it should have the divisor's."""
    remainder = _elementwise(g, "Mod", a, b, fmod=fmod)
    if fmod or a.dtype != np.int64 or not _is_signed_data(a, b):
        return remainder
    return where(_signs_differ(g, remainder, b), remainder + b, remainder)


def _div(g: Builder, a: Value, b: Value) -> Value:
    """Of an integer quotient, OpenCV 4 keeps the fraction and OpenVINO rounds it down. So the remainder goes first."""
    if a.dtype == np.int32:
        a = a - g.map("Mod", a, b, fmod=1)
    elif _is_signed_data(a, b):  # ONNX Runtime's fmod is not exact for int64
        floored = a % b
        a = a - where(_signs_differ(g, floored, a), floored - b, floored)
    return _elementwise(g, "Div", a, b)


def _signs_differ(g: Builder, a: Value, b: Value) -> Value:
    """False where either is zero."""
    return g.cast(a, np.float32) * g.cast(b, np.float32) < 0


def _clip(g: Builder, x: Value, low: Value | None = None, high: Value | None = None) -> Value | None:
    """OpenCV and TensorRT clip only floats, and OpenCV 4 no vectors."""
    if x.dtype.kind == "f":
        return g.squeeze(g.map("Clip", g.unsqueeze(x, [0]), low, high), [0]) if x.rank == 1 else None
    if low is not None:
        x = g.map("Max", x, low)
    return x if high is None else g.map("Min", x, high)


def _gemm(g: Builder, a: Value, b: Value, bias: Value | None = None, **attributes: Any) -> Value | None:
    """OpenCV 4 adds a computed bias along the wrong axis."""
    if bias is None or bias.is_constant or "beta" in attributes:
        return None
    return g.emit("Gemm", a, b, **attributes) + bias


def _average_pool(g: Builder, x: Value, *, count_include_pad: int = 0, **attributes: Any) -> Value | None:
    """OpenCV 4 and Unity ignore `count_include_pad`."""
    if not count_include_pad or "pads" not in attributes:
        return None
    return g.emit("AveragePool", padded(g, x, _spatial_margins(attributes.pop("pads"))), **attributes)


def _max_pool(
    g: Builder,
    x: Value,
    *,
    kernel_shape: Sequence[int],
    dilations: Sequence[int] = (1,),
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
    **others: Any,
) -> Value | None:
    """OpenCV 4 ignores dilations, and TensorRT and Unity refuse them. Each place of the window becomes a slice."""
    if max(dilations) == 1 or others or x.dtype.kind != "f":
        return None
    x = padded(g, x, _spatial_margins(pads), -np.inf)
    windows = zip(kernel_shape, dilations, strides or [1] * len(dilations), strict=True)
    for axis, (size, dilation, stride) in enumerate(windows, 2):
        starts = range(0, size * dilation, dilation)
        length = x.dim(axis) - starts[-1]
        places = [sliced(g, x, {axis: Span(start, start + length, stride)}) for start in starts]
        x = functools.reduce(functools.partial(g.map, "Max"), places)
    return x


def _spatial_margins(pads: Sequence[int]) -> dict[int, tuple[int, int]]:
    count = len(pads) // 2
    return {2 + axis: (pads[axis], pads[count + axis]) for axis in range(count)}


def _gather(g: Builder, x: Value, indices: Value, *, axis: int = 0) -> Value | None:
    """OpenCV 4 loses track of the axes that a scalar index leaves."""
    if indices.rank or not indices.is_constant or x.rank < 2:
        return None
    (index,) = indices.ints()
    return g.squeeze(sliced(g, x, {axis: Span(index, index + 1 or END)}), [axis])


def _reduction(op_type: str) -> Callable[..., Value | None]:
    """OpenCV 4 reads the wrong elements if it reduces more than two axes, or all of them, so those go one by one.

    The axes are kept and then removed, or OpenVINO would add a bias that follows along the wrong one.
    """

    def rule(
        g: Builder, x: Value, listed: Value | None = None, *, axes: Sequence[int] = (), keepdims: int = 1
    ) -> Value | None:
        if not x.rank or (listed is not None and not listed.is_constant):
            return None
        if listed is not None:
            axes = listed.ints()
        axes = axes or range(x.rank)
        if x.rank == 1:
            x = g.squeeze(reduce(g, op_type, g.unsqueeze(x, [0]), [1], keep_dims=True), [0])
        elif len(axes) == 2 < x.rank:
            x = reduce(g, op_type, x, axes, keep_dims=True)
        else:
            for axis in axes:
                x = reduce(g, op_type, x, [axis], keep_dims=True)
        if keepdims:
            return x
        if len(axes) == x.rank:  # OpenCV 4 cannot reshape to a scalar
            return reduce(g, op_type, g.reshape(x, [1]), [0])
        return g.squeeze(x, axes)

    return rule


def _log_softmax(g: Builder, x: Value, *, axis: int = -1) -> Value:
    """OpenCV and tract take the logarithm of a softmax, which underflows. OpenCV does so for the usual formula too."""
    shifted = x - reduce(g, "ReduceMax", x, [axis], keep_dims=True)
    total = reduce(g, "ReduceSum", g.map("Exp", shifted), [axis], keep_dims=True)
    return shifted + g.map("Log", g.map("Reciprocal", total))


def _prelu(g: Builder, x: Value, slope: Value) -> Value | None:
    """OpenCV 4 and ncnn take only a constant slope for each channel of an image."""
    shape = (1,) * (x.rank - slope.rank) + slope.shape
    if slope.is_constant and x.rank == 4 and shape == (1, x.shape[1], 1, 1):
        return None
    return g.map("Relu", x) - g.map("Relu", -x) * slope


def _slice(g: Builder, x: Value, *bounds: Value) -> Value | None:
    """OpenCV 4 cannot step backwards."""
    if len(bounds) < 4 or not all(bound.is_constant for bound in bounds) or min(bounds[-1].ints()) > 0:
        return None
    starts, stops, axes, steps = (bound.ints() for bound in bounds)
    if any(x.shape[axis] is None for axis in axes):
        return None
    for start, stop, axis, step in zip(starts, stops, axes, steps, strict=True):
        size = x.fixed(axis)
        first = max(start, -size)  # unlike Python, ONNX starts inside the axis
        x = take(g, x, g.const(range(size)[first:stop:step], np.int64), axis)
    return x


def _pad(g: Builder, x: Value, pads: Value, fill: Value | None = None, *, mode: str = "constant") -> Value | None:
    if not pads.is_constant:
        return None
    amounts = zip(pads.ints(), pads.ints()[x.rank :], strict=False)
    margins = {axis: pair for axis, pair in enumerate(amounts) if any(pair)}
    if mode != "constant":
        return _mirrored(g, x, margins, mode)
    if fill is None or (fill.is_constant and not fill.array.any()):
        return g.emit("Pad", x, pads)  # OpenCV 4 fails on a fill that another node reads too, as many read a zero
    if fill.is_constant and x.dtype.kind == "f":
        return None
    # OpenVINO takes a computed fill for zero, and so does OpenCV 4 an integer one.
    fill = g.reshape(fill, [1] * x.rank)
    for axis, (before, after) in margins.items():
        x = sliced(g, x, {axis: Span(max(-before, 0), x.dim(axis) + min(after, 0))})
        dims = x.dims()
        first, last = (filled(g, [*dims[:axis], max(size, 0), *dims[axis + 1 :]], fill) for size in (before, after))
        x = concat(g, [part for part in (first, x, last) if part is x or part.shape[axis]], axis)
    return x


def _mirrored(g: Builder, x: Value, margins: Mapping[int, tuple[int, int]], mode: Any) -> Value | None:
    """OpenCV 4 mirrors only the height and width of an image."""
    if (x.rank == 4 and margins.keys() <= {2, 3}) or not all(x.shape[axis] for axis in margins):
        return None
    for axis, pair in margins.items():
        places = np.pad(np.arange(x.fixed(axis)), pair, mode)
        x = take(g, x, g.const(places, np.int64), axis)
    return x


def _gather_nd(g: Builder, x: Value, indices: Value, *, batch_dims: int = 0) -> Value | None:
    """OpenCV 4 lacks it. The indexed axes are flattened into one, for Gather."""
    if not indices.shape[-1]:
        return None
    count = batch_dims + indices.fixed(-1)
    if count == 1:
        return take(g, x, g.squeeze(indices, [-1]))
    if not all(x.shape):
        return None
    sizes = [x.fixed(axis) for axis in range(count)]
    if math.prod(sizes) > _EXACT:
        return None
    batches = np.arange(math.prod(sizes[:batch_dims]))
    row = g.const(batches.reshape(sizes[:batch_dims] + [1] * (indices.rank - 1 - batch_dims)), np.int64)
    for position, size in enumerate(sizes[batch_dims:]):
        row = row * size + pick(g, indices, position, -1)
    return take(g, g.reshape(x, [math.prod(sizes), *x.dims()[count:]]), row)


def _grid_sample(g: Builder, x: Value, grid: Value, **attributes: Any) -> Value | None:
    """It needs opset 16, which Unity does not take, and OpenCV 4 lacks it. This is its bilinear form with a border."""
    if attributes != {"padding_mode": "border"} or not all(x.shape):
        return None
    batch, channels, height, width = map(x.fixed, range(4))
    if batch * height * width > _EXACT:
        return None
    pixels = g.reshape(x.transposed((0, 2, 3, 1)), [-1, channels])
    first_pixels = np.arange(batch, dtype=np.float32).reshape(-1, 1, 1) * (height * width)

    def neighbours(axis: int, size: int) -> list[tuple[Value, Value]]:
        """The places on either side of each point, with their weights."""
        place = (g.cast(pick(g, grid, axis, 3), np.float32) + 1) * (size / 2) - 0.5
        place = g.map("Clip", where(place.equals(place), place, 0), 0, size - 1)  # a NaN is no index
        before = g.map("Floor", place)
        share = g.cast(g.unsqueeze(place - before, [3]), x.dtype)
        return [(before, 1 - share), (g.map("Min", before + 1, size - 1), share)]

    columns = neighbours(0, width)
    corners = []
    for row, row_weight in neighbours(1, height):
        for column, column_weight in columns:
            index = g.cast(row * width + column + first_pixels, np.int32)
            corners.append(take(g, pixels, index) * (row_weight * column_weight))
    return functools.reduce(operator.add, corners).transposed((0, 3, 1, 2))


_ELEMENTWISE = """
    Abs Atan Ceil Cos Elu Erf Exp Floor Greater GreaterOrEqual HardSigmoid LeakyRelu Less LessOrEqual Log Max Min Mul
    Neg Not Pow Reciprocal Relu Round Sigmoid Sign Sin Sqrt Sub Tanh Where
"""
_REDUCTIONS = "ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum"

PORTABLE = replace(
    PLAIN,
    name="portable",
    opset=13,
    is_float=True,
    plain_inputs=True,
    unrolled_trips=256,
    lacks=frozenset({"DFT", "If", "RNN"}),
    any_cell=False,
    operators=frozenset(_OPERATORS.split()),
    rules={
        **{name: _without_vectors(name) for name in _ELEMENTWISE.split()},
        **{name: _reduction(name) for name in _REDUCTIONS.split()},
        "Add": _add,
        "And": _logical(operator.mul),
        "AveragePool": _average_pool,
        "Cast": _cast,
        "Clip": _clip,
        "Div": _div,
        "Equal": _equal,
        "Gather": _gather,
        "GatherND": _gather_nd,
        "Gemm": _gemm,
        "GridSample": _grid_sample,
        "HardSwish": equivalents.hard_swish,
        "LogSoftmax": _log_softmax,
        "MaxPool": _max_pool,
        "Mod": _mod,
        "Or": _logical(operator.add),
        "Pad": _pad,
        "PRelu": _prelu,
        "Reshape": equivalents.reshape_without_allowzero,
        "Slice": _slice,
    },
)
