"""A WHILE that counts becomes a SCAN, which has a number of trips and need not copy its sequences on each.

    y, h = WHILE(0, y0, h0, x)      ->      rows = LEADING_ROWS(x, trips)
                                            h, stacked = SCAN(trips, h0, rows)
                                            y = OVERWRITE_ROWS(y0, stacked)

A SCAN takes (trips, *states, *sequences, *arguments). Where its step is a recurrent cell, it also carries that as a
`RecurrentLayer`, and the translator chooses between the two.
"""

import functools
from dataclasses import replace

import numpy as np

from lite2onnx.model import Op, Subgraph, Tensor
from lite2onnx.model.editor import Editor
from lite2onnx.model.interface import without_dead_ops
from lite2onnx.passes.loops.cells import as_layer
from lite2onnx.passes.loops.scans import Scan, Source, as_scan
from lite2onnx.passes.scope import with_subgraphs
from lite2onnx.program import Program


def loops_as_scans(program: Program) -> Program:
    model = program.entry.model
    subgraphs = list(model.subgraphs)
    bodies = {index for graph in subgraphs for op in graph.ops if op.name == "WHILE" for index in op.callees}
    if not bodies:
        return program

    @functools.cache
    def rewritten(index: int) -> Subgraph:
        """Inner loops first, so that a step is made from a body that is done."""
        graph = subgraphs[index]
        editor = Editor(_without_idle_casts(_with_weights_unpacked(graph)) if index in bodies else graph)
        subgraphs[index] = editor.rewrite(lambda op: replace_while(editor, op))
        return subgraphs[index]

    def replace_while(editor: Editor, op: Op) -> bool:
        callees = [rewritten(index) for index in op.callees]
        if op.name != "WHILE" or op.is_custom or not len(op.inputs) == len(op.operands) == len(op.outputs):
            return False
        reached = (graph for index in op.callees for graph in model.reachable(index))
        if any(tensor.is_state for graph in reached for tensor in graph.tensors):
            return False
        graphs = dict(zip(op.callees, callees, strict=True))
        condition, body = (graphs[op.options[f"{part}_subgraph_index"]] for part in ("cond", "body"))
        scan = as_scan([editor.tensors[index] for index in op.operands], condition, body)
        if scan:
            subgraphs.append(_ScanWriter(editor, op, scan).write(len(subgraphs), program.options.compact))
        return scan is not None

    rewritten(program.entry.index)
    return with_subgraphs(program, subgraphs)


def _with_weights_unpacked(graph: Subgraph) -> Subgraph:
    """DEQUANTIZE(float16 constant) -> a float32 constant, which patterns can see and unrolled trips share."""
    editor = Editor(graph)

    def unpack(op: Op) -> bool:
        stored = editor.values(op.operands[0]) if op.name == "DEQUANTIZE" and op.operands else None
        if stored is None or stored.dtype != np.float16 or len(op.outputs) != 1:
            return False
        editor.tensors[op.outputs[0]] = editor.tensors[editor.constant(stored)]
        return True

    return editor.rewrite(unpack)


def _without_idle_casts(graph: Subgraph) -> Subgraph:
    """A body's result may be CAST to the type that it has already, only to forget its sizes."""
    editor = Editor(graph)

    def uncast(index: int) -> int:
        op = editor.producers.get(index)
        if op is None or op.name != "CAST" or op.is_custom or len(op.operands) != 1:
            return index
        return op.operands[0] if editor.same_meaning(op.operands[0], index) else index

    return without_dead_ops(replace(graph, outputs=tuple(map(uncast, graph.outputs))))


class _ScanWriter:
    """Adds the operators that take the place of one WHILE."""

    def __init__(self, editor: Editor, loop: Op, scan: Scan) -> None:
        self._editor = editor
        self._loop = loop
        self._scan = scan

    def write(self, step_index: int, compact: bool) -> Subgraph:
        """Returns the step, which must become the subgraph `step_index`."""
        editor, loop, scan = self._editor, self._loop, self._scan
        trips = self._trips()
        sequences = [
            editor.add("INTERNAL_LEADING_ROWS", (self._operand(source), trips), self._like(row))
            for source, row in zip(scan.sequences, self._rows(scan.step), strict=False)
        ]
        layer = as_layer(scan.step, len(scan.states), len(sequences))
        if compact and any(tensor.quantization for tensor in scan.step.tensors):
            layer = None  # it holds its weights as floats
        step, projections = self._lift_projections(sequences)
        sequences += projections

        stacks = [self._like(step.tensors[each.row]) for each in scan.collected]
        inputs = (trips, *map(self._operand, scan.states), *sequences, *map(self._operand, scan.arguments))
        outputs = (*(loop.outputs[p] for p in scan.states), *stacks)
        options = {
            "body_subgraph_index": step_index,
            "state_count": len(scan.states),
            "sequence_count": len(sequences),
            "layer": layer,
        }
        editor.ops.append(Op("INTERNAL_SCAN", inputs, outputs, options, position=loop.position))

        for (position, _, last_only), stack in zip(scan.collected, stacks, strict=True):
            editor.add(
                "INTERNAL_OVERWRITE_ROWS", (loop.operands[position], stack), loop.outputs[position], last_only=last_only
            )
        for position in scan.counters:
            editor.add("INTERNAL_IDENTITY", [trips], loop.outputs[position])
        for position in scan.invariants:
            editor.add("INTERNAL_IDENTITY", [loop.operands[position]], loop.outputs[position])
        return step

    def _trips(self) -> int:
        editor = self._editor
        zero = self._operand(self._scan.counters[0])
        least, *others = map(self._operand, self._scan.limits)
        for limit in others:
            least = editor.add("MINIMUM", (least, limit), editor.copy(zero, ()))
        return editor.add("MAXIMUM", (least, zero), editor.copy(zero, ()))

    def _lift_projections(self, sequences: list[int]) -> tuple[Subgraph, list[int]]:
        """A row times constant weights becomes a row of a new sequence, which one large product computes."""
        step = self._scan.step
        whole = dict(zip(step.inputs[1 + len(self._scan.states) :], sequences, strict=False))
        lifted = [op for op in step.ops if _is_projection(step, op) and op.operands[0] in whole]
        projections = []
        for op in lifted:
            row, *constants = op.operands
            inputs = (whole[row], *(self._operand(step.tensors[index]) for index in constants))
            projections.append(self._like(step.tensors[op.outputs[0]]))
            options = {**op.options, "keep_num_dims": True}
            self._editor.ops.append(
                replace(op, inputs=inputs, outputs=(projections[-1],), options=options, position=self._loop.position)
            )
        end = 1 + len(self._scan.states) + len(sequences)
        inputs = (*step.inputs[:end], *(op.outputs[0] for op in lifted), *step.inputs[end:])
        return replace(step, inputs=inputs, ops=tuple(op for op in step.ops if op not in lifted)), projections

    def _rows(self, step: Subgraph) -> list[Tensor]:
        return [step.tensors[index] for index in step.inputs[1 + len(self._scan.states) :]]

    def _operand(self, source: Source) -> int:
        if isinstance(source, int):
            return self._loop.operands[source]
        self._editor.tensors.append(source)
        return len(self._editor.tensors) - 1

    def _like(self, row: Tensor) -> int:
        """A new tensor for a sequence of such rows. The translator works out its shape."""
        return self._operand(replace(row, name="", shape=(), has_rank=False, data=None))


def _is_projection(step: Subgraph, op: Op) -> bool:
    if op.name != "FULLY_CONNECTED" or op.is_custom or len(op.operands) < 2 or len(op.outputs) != 1:
        return False
    row, weights, *bias = (step.tensors[index] for index in op.operands)
    if any(constant.data is None for constant in (weights, *bias)):
        return False
    return row.dtype == np.float32 and len(row.shape) == 2 and row.shape[1:] == weights.shape[1:]
