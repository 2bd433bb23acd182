"""Running a model that was exported for one sample on many.

Every tensor that depends on an input becomes the samples' tensors joined along its first axis. An operator that
would break that is refused.
"""

from dataclasses import replace

import numpy as np

from lite2onnx.errors import UnsupportedError
from lite2onnx.model import Array, Op, Shape, Subgraph
from lite2onnx.model.editor import Editor
from lite2onnx.model.interface import Entry, without_dead_ops
from lite2onnx.model.operators import facts
from lite2onnx.options import Batch

_FIRST_AXIS = 1
"""Its bit in the masks of a STRIDED_SLICE."""


def single_sample(entry: Entry) -> Entry:
    """The model with each input's first dimension fixed at 1."""
    editor = Editor(entry.graph)
    for info, index in zip(entry.inputs, entry.graph.inputs, strict=True):
        if info.shape[:1] not in ((1,), (None,)):
            raise UnsupportedError(f"batch= needs inputs whose first dimension is 1 or open, unlike {info}")
        editor.change(index, shape=(1, *info.shape[1:]))
    return entry.with_graph(replace(entry.graph, tensors=tuple(editor.tensors)))


def rebatch(graph: Subgraph, batch: Batch) -> Subgraph:
    """
    before: RESHAPE(CONV_2D(x[1, 8, 8, 3]), [1, 128])
    after:  RESHAPE(CONV_2D(x[n, 8, 8, 3]), [-1, 128])
    """
    editor = Editor(graph)
    rebatcher = _Rebatcher(editor)
    editor.rewrite(rebatcher.rewrite)
    if not rebatcher.batched.issuperset(graph.outputs):
        raise UnsupportedError("batch= cannot be used: an output does not depend on the inputs")
    for index in rebatcher.batched:
        editor.change(index, shape=_stacked(editor.shape(index), batch))
    return without_dead_ops(editor.result())


def _stacked(shape: Shape, batch: Batch) -> Shape:
    rows, *rest = shape or (1,)
    if batch == "dynamic" or rows is None:
        return (None, *rest)
    return (batch * rows, *rest)


class _Rebatcher:
    """The methods return the operator as it is for many samples, or None if it would mix them.

    The shapes that they see are still those of one sample.
    """

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self.batched = set(editor.graph.inputs)

    def rewrite(self, op: Op) -> bool:
        if self.batched.isdisjoint(op.operands):
            return False
        rewritten = self._for_many(op)
        if rewritten is None:
            raise UnsupportedError(f"batch= cannot be used: {op} mixes the samples, or is not known to keep them apart")
        self._editor.ops.append(rewritten)
        self.batched.update(op.outputs)
        return True

    def _for_many(self, op: Op) -> Op | None:
        known = facts(op.name)
        if known.samples == "mixed":
            return None
        batched_positions = [position for position, index in enumerate(op.inputs) if index in self.batched]
        if known.samples == "joined":
            return self._joined(op)
        if self._is_unaffected(op, batched_positions):
            return op
        if batched_positions != [known.data]:
            return None
        match known.samples:
            case "reshaped":
                return self._as_reshape(op, op.operands[0])
            case "reduced":
                return self._reduction(op)
            case "sliced":
                return self._slice(op) if op.name == "SLICE" else self._strided_slice(op)
        return None

    def _is_unaffected(self, op: Op, batched_positions: list[int]) -> bool:
        """Whether the operator keeps samples apart as it stands."""
        known = facts(op.name)
        result = self._editor.shape(op.outputs[0])
        match known.samples:
            case "broadcast":
                return all(self._broadcasts(index, result) for index in op.operands)
            case "matrices":
                return len(result) > 2 and all(self._broadcasts(index, result) for index in op.operands)
            case "paired":
                return batched_positions == [0, 1]
        if op.name == "GATHER" and batched_positions == [1]:
            table, indices = map(self._editor.shape, op.operands)
            return bool(indices) and op.options["axis"] % len(table) == 0
        return batched_positions == [known.data] and self._spares_first_axis(op)

    def _spares_first_axis(self, op: Op) -> bool:
        known = facts(op.name)
        rank = len(self._editor.shape(op.operands[known.data]))
        if known.samples == "rows":
            flattens_a_vector = op.name == "FULLY_CONNECTED" and len(self._editor.shape(op.outputs[0])) < 2
            return rank >= known.least_rank and not flattens_a_vector
        if not rank:
            return False
        if known.samples == "axis_option":
            return op.options["axis"] % rank != 0 and not op.options.get("batch_dims")
        numbers = self._numbers(op, 1 if known.axes is None else known.axes)
        if numbers is None:
            return False
        match known.samples:
            case "axis_operand" | "reduced":
                return bool((numbers % rank).all())
            case "first_entry":
                return not numbers[0].any()
            case "tiled":
                return bool(numbers[0] == 1)
        return False

    def _numbers(self, op: Op, position: int) -> Array | None:
        """An operand that is a constant, and not empty."""
        numbers = self._editor.values(op.operand(position))
        return numbers if numbers is not None and numbers.size else None

    def _broadcasts(self, index: int, result: Shape) -> bool:
        shape = self._editor.shape(index)
        if index in self.batched:
            return len(shape) == len(result) and shape[:1] == result[:1]
        return not shape or len(shape) < len(result) or shape[0] == 1

    def _as_reshape(self, op: Op, x: int) -> Op | None:
        """`x`, reshaped to the result of `op`."""
        rest = self._editor.shape(op.outputs[0])[1:]
        if not all(rest):  # -1 could not be worked out
            return None
        target = self._editor.integers([-1, *rest])
        return Op("RESHAPE", (x, target), op.outputs, {"new_shape": ()}, position=op.position)

    def _reduction(self, op: Op) -> Op | None:
        """Reducing over the lone sample is the same as not reducing over it."""
        editor = self._editor
        x = op.operands[0]
        shape = editor.shape(x)
        numbers = self._numbers(op, 1)
        if numbers is None or shape[:1] != (1,):
            return None
        axes = [int(axis) % len(shape) for axis in numbers.ravel()]
        kept_shape = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
        other_axes = editor.integers([axis for axis in axes if axis != 0])
        reduced = editor.add(op.name, (x, other_axes), editor.copy(op.outputs[0], kept_shape), keep_dims=True)
        self.batched.add(reduced)
        return self._as_reshape(op, reduced)

    def _slice(self, op: Op) -> Op | None:
        editor = self._editor
        sizes = self._numbers(op, 2)
        if sizes is None or self._numbers(op, 1) is None:
            return None
        if editor.shape(op.outputs[0])[0] != editor.shape(op.operands[0])[0]:
            return None
        return replace(op, inputs=(*op.inputs[:2], editor.integers([-1, *sizes[1:]])))

    def _strided_slice(self, op: Op) -> Op | None:
        editor = self._editor
        shape = editor.shape(op.operands[0])
        result = editor.shape(op.outputs[0])
        strides = self._numbers(op, 3)
        if not shape or strides is None or self._numbers(op, 1) is None:
            return None
        options = dict(op.options)
        if options["ellipsis_mask"] & _FIRST_AXIS:
            ellipsis_covers_it = len(strides) <= len(shape)
            return op if ellipsis_covers_it and result[:1] == shape[:1] else None
        if strides[0] != 1 or options["new_axis_mask"] & _FIRST_AXIS:
            return None

        options["begin_mask"] |= _FIRST_AXIS
        options["end_mask"] |= _FIRST_AXIS
        if not options["shrink_axis_mask"] & _FIRST_AXIS:
            return replace(op, options=options) if result[0] == shape[0] else None
        if shape[0] != 1:
            return None
        options["shrink_axis_mask"] &= ~_FIRST_AXIS
        sliced = editor.add(op.name, op.inputs, editor.copy(op.outputs[0], (1, *result)), **options)
        self.batched.add(sliced)
        return self._as_reshape(op, sliced)

    def _joined(self, op: Op) -> Op | None:
        """A constant part is repeated for each sample."""
        editor = self._editor
        if op.options["axis"] % len(editor.shape(op.outputs[0])) == 0:
            return None
        if any(editor.shape(index)[:1] != (1,) for index in op.operands if index not in self.batched):
            return None
        peer = next(index for index in op.operands if index in self.batched)
        parts = [index if index in self.batched else self._repeated(index, peer) for index in op.operands]
        return replace(op, inputs=tuple(parts))

    def _repeated(self, constant: int, peer: int) -> int:
        """One row, as many times as `peer` has rows."""
        editor = self._editor
        shape = editor.shape(constant)

        def vector(length: int) -> int:
            return editor.computed(np.int32, (length,))

        sizes = editor.add("SHAPE", (peer,), vector(len(shape)), out_type="INT32")
        rows = editor.add("SLICE", (sizes, editor.integers([0]), editor.integers([1])), vector(1))
        ones = editor.integers([1] * (len(shape) - 1))
        multiples = editor.add("CONCATENATION", (rows, ones), vector(len(shape)), axis=0)
        repeated = editor.add("TILE", (constant, multiples), editor.copy(constant, shape))
        self.batched.add(repeated)
        return repeated
