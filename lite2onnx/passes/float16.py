"""`precision="float16"`: half the memory traffic, for the operators that can bear it."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import Array, Op, Subgraph, Tensor
from lite2onnx.model.editor import as_floats
from lite2onnx.model.interface import without_dead_ops

_HALF = np.dtype(np.float16)
_PRODUCTS = frozenset(
    {"BATCH_MATMUL", "CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"}
    | {"Convolution2DTransposeBias"}
)
"""These are where the time goes."""
_HARMLESS = frozenset(
    {"ADD", "MAXIMUM", "MINIMUM", "MUL", "SUB"}
    | {"HARD_SWISH", "LEAKY_RELU", "PRELU", "RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "TANH"}
    | {"AVERAGE_POOL_2D", "MAX_POOL_2D", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}
    | {"CONCATENATION", "DEPTH_TO_SPACE", "EXPAND_DIMS", "MIRROR_PAD", "PAD", "PADV2", "RESHAPE", "SLICE", "SPLIT"}
    | {"SPLIT_V", "SQUEEZE", "STRIDED_SLICE", "TRANSPOSE"}
)
"""These stay in float16 if their inputs are. Long sums, squares, exponentials, divisions and decisions never do."""


def in_float16(graph: Subgraph) -> Subgraph:
    """
    before: SOFTMAX(RELU(CONV_2D(x, weights)))
    after:  SOFTMAX(CAST(RELU(CONV_2D(CAST(x, float16), float16 weights)), float32))

    Operators on constants must have been folded.
    """
    return _Halver(graph).rewritten()


class _Halver:
    def __init__(self, graph: Subgraph) -> None:
        self._graph = graph
        self._tensors = list(graph.tensors)
        self._ops: list[Op] = []
        self._halves: dict[int, int] = {}
        """The float16 form of each float32 tensor that has one. A computed result keeps its index."""
        self._singles: dict[int, int] = {}
        """The float32 copy of each result that is computed in float16."""

    def rewritten(self) -> Subgraph:
        for op in self._graph.ops:
            if self._suits(op):
                self._add_in_half(op)
            else:
                inputs = tuple(index if index is None else self._singles.get(index, index) for index in op.inputs)
                self._ops.append(replace(op, inputs=inputs))
        outputs = tuple(self._singles.get(index, index) for index in self._graph.outputs)
        graph = replace(self._graph, tensors=tuple(self._tensors), ops=tuple(self._ops), outputs=outputs)
        return without_dead_ops(graph)

    def _suits(self, op: Op) -> bool:
        declared = self._graph.tensors
        if not all(declared[index].dtype == np.float32 for index in op.outputs):
            return False
        real = [index for index in op.operands if _is_real(declared[index])]
        computed = [index for index in real if declared[index].data is None]
        if not all(_fits(as_floats(declared[index])) for index in real if index not in computed):
            return False
        if not all(declared[index].dtype == np.float32 for index in computed):
            return False
        if op.name in _PRODUCTS:
            return True
        is_square = op.name == "MUL" and len(set(op.operands)) == 1
        return op.name in _HARMLESS and not is_square and all(index in self._singles for index in computed)

    def _add_in_half(self, op: Op) -> None:
        inputs = tuple(index if index is None else self._half(index, op) for index in op.inputs)
        self._ops.append(replace(op, inputs=inputs))
        for index in op.outputs:
            single = self._added(self._tensors[index])
            self._tensors[index] = replace(self._tensors[index], dtype=_HALF, type_name="FLOAT16")
            self._cast(index, single, op)
            self._halves[index] = index
            self._singles[index] = single

    def _half(self, index: int, reader: Op) -> int:
        tensor = self._graph.tensors[index]
        if not _is_real(tensor):
            return index
        if tensor.is_variable or index not in self._halves:  # a variable may have changed since
            data = None if tensor.data is None else as_floats(tensor).astype(_HALF)
            half = replace(tensor, dtype=_HALF, type_name="FLOAT16", data=data, quantization=None, is_variable=False)
            self._halves[index] = self._added(half)
            if data is None:
                self._cast(index, self._halves[index], reader)
        return self._halves[index]

    def _added(self, like: Tensor) -> int:
        self._tensors.append(replace(like, stands_for=None, channels_of=None))
        return len(self._tensors) - 1

    def _cast(self, source: int, result: int, beside: Op) -> None:
        types = {"in_data_type": self._tensors[source].type_name, "out_data_type": self._tensors[result].type_name}
        self._ops.append(Op("CAST", (source,), (result,), types, position=beside.position))


def _is_real(tensor: Tensor) -> bool:
    return tensor.dtype.kind == "f" or tensor.quantization is not None


def _fits(values: Array) -> bool:
    """A constant is too large for float16, or so small as a whole that it would lose its digits."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    return bool(largest == 0 or np.finfo(_HALF).smallest_normal <= largest <= np.finfo(_HALF).max)
