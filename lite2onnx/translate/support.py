"""Everything about a model that cannot be converted, found before any work starts."""

from collections import Counter
from collections.abc import Iterator

from lite2onnx.errors import UnsupportedError
from lite2onnx.interface import Entry
from lite2onnx.translate.registry import problems_of


def unsupported(entry: Entry) -> list[str]:
    return [text if count == 1 else f"{text}, {count} times" for text, count in Counter(_problems(entry)).items()]


def check_supported(entry: Entry) -> None:
    if problems := unsupported(entry):
        raise UnsupportedError.listing(problems)


def _problems(entry: Entry) -> Iterator[str]:
    for graph in entry.model.reachable(entry.index):
        for op in graph.ops:
            yield from problems_of(op)
        used = {*graph.inputs, *graph.outputs, *(index for op in graph.ops for index in op.operands + op.outputs)}
        yield from (graph.tensors[index].unsupported for index in sorted(used) if graph.tensors[index].unsupported)
    if not entry.graph.outputs:
        yield "a graph without outputs"
    for info in entry.inputs + entry.outputs:
        if info.dtype.kind == "c":
            yield f"the complex input or output {info.name!r} (ONNX Runtime has none; use its real and imaginary parts)"
    for index in entry.graph.inputs + entry.graph.outputs:
        if entry.graph.tensors[index].type_name == "RESOURCE":
            yield "a resource variable as an input or output"
