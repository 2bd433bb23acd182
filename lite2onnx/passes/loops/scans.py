"""Seeing a scan in a WHILE: a loop that counts from zero, and on each trip reads and writes one row of its sequences.

while t < n:                                    for t, row in enumerate(x[:n]):
    h = f(h, x[t])                      ->          h = f(h, row)
    y = concat(y[:t], [h], y[t + 1:])               yield h
    t += 1
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from lite2onnx.model import Op, Subgraph, Tensor
from lite2onnx.model.editor import Editor
from lite2onnx.model.interface import without_dead_ops
from lite2onnx.passes.patterns import Constant, Pattern, ResultOf, Wildcard, match

Source: TypeAlias = int | Tensor
"""A loop variable by its position among the WHILE's operands, or a constant."""


class Collected(NamedTuple):
    """A loop variable that is never read, and of which each trip writes one row."""

    position: int
    row: int
    """The tensor of the body that is written."""
    last_only: bool
    """Every trip overwrites row 0, as Keras has it without `return_sequences`."""


@dataclass(frozen=True)
class Scan:
    """The parts of a WHILE. Loop variables go by their position among its operands and results."""

    step: Subgraph
    """It takes (trip, *states, *rows, *arguments), and gives (*states, *collected rows)."""
    limits: Sequence[Source]
    """The least of these is the number of trips."""
    counters: Sequence[int]
    invariants: Sequence[int]
    states: Sequence[int]
    sequences: Sequence[Source]
    arguments: Sequence[int]
    """The invariants that the step reads whole."""
    collected: Sequence[Collected]


def as_scan(initial: Sequence[Tensor], condition: Subgraph, body: Subgraph) -> Scan | None:
    """`initial` are the WHILE's operands."""
    counts_agree = len(initial) == len(condition.inputs) == len(body.inputs) == len(body.outputs)
    inputs_differ = len(set(body.inputs)) == len(body.inputs)
    is_complex = any(tensor.dtype.kind == "c" for tensor in initial)
    if not (counts_agree and inputs_differ) or is_complex:
        return None
    positions = range(len(initial))
    invariants = [p for p in positions if body.outputs[p] == body.inputs[p]]
    body = _with_constants(body, {body.inputs[p]: initial[p] for p in invariants if initial[p].data is not None})
    editor = Editor(body)
    counters = [p for p in positions if _is_counter(editor, p, initial[p])]
    limits = _limits(condition, counters, invariants)
    if not limits or len({initial[p].dtype for p in counters}) > 1:
        return None

    others = [p for p in positions if p not in counters + invariants]
    collected = _collected(editor, counters, {p: initial[p] for p in others}, _most_trips(limits, initial))
    states = [p for p in others if all(each.position != p for each in collected)]
    reads = dict(_row_reads(body, counters, invariants))

    trip, *copies = (body.inputs[p] for p in counters)
    ops = [Op("INTERNAL_IDENTITY", (trip,), (copy,)) for copy in copies] + [op for op in body.ops if op not in reads]
    outputs = [body.outputs[p] for p in states] + [each.row for each in collected]
    step = without_dead_ops(replace(body, ops=tuple(ops), outputs=tuple(outputs)))
    used = _used(step)
    arguments = [p for p in invariants if initial[p].data is None and body.inputs[p] in used]
    inputs = (
        trip,
        *(body.inputs[p] for p in states),
        *(op.outputs[0] for op in reads),
        *(body.inputs[p] for p in arguments),
    )
    step = replace(step, inputs=inputs)
    return Scan(step, limits, counters, invariants, states, list(reads.values()), arguments, collected)


def _with_constants(body: Subgraph, constants: dict[int, Tensor]) -> Subgraph:
    return replace(body, tensors=tuple(constants.get(index, tensor) for index, tensor in enumerate(body.tensors)))


def _used(graph: Subgraph) -> set[int]:
    return {*graph.outputs, *(index for op in graph.ops for index in op.operands)}


def _one_of(indices: Sequence[int]) -> Pattern:
    tensor = Wildcard()
    return tensor.where(lambda _, found: found[tensor] in indices)


def _is_counter(editor: Editor, position: int, initial: Tensor) -> bool:
    if initial.data is None or initial.data.shape or initial.dtype.kind != "i" or initial.quantization:
        return False
    plus_one = _one_of([editor.graph.inputs[position]]) + 1
    return initial.data == 0 and match(editor, plus_one, editor.graph.outputs[position]) is not None


def _limits(condition: Subgraph, counters: Sequence[int], invariants: Sequence[int]) -> list[Source] | None:
    """The n of each test, if the condition is `counter < n`, or several of those joined by `and`."""
    editor = Editor(condition)
    limit = Constant() | _one_of([condition.inputs[p] for p in invariants])
    below = ResultOf("LESS", _one_of([condition.inputs[p] for p in counters]), limit)
    tests = set(condition.outputs)
    for op in reversed(condition.ops):
        if op.name == "LOGICAL_AND" and not tests.isdisjoint(op.outputs):
            tests = tests - set(op.outputs) | set(op.operands)

    limits: list[Source] = []
    for test in sorted(tests):
        found = match(editor, below, test)
        if found is None or len(condition.outputs) != 1 or editor.shape(found[limit]):
            return None
        index = found[limit]
        source = condition.inputs.index(index) if index in condition.inputs else condition.tensors[index]
        if source not in limits:
            limits.append(source)
    return limits


def _most_trips(limits: Sequence[Source], initial: Sequence[Tensor]) -> int | None:
    tensors = [initial[limit] if isinstance(limit, int) else limit for limit in limits]
    return min((int(tensor.data.max(initial=0)) for tensor in tensors if tensor.data is not None), default=None)


def _row_reads(body: Subgraph, counters: Sequence[int], invariants: Sequence[int]) -> Iterator[tuple[Op, Source]]:
    """The operators that compute x[t], each with its x."""
    counts = [body.inputs[p] for p in counters]
    unchanged = {body.inputs[p]: p for p in invariants}
    for op in body.ops:
        is_gather = op.name == "GATHER" and not op.explicit
        if not (is_gather or op.name == "FlexTensorListGetItem") or len(op.outputs) != 1 or len(op.operands) < 2:
            continue
        x, index = op.operands[:2]
        if index not in counts or body.tensors[x].quantization:
            continue
        if body.tensors[x].data is not None:
            yield op, body.tensors[x]
        elif x in unchanged:
            yield op, unchanged[x]


def _collected(
    editor: Editor, counters: Sequence[int], initial: dict[int, Tensor], trips: int | None
) -> list[Collected]:
    """Those of the loop variables in `initial` that only collect rows."""
    body = editor.graph
    writes = _Writes(editor, counters, trips)
    found = {p: each for p, tensor in initial.items() if (each := writes.find(p, tensor))}
    while True:
        outputs = tuple(found[p].row if p in found else body.outputs[p] for p in initial)
        used = _used(without_dead_ops(replace(body, outputs=outputs)))
        unread = {p: each for p, each in found.items() if body.inputs[p] not in used}
        if len(unread) == len(found):
            return list(found.values())
        found = unread


class _Writes:
    """The ways in which TensorFlow's converter spells `y[t] = row`."""

    def __init__(self, editor: Editor, counters: Sequence[int], trips: int | None) -> None:
        self._editor = editor
        self._trips = trips
        self._counts = [editor.graph.inputs[p] for p in counters]
        self._next_counts = [editor.graph.outputs[p] for p in counters]

    def find(self, position: int, initial: Tensor) -> Collected | None:
        editor = self._editor
        before = editor.graph.inputs[position]
        after = editor.graph.outputs[position]
        op = editor.producers.get(after)
        if op is None or initial.quantization:
            return None
        if op.name == "FlexTensorListSetItem":
            return self._set_item(position, op)
        if initial.shape[:1] == (1,) and (row := self._only_row(after)) is not None:
            return Collected(position, row, last_only=True)
        rows = self._between_slices(before, after)
        if rows is None:
            rows = self._updated_slice(before, after, initial)
        row = None if rows is None else self._only_row(rows)
        return None if row is None else Collected(position, row, last_only=False)

    def _set_item(self, position: int, op: Op) -> Collected | None:
        if len(op.operands) != 3:
            return None
        items, index, row = op.operands
        is_first = match(self._editor, Constant(0), index) is not None
        if items == self._editor.graph.inputs[position] and (is_first or index in self._counts):
            return Collected(position, row, last_only=is_first)
        return None

    def _between_slices(self, before: int, after: int) -> int | None:
        """The `rows` of concat(y[:t], rows, y[t + 1:])."""
        y = _one_of([before])
        rows = Wildcard()
        head = ResultOf("SLICE", y, Constant(0), _starting_with(self._counts, then=-1))
        tail = ResultOf("SLICE", y, _starting_with(self._next_counts, then=0), Constant(-1))
        found = match(self._editor, ResultOf("CONCATENATION", head, rows, tail, axis=0), after)
        return found[rows] if found else None

    def _updated_slice(self, before: int, after: int, initial: Tensor) -> int | None:
        """DYNAMIC_UPDATE_SLICE may write part of a row, and clamps its index, so the sizes must be known."""
        if self._trips is None or not initial.shape or None in initial.shape or (initial.shape[0] or 0) < self._trips:
            return None
        rows = Wildcard(lambda tensor: tensor.shape == (1, *initial.shape[1:]))
        zeros = [0] * (len(initial.shape) - 1)
        start = _starting_with(self._counts, then=0) | ResultOf("PACK", _one_of(self._counts), *zeros)
        found = match(self._editor, ResultOf("DYNAMIC_UPDATE_SLICE", _one_of([before]), rows, start), after)
        return found[rows] if found else None

    def _only_row(self, rows: int) -> int | None:
        """The x of x[None]."""
        editor = self._editor
        x = Wildcard()
        target = Constant()
        with_leading_axis = ResultOf("EXPAND_DIMS", x, 0) | ResultOf("PACK", x, axis=0) | ResultOf("RESHAPE", x, target)
        found = match(editor, with_leading_axis, rows)
        if found is None:
            return None
        if target in found:
            sizes = editor.values(found[target])
            row = editor.tensors[found[x]]
            wanted = [1, *(size or -1 for size in row.shape)]
            if sizes is None or sizes.tolist() != wanted or not (row.shape or row.has_rank):
                return None
        return found[x]


def _starting_with(counts: Sequence[int], then: int) -> Pattern:
    """The vector [t, then, then, ...]."""
    first = ResultOf(("RESHAPE", "EXPAND_DIMS"), _one_of(counts), Constant())
    return ResultOf("CONCATENATION", first, then) | first
