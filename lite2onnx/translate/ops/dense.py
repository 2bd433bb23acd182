"""Matrix products."""

from lite2onnx.errors import UnsupportedError
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import matmul, moved_axis, product
from lite2onnx.translate.registry import translates


@translates("FULLY_CONNECTED")
def fully_connected(
    g: Builder, x: Value, weights: Value, bias: Value | None = None, *, keep_num_dims: bool, weights_format: str
) -> Value:
    if weights_format != "DEFAULT":
        raise UnsupportedError(f"weights in the format {weights_format}")
    units, depth = weights.dims()
    bias = None if bias is None or bias.size == 0 else g.reshape(bias, [units])
    y = g.emit("Gemm", _as_rows(g, x, depth), weights, bias, transB=1)
    if keep_num_dims and x.rank != 2:
        return g.reshape(y, [*x.dims()[:-1], units])
    return y


def _as_rows(g: Builder, x: Value, depth: int | Value) -> Value:
    if isinstance(depth, Value):
        return g.reshape(x, [-1, depth])
    if x.rank == 2 and x.shape[1] == depth:
        return x
    if depth == 0:  # then the number of rows does not follow from the size
        return g.reshape(x, [product(x.dims()[:-1]), 0])
    return g.reshape(x, [-1, depth])


@translates("BATCH_MATMUL")
def batch_matmul(g: Builder, a: Value, b: Value, *, adj_x: bool, adj_y: bool) -> Value:
    if adj_x:
        a = moved_axis(a, -1, -2)
    if adj_y:
        b = moved_axis(b, -1, -2)
    return matmul(g, a, b)
