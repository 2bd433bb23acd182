"""From the builder's nodes to an ONNX graph: only what the outputs need, under its final names."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lite2onnx.model import Array
from lite2onnx.model.interface import unique
from lite2onnx.translate.builder import Builder, Value, compact
from lite2onnx.translate.builder.graph import live_nodes, value_info
from lite2onnx.translate.builder.nodes import element_type


def assemble(
    graph: onnx.GraphProto,
    g: Builder,
    inputs: Sequence[Value],
    state: Sequence[Value],
    outputs: Mapping[str, Value],
    *,
    shares_batch: bool,
) -> dict[str, str]:
    """Fills `graph`, and returns the final name of each value that one of its nodes computes."""
    renamed = _output_sources(g, outputs)
    needed = {*renamed, *(x.name for x in state)}
    nodes = live_nodes(g.graph.nodes, needed)
    final = {name: renamed.get(name, name) for node in nodes for name in node.output}
    for node in nodes:
        node.input[:] = [final.get(name, name) for name in node.input]
        node.output[:] = [final[name] for name in node.output]

    graph.name = "main"
    read = [x for x in inputs if x.name in needed or not g.target.plain_inputs]
    graph.input.extend(_edge(x.name, x, shares_batch) for x in (*read, *state))
    graph.output.extend(_edge(name, y, False) for name, y in outputs.items())
    defaults = {x.name for x in state}
    for name, data in g.graph.initializers.items():
        if name not in needed:
            continue
        if g.compact and name not in defaults and compact.fits_float16(data):
            _add_initializer(graph, f"{name}/half", data.astype(np.float16))
            graph.node.append(helper.make_node("Cast", [f"{name}/half"], [name], name, to=onnx.TensorProto.FLOAT))
        else:
            _add_initializer(graph, name, data)
    graph.node.extend(nodes)
    return final


def name_nodes(graph: onnx.GraphProto, labels: Mapping[str, str], *, briefly: bool) -> None:
    """A node whose result has a label is named after it. ONNX Runtime wants no two nodes of one name."""
    if briefly:  # the others' names only repeat their results'
        for number, node in enumerate(graph.node):
            node.name = str(number)
    taken = {node.name for node in graph.node}
    for node in graph.node:
        if label := next(filter(None, map(labels.get, node.output)), ""):
            node.name = unique(label, taken)


def _output_sources(g: Builder, outputs: Mapping[str, Value]) -> dict[str, str]:
    """The value that takes each output's name. One that cannot be renamed is copied."""
    computed = {name for node in g.graph.nodes for name in node.output}
    bodies = [node for node in g.graph.nodes if node.op_type in ("If", "Loop")]
    read_in_bodies = {node.output[0] for node in bodies}
    live_nodes(bodies, read_in_bodies)
    renamed: dict[str, str] = {}
    for name, value in outputs.items():
        source = g.name_of(value)
        if value.is_constant and value.dtype.hasobject:  # ONNX Runtime 1.24 fails to fold a copy of many strings
            (source,) = g.graph.add("Constant", [], 1, {"value": numpy_helper.from_array(value.array)})
        elif source not in computed or source in renamed or source in read_in_bodies:
            (source,) = g.graph.add("Identity", [source], 1, {})
        renamed[source] = name
    return renamed


def _edge(name: str, value: Value, shares_batch: bool) -> onnx.ValueInfoProto:
    # ONNX Runtime takes dimensions of one name to be equal, so each open one gets its own.
    sizes = [f"{name}_{axis}" if size is None else size for axis, size in enumerate(value.shape)]
    if shares_batch and value.shape[:1] == (None,):
        sizes[0] = "batch"
    return value_info(name, value.dtype, sizes)


def _add_initializer(graph: onnx.GraphProto, name: str, data: Array) -> None:
    # Built in place: copying a message serialises it, which fails beyond 2 GB.
    tensor = graph.initializer.add(name=name, data_type=element_type(data.dtype), dims=data.shape)
    if data.dtype.kind == "O":
        tensor.string_data.extend(text.encode() for text in data.flat)
    else:
        tensor.raw_data = np.ascontiguousarray(data).tobytes()
