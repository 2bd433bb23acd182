"""An `Entry` to an `onnx.ModelProto`: the graph's edges, its weights and its metadata."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

import numpy as np
import onnx
from onnx import helper

from lite2onnx.errors import UnsupportedError
from lite2onnx.interface import unique
from lite2onnx.model import Array, Model
from lite2onnx.options import Options
from lite2onnx.program import Program
from lite2onnx.provenance import Location, Provenance
from lite2onnx.translate import tensors
from lite2onnx.translate.builder import Builder
from lite2onnx.translate.driver import Driver, Frame
from lite2onnx.translate.graph import IR_VERSION, OPSET, Graph, element_type, live_nodes, value_info
from lite2onnx.translate.layout import NCHW, Order, inverse, natural
from lite2onnx.translate.target import Target
from lite2onnx.translate.value import Value
from lite2onnx.version import __version__


def export(program: Program, target: Target) -> onnx.ModelProto:
    entry = program.entry
    options = program.options
    taken = set(entry.input_names)
    output_names = [unique(name, taken) for name in entry.output_names]
    g = Builder(Graph(taken), target, program.limits, rounding=not options.dequantize)
    declared = entry.graph.tensors

    def edge_order(rank: int) -> Order:
        return NCHW if options.layout == "nchw" and rank == 4 else natural(rank)

    inputs, arguments = [], []
    for name, index in zip(entry.input_names, entry.graph.inputs, strict=True):
        tensor, order = declared[index], edge_order(len(declared[index].shape))
        inputs.append(g.placeholder(name, tensor.dtype, tuple(tensor.shape[axis] for axis in order)))
        arguments.append(tensors.from_file_form(g, inputs[-1].transposed(inverse(order)), tensor))

    driver = Driver(g, entry)
    frame = driver.run(entry.index, arguments)
    outputs = []
    for index in entry.graph.outputs:
        value = frame[index]
        if not isinstance(value, Value):
            raise UnsupportedError.listing(["an output that is complex or a variable's handle"])
        outputs.append(g.view(tensors.to_file_form(g, value, declared[index]), edge_order(value.rank)))
    for before, after in driver.variables.updates():
        inputs.append(before)
        outputs.append(g.view(after))
        output_names.append(unique(f"{before.name}_next", taken))

    model = onnx.ModelProto(
        ir_version=IR_VERSION,
        opset_import=[helper.make_opsetid("", OPSET)],
        producer_name="lite2onnx",
        producer_version=__version__,
    )
    names = _fill_graph(model.graph, g, inputs, outputs, output_names, options)
    provenance = Provenance(entry.model.sha256, options, dict(_locations(frame, names)), target.name)
    helper.set_model_props(model, provenance.properties() | _publisher_properties(entry.model, entry.input_names))
    return model


def _fill_graph(
    graph: onnx.GraphProto,
    g: Builder,
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    output_names: Sequence[str],
    options: Options,
) -> dict[str, str]:
    """Returns the final name of each value that a node of the graph computes."""
    computed = {name for node in g.graph.nodes for name in node.output}
    bodies = [node for node in g.graph.nodes if node.op_type in ("If", "Loop")]
    read_in_bodies = {node.output[0] for node in bodies}
    live_nodes(bodies, read_in_bodies)
    renamed: dict[str, str] = {}
    for name, value in zip(output_names, outputs, strict=True):
        source = g.name_of(value)
        if source not in computed or source in renamed or source in read_in_bodies:
            (source,) = g.graph.add("Identity", [source], 1, {})
        renamed[source] = name

    needed = {*renamed, *(value.name for value in inputs)}
    nodes = live_nodes(g.graph.nodes, needed)
    final = {name: renamed.get(name, name) for node in nodes for name in node.output}
    for node in nodes:
        node.input[:] = [final.get(name, name) for name in node.input]
        node.output[:] = [final[name] for name in node.output]

    graph.name = "main"
    graph.node.extend(nodes)
    graph.input.extend(_edge(value.name, value, options.batch == "dynamic") for value in inputs)
    graph.output.extend(_edge(name, value, False) for name, value in zip(output_names, outputs, strict=True))
    for name, data in g.graph.initializers.items():
        if name in needed:
            _add_initializer(graph, name, data)
    return final


def _edge(name: str, value: Value, shares_batch: bool) -> onnx.ValueInfoProto:
    # ONNX Runtime takes dimensions of one name to be equal, so each open one gets its own.
    labels = ["batch" if shares_batch and not axis else f"{name}_{axis}" for axis in range(value.rank)]
    return value_info(name, value.dtype, [b if a is None else a for a, b in zip(value.shape, labels, strict=True)])


def _add_initializer(graph: onnx.GraphProto, name: str, data: Array) -> None:
    # Built in place: copying a message serialises it, which fails beyond 2 GB.
    tensor = graph.initializer.add(name=name, data_type=element_type(data.dtype), dims=data.shape)
    tensor.raw_data = np.ascontiguousarray(data).tobytes()


def _locations(frame: Frame, names: dict[str, str]) -> Iterator[tuple[int, Location]]:
    declared = frame.graph.tensors
    for index, value in sorted(frame.values.items()):
        if isinstance(value, Value) and value.name in names and index not in frame.graph.inputs:
            original = declared[index].stands_for
            if original is None:
                yield index, Location(names[value.name], value.order)
            elif None not in (*value.shape[2:], declared[original].shape[2]):
                per_pixel = value.fixed(2) * value.fixed(3) // (declared[original].shape[2] or 1)
                yield original, Location(names[value.name], value.order, per_pixel)
            else:
                yield original, Location(names[value.name], value.order, value.fixed(3))


def _publisher_properties(model: Model, input_names: Sequence[str]) -> dict[str, str]:
    metadata = model.metadata
    normalization = {
        name: asdict(metadata.normalization[i]) for i, name in enumerate(input_names) if i in metadata.normalization
    }
    sections = {"normalization": normalization, "labels": dict(metadata.labels), "about": dict(metadata.about)}
    return {f"lite2onnx.{key}": json.dumps(section) for key, section in sections.items() if section}
