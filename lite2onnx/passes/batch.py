"""Running a model that was exported for one sample on many.

Every tensor that depends on an input becomes the samples' tensors joined along its first axis. An operator that
would break that is refused.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lite2onnx.errors import UnsupportedError
from lite2onnx.interface import Entry
from lite2onnx.model import Op, Subgraph
from lite2onnx.options import Batch
from lite2onnx.passes.editor import Editor, operand

_BROADCASTING = frozenset(
    """ADD ADD_N ATAN2 BITWISE_XOR DIV EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND
    LOGICAL_OR MAXIMUM MINIMUM MUL NOT_EQUAL POW PRELU RIGHT_SHIFT SELECT_V2 SQUARED_DIFFERENCE SUB
    ABS BUCKETIZE CAST CEIL COMPLEX_ABS COS DEQUANTIZE ELU EXP FAKE_QUANT FLOOR GELU HARD_SWISH IMAG LEAKY_RELU LOG
    LOGICAL_NOT LOGISTIC NEG QUANTIZE REAL RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH
    ZEROS_LIKE""".split()  # noqa: SIM905 - a table reads better so
)
# These treat the rows of their first operand apart, given that it has at least this rank.
_ROW_WISE = {
    **dict.fromkeys(["CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH"], 4),
    **dict.fromkeys(["AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"], 4),
    **dict.fromkeys(["L2_NORMALIZATION", "LOCAL_RESPONSE_NORMALIZATION", "LOG_SOFTMAX", "SOFTMAX", "TOPK_V2"], 2),
    **dict.fromkeys(["Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "Landmarks2TransformMatrix", "RFFT2D"], 3),
    **dict.fromkeys(["EMBEDDING_LOOKUP", "FULLY_CONNECTED"], 1),
}
_PAIRED = frozenset({"MaxUnpooling2D", "TransformLandmarks", "TransformTensorBilinear"})
_RESHAPES = frozenset({"EXPAND_DIMS", "RESHAPE", "SQUEEZE"})
_REDUCTIONS = frozenset({"MEAN", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM"})
_AXIS_OPERAND = {"ARG_MAX": 1, "ARG_MIN": 1, "CUMSUM": 1, "REVERSE_V2": 1, "SPLIT": 0, "SPLIT_V": 2}


def single_sample(entry: Entry) -> Entry:
    """The model with each input's first dimension fixed at 1."""
    tensors = list(entry.graph.tensors)
    for info, index in zip(entry.inputs, entry.graph.inputs, strict=True):
        if info.shape[:1] not in ((1,), (None,)):
            raise UnsupportedError(f"batch= needs inputs whose first dimension is 1 or open, unlike {info}")
        tensors[index] = replace(tensors[index], shape=(1, *info.shape[1:]))
    return entry.with_graph(replace(entry.graph, tensors=tuple(tensors)))


def rebatch(graph: Subgraph, batch: Batch) -> Subgraph:
    """
    before: RESHAPE(CONV_2D(x[1, 8, 8, 3]), [1, 128])
    after:  RESHAPE(CONV_2D(x[n, 8, 8, 3]), [-1, 128])
    """
    rebatcher = _Rebatcher(graph)
    rewritten = rebatcher.editor.rewrite(rebatcher.rewrite)
    if not rebatcher.batched.issuperset(graph.outputs):
        raise UnsupportedError("batch= cannot be used: an output does not depend on the inputs")
    tensors = list(rewritten.tensors)
    for index in rebatcher.batched:
        rows, *rest = tensors[index].shape or (1,)
        tensors[index] = replace(tensors[index], shape=(None if batch == "dynamic" else rows and batch * rows, *rest))
    return replace(rewritten, tensors=tuple(tensors))


class _Rebatcher:
    def __init__(self, graph: Subgraph) -> None:
        self.editor, self.batched = Editor(graph), set(graph.inputs)

    def rewrite(self, op: Op) -> bool:
        if self.batched.isdisjoint(op.operands):
            return False
        rewritten = self._for_many(op)
        if rewritten is None:
            raise UnsupportedError(f"batch= cannot be used: {op} mixes the samples, or is not known to keep them apart")
        self.editor.ops.append(rewritten)
        self.batched.update(op.outputs)
        return True

    def _for_many(self, op: Op) -> Op | None:
        editor, name = self.editor, op.name
        varying = [position for position, index in enumerate(op.inputs) if index in self.batched]
        x, result = op.operands[0], editor.shape(op.outputs[0]) if op.outputs else ()
        if name in _BROADCASTING or name == "BATCH_MATMUL":
            keeps_rows = name != "BATCH_MATMUL" or len(result) > 2
            return op if keeps_rows and all(self._broadcasts(index, result) for index in op.operands) else None
        if name in ("CONCATENATION", "PACK"):
            return self._joined(op) if op.options["axis"] % len(result) else None
        if name in _PAIRED:
            return op if varying == [0, 1] else None
        if name in ("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE"):
            return op if varying == [2] else None
        if name == "GATHER" and varying == [1]:
            return op if op.options["axis"] % len(editor.shape(x)) == 0 and editor.shape(op.operands[1]) else None
        if varying != [name == "SPLIT"]:
            return None
        return self._one_operand(op, op.operands[name == "SPLIT"], result)

    def _one_operand(self, op: Op, x: int, result: Sequence[int | None]) -> Op | None:
        name, shape = op.name, self.editor.shape(x)
        if name in _RESHAPES:
            return self._as_reshape(op, x, result)
        if name in _ROW_WISE:
            flattens_a_vector = name == "FULLY_CONNECTED" and len(result) < 2
            return op if len(shape) >= _ROW_WISE[name] and not flattens_a_vector else None
        if not shape:
            return None
        if name in ("GATHER", "UNPACK"):
            return op if op.options["axis"] % len(shape) and not op.options.get("batch_dims") else None
        numbers = self.editor.values(operand(op, _AXIS_OPERAND.get(name, 1)))
        if numbers is None or not numbers.size:
            return None
        if name in _REDUCTIONS:
            return self._reduction(op, shape, [int(axis) % len(shape) for axis in numbers.ravel()])
        if name in ("SLICE", "STRIDED_SLICE"):
            return self._slice(op, shape, result)
        keeps_rows = (
            (numbers % len(shape)).all()
            if name in _AXIS_OPERAND
            else not numbers[0].any()
            if name in ("MIRROR_PAD", "PAD", "PADV2", "TRANSPOSE")
            else name == "TILE" and numbers[0] == 1
        )
        return op if keeps_rows else None

    def _broadcasts(self, index: int, result: Sequence[int | None]) -> bool:
        shape = self.editor.shape(index)
        if index in self.batched:
            return len(shape) == len(result) and tuple(shape[:1]) == tuple(result[:1])
        return not shape or len(shape) < len(result) or shape[0] == 1

    def _as_reshape(self, op: Op, x: int, result: Sequence[int | None]) -> Op | None:
        if None in result[1:]:
            return None
        target = self.editor.constant([-1, *result[1:]], np.int32)
        return Op("RESHAPE", (x, target), op.outputs, {"new_shape": ()}, position=op.position)

    def _reduction(self, op: Op, shape: Sequence[int | None], axes: list[int]) -> Op | None:
        """Reducing over the lone sample is the same as not reducing over it."""
        if 0 not in axes:
            return op
        if shape[0] != 1:
            return None
        editor, result = self.editor, self.editor.shape(op.outputs[0])
        kept = editor.copy(op.outputs[0], tuple(1 if axis in axes else size for axis, size in enumerate(shape)))
        others = editor.constant([axis for axis in axes if axis], np.int32)
        self.batched.add(editor.add(op.name, (op.operands[0], others), kept, keep_dims=True))
        return self._as_reshape(op, kept, result)

    def _slice(self, op: Op, shape: Sequence[int | None], result: Sequence[int | None]) -> Op | None:
        editor = self.editor
        if op.name == "SLICE":
            sizes = editor.values(operand(op, 2))
            if sizes is None or result[0] != shape[0]:
                return None
            return replace(op, inputs=(*op.inputs[:2], editor.constant([-1, *sizes[1:]], np.int32)))
        options, strides = dict(op.options), editor.values(operand(op, 3))
        if options["ellipsis_mask"] & 1:
            return op if result[:1] == shape[:1] and strides is not None and len(strides) <= len(shape) else None
        if strides is None or strides[0] != 1 or options["new_axis_mask"] & 1:
            return None
        drops_the_sample = options["shrink_axis_mask"] & 1
        if shape[0] != (1 if drops_the_sample else result[0]):
            return None
        options.update(begin_mask=options["begin_mask"] | 1, end_mask=options["end_mask"] | 1)
        if not drops_the_sample:
            return replace(op, options=options)
        options["shrink_axis_mask"] -= 1
        self.batched.add(editor.add(op.name, op.inputs, kept := editor.copy(op.outputs[0], (1, *result)), **options))
        return self._as_reshape(op, kept, result)

    def _joined(self, op: Op) -> Op | None:
        """A constant part is repeated for each sample."""
        editor = self.editor
        peer = next(index for index in op.operands if index in self.batched)
        parts = []
        for index in op.operands:
            if index not in self.batched:
                rows, *rest = editor.shape(index)
                if rows != 1:
                    return None
                whole = editor.add("SHAPE", (peer,), editor.computed(np.int32, (len(rest) + 1,)), out_type="INT32")
                count = editor.add(
                    "SLICE", (whole, *(editor.constant([n], np.int32) for n in (0, 1))), editor.computed(np.int32, (1,))
                )
                ones = editor.constant([1] * len(rest), np.int32)
                multiples = editor.add(
                    "CONCATENATION", (count, ones), editor.computed(np.int32, (len(rest) + 1,)), axis=0
                )
                index = editor.add("TILE", (index, multiples), editor.copy(index, (1, *rest)))
                self.batched.add(index)
            parts.append(index)
        return replace(op, inputs=tuple(parts))
