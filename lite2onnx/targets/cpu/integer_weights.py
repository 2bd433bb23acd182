"""Products and embeddings that keep their 8-bit or 4-bit weights, where the activations are floats."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.model import ACTIVATION, Array, Op, Subgraph
from lite2onnx.model.editor import Editor
from lite2onnx.model.operators import Facts, declare
from lite2onnx.program import Program
from lite2onnx.translate.builder import Builder, Value, qdq
from lite2onnx.translate.builder.arrays import reduce, take
from lite2onnx.translate.registry import translates

_BLOCK_SIZES = (256, 128, 64, 32, 16)
"""Those that MatMulNBits takes, the fastest first."""
_MOST_PADDING = 1 / 8
_WEIGHTS_THAT_PAY = 250_000
"""As floats, more than this no longer fit in a core's cache."""
_SUB_BYTE_TYPES = ("INT2", "INT4", "UINT4")


@dataclass(frozen=True)
class _Matrix:
    """`Weights` as the integer kernels take them: [rows, depth], with parameters of [rows, blocks along the depth]."""

    data: Array
    scale: Array
    zero_point: Array
    bits: int

    @classmethod
    def of(cls, editor: Editor, index: int, *, transposed: bool = False) -> "_Matrix | None":
        weights = editor.weights(index)
        if weights is None or not weights.tensor.quantization:
            return None
        if weights.data.ndim != 2 or weights.data.itemsize != 1 or not weights.data.size:
            return None
        data = weights.data.T if transposed else weights.data
        _, scale, zero_point = weights.parts()
        row_axis = 0 if weights.is_blockwise else weights.tensor.quantization.axis
        if scale.ndim and row_axis != int(transposed):  # its scales do not go with the rows
            return None
        shape = scale.shape[:2] if weights.is_blockwise else (len(data), 1)
        scale, zero_point = (np.broadcast_to(x.reshape(-1, shape[1]), shape) for x in (scale, zero_point))
        bits = 4 if weights.tensor.type_name in _SUB_BYTE_TYPES else 8
        lowest = -(1 << bits - 1) if data.dtype.kind == "i" else 0
        if zero_point.min() < lowest or zero_point.max() >= lowest + (1 << bits):
            return None
        return cls(data, scale, zero_point, bits)

    @property
    def blocks(self) -> int:
        return int(self.scale.shape[1])

    @property
    def identity(self) -> Hashable:
        """Tensors may share their bytes, and still have scales of their own."""
        parameters = hash((self.scale.tobytes(), self.zero_point.tobytes()))
        return self.data.__array_interface__["data"], self.data.shape, self.data.strides, parameters

    def unsigned(self, numbers: Array) -> Array:
        """Data or zero points, moved up to start at 0."""
        offset = 1 << self.bits - 1 if self.data.dtype.kind == "i" else 0
        return np.add(numbers, np.uint8(offset), dtype=np.uint8, casting="unsafe", order="C")

    def packed(self, numbers: Array) -> Array:
        """Unsigned numbers of 4 bits lie two to a byte, the first one lower."""
        if self.bits == 8:
            return numbers
        if numbers.shape[-1] % 2:
            numbers = np.pad(numbers, [(0, 0), (0, 1)])
        return np.asarray(numbers[..., ::2] | numbers[..., 1::2] << 4)


@Editor.rewrites("EMBEDDING_LOOKUP", "GATHER")
def look_up_before_dequantizing(editor: Editor, op: Op) -> bool:
    """
    before: EMBEDDING_LOOKUP(ids, quantized table) giving floats, or GATHER(DEQUANTIZE(table), ids)
    after:  INTERNAL_INTEGER_EMBEDDING(ids, the table's integers, scales, zero points)
    """
    ids, table = op.operands
    if op.name == "GATHER":
        table, ids = op.operands
        if op.options["axis"] not in (0, -2) or op.options["batch_dims"]:
            return False
    y = op.outputs[0]
    matrix = _Matrix.of(editor, table)
    if matrix is None or editor.tensors[y].dtype != np.float32:
        return False
    zero_point = editor.constant(matrix.zero_point) if matrix.zero_point.any() else None
    inputs = ids, editor.constant(matrix.data, matrix.data.dtype.type), editor.constant(matrix.scale), zero_point
    editor.add("INTERNAL_INTEGER_EMBEDDING", inputs, y)
    return True


def products_on_integer_kernels(program: Program, signed_weights: bool) -> Program:
    """With `precision="int8"`:

    before: FULLY_CONNECTED(float x, 8-bit or 4-bit weights), or such a BATCH_MATMUL
    after:  INTERNAL_ROW_PRODUCT(x, 8-bit weights), or INTERNAL_BLOCK_PRODUCT(x, weights in blocks)

    Both round x to 8 bits. Verification can allow for that only where it sees each operator: in the main graph.
    """
    if program.options.precision != "int8":
        return program
    return program.with_graph(_Products(program.entry.graph, signed_weights).rewritten())


def gains_from_int8(program: Program) -> bool:
    """Whether `precision="int8"` is not set, and would save time and memory."""
    if program.options.precision != "float32":
        return False
    editor = Editor(program.entry.graph)
    products = (op for op in editor.graph.ops if len(op.operands) > 1 and op.outputs)
    matrices = filter(None, (_matrix_of_product(editor, op) for op in products))
    return sum(matrix.data.size for matrix in matrices) >= _WEIGHTS_THAT_PAY


def _matrix_of_product(editor: Editor, op: Op) -> _Matrix | None:
    """The quantized weights, if `op` multiplies floats by them."""
    if op.name == "FULLY_CONNECTED" and op.options["weights_format"] == "DEFAULT":
        transposed = False
    elif op.name == "BATCH_MATMUL" and not op.options["adj_x"]:
        transposed = not op.options["adj_y"]
    else:
        return None
    if any(editor.tensors[index].dtype != np.float32 for index in (op.operands[0], *op.outputs)):
        return None
    return _Matrix.of(editor, op.operands[1], transposed=transposed)


class _Products:
    def __init__(self, graph: Subgraph, signed_weights: bool) -> None:
        self._signed_weights = signed_weights
        self._editor = Editor(graph)
        self._prepared: dict[Hashable, list[int | None]] = {}

    def rewritten(self) -> Subgraph:
        return self._editor.rewrite(self._rewrite)

    def _rewrite(self, op: Op) -> bool:
        editor = self._editor
        matrix = _matrix_of_product(editor, op)
        if matrix is None:
            return False
        x = op.operands[0]
        y = op.outputs[0]
        options = {ACTIVATION: op.activation, "keep_num_dims": op.options.get("keep_num_dims", True)}
        depth = matrix.data.shape[1]
        # For one row, the kernel for blocks is the faster with VNNI, and the faster that keeps an open batch apart.
        is_one_row = math.prod(editor.tensors[x].default_shape) <= depth
        prefers_blocks = is_one_row and (self._signed_weights or None in editor.shape(x))
        if matrix.bits == 8 and matrix.blocks == 1 and not prefers_blocks:
            editor.add("INTERNAL_ROW_PRODUCT", (x, op.operand(2), *self._by_rows(matrix)), y, **options)
            return True
        if block_size := _block_size(matrix):
            inputs = x, op.operand(2), *self._by_blocks(matrix, block_size)
            editor.add("INTERNAL_BLOCK_PRODUCT", inputs, y, depth=depth, bits=matrix.bits, **options)
            return True
        return False

    def _by_rows(self, matrix: _Matrix) -> list[int | None]:
        key = "rows", matrix.identity
        if key not in self._prepared:
            numbers = matrix.data.T
            zero_point = matrix.zero_point.ravel()
            if not self._signed_weights:
                numbers = matrix.unsigned(numbers)
                zero_point = matrix.unsigned(zero_point)
            self._prepared[key] = [
                self._editor.constant(numbers, numbers.dtype.type),
                self._editor.constant(matrix.scale.ravel()),
                self._editor.constant(zero_point, numbers.dtype.type),
            ]
        return self._prepared[key]

    def _by_blocks(self, matrix: _Matrix, block_size: int) -> list[int | None]:
        key = "blocks", matrix.identity
        if key not in self._prepared:
            rows, depth = matrix.data.shape
            numbers = matrix.unsigned(matrix.data)
            if missing := -depth % block_size:
                numbers = np.pad(numbers, [(0, 0), (0, missing)])
            numbers = numbers.reshape(rows, -1, block_size)
            repeats = numbers.shape[1] // matrix.blocks
            zero_point = matrix.unsigned(matrix.zero_point).repeat(repeats, axis=1)
            is_symmetric = (zero_point == 1 << matrix.bits - 1).all()
            self._prepared[key] = [
                self._editor.constant(matrix.packed(numbers), np.uint8),
                self._editor.constant(matrix.scale.repeat(repeats, axis=1)),
                None if is_symmetric else self._editor.constant(matrix.packed(zero_point), np.uint8),
            ]
        return self._prepared[key]


def _block_size(matrix: _Matrix) -> int | None:
    depth = matrix.data.shape[1]
    if matrix.blocks > 1:
        return next((size for size in _BLOCK_SIZES if depth // matrix.blocks % size == 0), None)
    return next((size for size in _BLOCK_SIZES if -depth % size <= _MOST_PADDING * depth), _BLOCK_SIZES[-1])


declare("INTERNAL_BLOCK_PRODUCT", Facts("rows", least_rank=2, work="products"))
declare("INTERNAL_ROW_PRODUCT", Facts("rows", least_rank=2, work="products"))
declare("INTERNAL_INTEGER_EMBEDDING", Facts("rows", least_rank=1, work="results"))
_FLOAT = np.dtype(np.float32)
_SMALLEST_PEAK = float(np.finfo(np.float32).tiny)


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
