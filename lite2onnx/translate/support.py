"""Everything about a model that cannot be converted, found before any work starts."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator

from lite2onnx.errors import InvalidModelError, LimitError, Malformed, UnsupportedError
from lite2onnx.model import Op, Subgraph
from lite2onnx.model.interface import Entry
from lite2onnx.model.operands import check_options, check_types
from lite2onnx.model.operators import facts
from lite2onnx.translate.registry import problems_of, translator_for

_BRANCHING = ("IF", "STABLEHLO_CASE")
_FEW_OPERATORS = 2000
_MOST_GROWTH = 16
_ONLY_INSIDE = {"RESOURCE": "a resource variable", "VARIANT": "a TensorList"}


def unsupported(entry: Entry) -> list[str]:
    counts = Counter(_problems(entry))
    return [text if count == 1 else f"{text}, {count} times" for text, count in counts.items()]


def check_supported(entry: Entry) -> None:
    if problems := unsupported(entry):
        raise UnsupportedError.listing(problems)
    for graph in entry.model.reachable(entry.index):
        for op in graph.ops:
            _check_operator(op, graph)
    _check_branching(entry)


def _check_branching(entry: Entry) -> None:
    """ONNX's branches cannot share a subgraph. Nested ones that do double the graph at each level, but not a run."""

    @functools.cache
    def op_count(index: int, of_branches: Callable[[list[int]], int]) -> int:
        total = 0
        for op in entry.model.subgraphs[index].ops:
            counts = [op_count(callee, of_branches) for callee in set(op.callees)]
            total += 1 + (of_branches(counts) if counts and op.name in _BRANCHING else sum(counts))
        return total

    inlined = op_count(entry.index, sum)
    stored = sum(len(graph.ops) for graph in entry.model.subgraphs)
    longest_run = op_count(entry.index, max)
    if inlined > max(_FEW_OPERATORS, _MOST_GROWTH * (stored + longest_run)):
        raise LimitError(f"the model's nested branches share subgraphs, so its {stored} operators become {inlined:,}")


def _check_operator(op: Op, graph: Subgraph) -> None:
    """Before the passes, so that they too may rely on it."""
    try:
        check_types(op, graph)
        check_options(op, translator_for(op).signature)
    except Malformed as error:
        raise InvalidModelError(f"{op} is malformed: {error}") from error


def _inputs_of_unknown_rank(entry: Entry) -> Iterator[str]:
    """Old converters mark no tensor as having a rank. Only in their files is an unmarked empty shape a scalar's."""
    if not entry.model.marks_ranks:
        return
    for name, index in zip(entry.input_names, entry.graph.inputs, strict=True):
        tensor = entry.graph.tensors[index]
        if not tensor.shape and not tensor.has_rank and tensor.type_name not in _ONLY_INSIDE:
            yield f"the input {name!r}, whose rank is unknown; give its shape with shapes= or --shape"


def _computes_per_axis(op: Op, graph: Subgraph) -> bool:
    """Integer kernels, in LiteRT and in ONNX Runtime, round their results to one scale."""
    if facts(op.name).work in ("none", "unknown") or op.name == "QUANTIZE":
        return False
    results = (graph.tensors[index] for index in op.outputs)
    return any(result.quantization and not result.quantization.per_tensor for result in results)


def _problems(entry: Entry) -> Iterator[str]:
    for graph in entry.model.reachable(entry.index):
        for op in graph.ops:
            yield from problems_of(op)
            if _computes_per_axis(op, graph):
                yield f"{op.name} with a result that has several scales"
        used = {index for op in graph.ops for index in op.operands + op.outputs}
        for index in sorted(used.union(graph.inputs, graph.outputs)):
            if reason := graph.tensors[index].unsupported:
                yield reason
            if graph.tensors[index].is_variable and graph.tensors[index].dtype.kind == "c":
                yield "a complex variable"
    yield from _inputs_of_unknown_rank(entry)
    if not entry.graph.outputs:
        yield "a graph without outputs"
    for index in entry.graph.inputs + entry.graph.outputs:
        if what := _ONLY_INSIDE.get(entry.graph.tensors[index].type_name):
            yield f"{what} as an input or output"
