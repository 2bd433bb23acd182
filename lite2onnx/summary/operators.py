"""The table of operators: shapes, parameters and work."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import TopologicalSorter

from lite2onnx.model import Model, Op, Shape, Subgraph
from lite2onnx.model.interface import Entry
from lite2onnx.model.operators import facts
from lite2onnx.summary.counting import Shapes, Sizes, Work, rule_for
from lite2onnx.summary.results import OperatorSummary
from lite2onnx.summary.shapes import declared
from lite2onnx.summary.weights import WeightTable

NO_RULE = "no counting rule"


def operator_table(entry: Entry, observed: Mapping[int, Sizes], weights: WeightTable) -> Iterator[OperatorSummary]:
    """A subgraph counts once for each place that calls it, and an initialiser, which runs only once, not at all."""
    for index, calls in _calls(entry.model, entry.index).items():
        graph = entry.model.subgraphs[index]
        shapes = _shapes(graph, observed if index == entry.index else {}, entry.resized)
        for op, parameters in zip(graph.ops, weights.parameters(graph), strict=True):
            output_shapes = tuple(shapes[output] for output in op.outputs)
            row = OperatorSummary(index, op.position, op.name, output_shapes, parameters or 0)
            if parameters is None:
                yield replace(row, unpacks_weights=True)
                continue
            work, obstacle = _work(op, shapes)
            macs, bias_adds, elementwise = (calls * amount for amount in work)
            yield replace(row, macs=macs, bias_adds=bias_adds, elementwise=elementwise, not_counted=obstacle)


def shown_shape(declared: Shape, observed: Sizes | None, trusted: bool) -> Shape:
    """An output's shape: as it came out, but open where the file leaves it open."""
    if observed is None:
        return declared if trusted else (None,) * len(declared)
    if len(observed) != len(declared):
        return observed
    pairs = zip(declared, observed, strict=True)
    return tuple(None if promised is None else size for promised, size in pairs)


def _calls(model: Model, root: int) -> dict[int, int]:
    """How often each subgraph runs in one run of `root`, which is listed first."""
    positions = {graph: index for index, graph in enumerate(model.subgraphs)}
    callees = {}
    for graph in model.reachable(root):
        callees[positions[graph]] = [callee for op in graph.ops for callee in op.callees]
    callers_first = reversed(list(TopologicalSorter(callees).static_order()))
    calls = Counter({root: 1})
    for index in callers_first:
        for op in model.subgraphs[index].ops:
            if op.name != "CALL_ONCE":
                for callee in op.callees:
                    calls[callee] += calls[index]
    return {index: calls[index] for index in [root, *sorted(callees.keys() - {root})]}


def _shapes(graph: Subgraph, observed: Mapping[int, Sizes], resized: bool) -> list[Sizes | None]:
    computed = {index for op in graph.ops for index in op.outputs}

    def shape_of(index: int) -> Sizes | None:
        if index in observed:
            return observed[index]
        if resized and index in computed:
            return None
        return declared(graph.tensors[index], index in computed)

    return [shape_of(index) for index in range(len(graph.tensors))]


def _work(op: Op, shapes: list[Sizes | None]) -> tuple[Work, str]:
    """The work, or else why it cannot be told."""
    if (rule := rule_for(op.name)) is None:
        return Work(), "" if facts(op.name).work == "none" else NO_RULE
    if any(shapes[index] is None for index in op.operands + op.outputs):
        return Work(), "its shapes are not known"
    inputs = [None if index is None else shapes[index] for index in op.inputs]
    outputs = [shapes[index] or () for index in op.outputs]
    try:
        return rule(Shapes(inputs, outputs, op.options)), ""
    except (LookupError, TypeError, ValueError) as error:
        return Work(), f"its counting rule does not fit it ({error})"
