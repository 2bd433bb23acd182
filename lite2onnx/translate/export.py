"""A `Program` to an `onnx.ModelProto`: the graph's inputs, outputs and metadata."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import onnx
from onnx import helper

from lite2onnx.errors import UnsupportedError
from lite2onnx.model.interface import Entry, unique
from lite2onnx.options import Layout
from lite2onnx.program import Program
from lite2onnx.translate import kernels, opsets, tensors
from lite2onnx.translate.assembly import assemble, name_nodes
from lite2onnx.translate.builder import Builder, Complex, Value, qdq
from lite2onnx.translate.builder.arrays import pick, stack
from lite2onnx.translate.builder.graph import Graph
from lite2onnx.translate.builder.layout import NCHW, Order, inverse, natural
from lite2onnx.translate.driver import AnyValue, Bindings, Driver
from lite2onnx.translate.explanations import explain, publisher_properties
from lite2onnx.translate.provenance import Location, Provenance, StatePair
from lite2onnx.translate.state import start_from_zeros, state_edges
from lite2onnx.translate.target import Target
from lite2onnx.version import __version__


def export(program: Program, target: Target) -> onnx.ModelProto:
    entry = program.entry
    options = program.options
    taken = set(entry.input_names)
    output_names = [unique(name, taken) for name in entry.output_names]
    target = replace(target, opset=options.opset or target.opset)
    if program.is_calibrated:
        target = replace(target, signed_small_weights=True)
    if options.precision == "float16":
        target = replace(target, kernel_types=kernels.with_float16(target.kernel_types))
    g = Builder(Graph(taken), target, program.limits, rounding=not options.dequantize, compact=options.compact)

    inputs, arguments = _inputs(g, entry, options.layout)
    driver = Driver(g, entry)
    bindings = driver.run(entry.index, arguments)
    outputs = dict(zip(output_names, edge_outputs(g, bindings, options.layout), strict=True))
    if target.plain_inputs:
        state = start_from_zeros(g, driver.variables, entry.model, taken)
    else:
        state = state_edges(g, driver.variables, taken)
    outputs |= {edge.output: edge.after for edge in state}

    model = onnx.ModelProto(producer_name="lite2onnx", producer_version=__version__)
    state_inputs = [edge.before for edge in state]
    names = assemble(model.graph, g, inputs, state_inputs, outputs, shares_batch=options.batch == "dynamic")
    locations = dict(_locations(bindings, names))
    labels = {at.name: bindings.graph.tensors[index].name for index, at in locations.items()}
    name_nodes(model.graph, labels, briefly=options.compact)
    opsets.stamp(model, target.opset, may_rise=options.opset is None)

    pairs = tuple(StatePair(edge.before.name, edge.output, edge.variable) for edge in state)
    edges = zip((*entry.input_names, *output_names), entry.inputs + entry.outputs, strict=True)
    complex_edges = tuple(name for name, info in edges if info.dtype.kind == "c")
    provenance = Provenance(
        entry.model.sha256, options, locations, target.name, pairs, program.quantization, complex_edges
    )
    explain(model, program)
    helper.set_model_props(model, provenance.properties() | publisher_properties(entry))
    return model


def edge_order(layout: Layout, rank: int) -> Order:
    return NCHW if layout == "nchw" and rank == 4 else natural(rank)


def _inputs(g: Builder, entry: Entry, layout: Layout) -> tuple[list[Value], list[AnyValue]]:
    """The graph's inputs, and the same as operators read them. A complex number is a last axis of two."""
    inputs = []
    arguments: list[AnyValue] = []
    for name, index in zip(entry.input_names, entry.graph.inputs, strict=True):
        tensor = entry.graph.tensors[index]
        order = edge_order(layout, len(tensor.shape))
        shape = tuple(tensor.shape[axis] for axis in order)
        if tensor.dtype.kind == "c":
            inputs.append(g.placeholder(name, np.finfo(tensor.dtype).dtype, (*shape, 2)))
            arguments.append(Complex(*(pick(g, inputs[-1], part, -1).transposed(inverse(order)) for part in (0, 1))))
        else:
            inputs.append(g.placeholder(name, tensor.dtype, shape))
            arguments.append(tensors.from_file_form(g, inputs[-1].transposed(inverse(order)), tensor))
    return inputs, arguments


def edge_outputs(g: Builder, bindings: Bindings, layout: Layout) -> Iterator[Value]:
    for index in bindings.graph.outputs:
        value = bindings[index]
        if isinstance(value, Complex):
            yield g.view(stack(g, [part.transposed(edge_order(layout, part.rank)) for part in value], -1))
            continue
        if not isinstance(value, Value):
            raise UnsupportedError.listing(["an output that is a list or a variable's handle"])
        stored = qdq.to_float(g, tensors.to_file_form(g, value, bindings.graph.tensors[index]))
        yield g.view(stored, edge_order(layout, value.rank))


def _locations(bindings: Bindings, names: Mapping[str, str]) -> Iterator[tuple[int, Location]]:
    """Where the graph holds each tensor, or one that a pass has made of it."""
    declared = bindings.graph.tensors
    for index, value in sorted(bindings.values.items()):
        if not isinstance(value, Value) or value.name not in names or index in bindings.graph.inputs:
            continue
        if value.dtype.kind == "O":  # strings are checked where they leave the graph
            continue
        location = Location(names[value.name], value.order)
        if steps_of := declared[index].steps_of:
            index, unit = steps_of
            location = location._replace(unit=unit)
        if (original := declared[index].stands_for) is not None:
            location = location._replace(channels=_values_per_pixel(value, declared[original].shape[2]))
            index = original
        if channels_of := declared[index].channels_of:
            index, kept = channels_of
            location = location._replace(kept=kept)
        yield index, location


def _values_per_pixel(image: Value, original_width: int | None) -> int:
    if original_width is None or image.shape[2] is None:
        return image.fixed(3)
    return image.fixed(2) * image.fixed(3) // (original_width or 1)
