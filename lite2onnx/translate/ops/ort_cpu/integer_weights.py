"""Products and embeddings of floats with weights that stay integers."""

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.model.operators import Facts, declare
from lite2onnx.translate.builder import Builder, Value, qdq
from lite2onnx.translate.builder.arrays import reduce, take
from lite2onnx.translate.registry import translates

_FLOAT = np.dtype(np.float32)
_SMALLEST_PEAK = float(np.finfo(np.float32).tiny)

declare("INTERNAL_BLOCK_PRODUCT", Facts("rows", least_rank=2, work="products"))
declare("INTERNAL_ROW_PRODUCT", Facts("rows", least_rank=2, work="products"))
declare("INTERNAL_INTEGER_EMBEDDING", Facts("rows", least_rank=1, work="results"))


@translates("INTERNAL_BLOCK_PRODUCT", internal=True)
def block_product(
    g: Builder, x: Value, bias: Value | None, weights: Value, scale: Value, zero_point: Value | None = None, *,
    depth: int, bits: int, keep_num_dims: bool,
) -> Value:  # fmt: skip
    """`weights` is [units, blocks, bytes]. At accuracy level 4 the kernel rounds each block of x to 8 bits."""
    units = weights.fixed(0)
    x = _as_rows(g, x, depth, keep_num_dims)
    return g.contrib(
        "MatMulNBits", x, weights, scale, zero_point, None, _as_bias(g, bias, units),
        dtype=_FLOAT, shape=(*x.shape[:-1], units),
        K=depth, N=units, bits=bits, block_size=weights.fixed(2) * 8 // bits, accuracy_level=4,
    )  # fmt: skip


@translates("INTERNAL_ROW_PRODUCT", internal=True)
def row_product(
    g: Builder, x: Value, bias: Value | None, weights: Value, scale: Value, zero_point: Value, *, keep_num_dims: bool
) -> Value:
    """`weights` is [depth, units].

    Each row of x is rounded on a scale of its own, as in LiteRT. DynamicQuantizeMatMul has one scale for all, so it
    serves only a single row: one large token would wipe out the others.
    """
    depth = weights.fixed(0)
    units = weights.fixed(1)
    x = g.view(_as_rows(g, x, depth, keep_num_dims))
    shape = *x.shape[:-1], units
    bias = _as_bias(g, bias, units)
    if np.ptp(zero_point.array) == 0:
        zero_point = g.const(zero_point.array[0])
    if x.size == depth:
        return g.contrib("DynamicQuantizeMatMul", x, weights, scale, zero_point, bias, dtype=_FLOAT, shape=shape)

    peak = g.map("Max", reduce(g, "ReduceMax", g.map("Abs", x), [-1], keep_dims=True), _SMALLEST_PEAK)
    step = g.const(1 / 127, np.float32)
    middle = g.const(128, np.uint8)
    rounded = g.emit("QuantizeLinear", x / peak, step, middle)
    inputs = rounded, weights, step, scale, middle, zero_point
    y = g.contrib("MatMulIntegerToFloat", *inputs, dtype=_FLOAT, shape=shape) * peak
    return y if bias is None else y + bias


@translates("INTERNAL_INTEGER_EMBEDDING", internal=True)
def embedding(g: Builder, ids: Value, table: Value, scale: Value, zero_point: Value | None = None) -> Value:
    """Only the rows that are read become floats. The parameters are [rows, blocks]."""
    blocks = g.reshape(table, [*scale.dims(), -1])
    steps = g.cast(take(g, blocks, ids), np.float32)
    if zero_point is not None:
        steps = steps - take(g, g.unsqueeze(zero_point, [-1]), ids)
    rows = steps * take(g, g.unsqueeze(scale, [-1]), ids)
    return g.reshape(rows, [*ids.dims(), table.fixed(1)])


def _as_rows(g: Builder, x: Value, depth: int, keep_num_dims: bool) -> Value:
    if keep_num_dims and x.shape[-1:] not in ((None,), (depth,)):
        raise Malformed(f"its weights take rows of {depth}, and its input is {list(x.shape)}")
    return x if keep_num_dims or x.shape[1:] == (depth,) else g.reshape(x, [-1, depth])


def _as_bias(g: Builder, bias: Value | None, units: int) -> Value | None:
    if bias is None or bias.size == 0:
        return None
    return g.reshape(qdq.to_float(g, bias), [units])
