"""Matching a file's inputs and outputs to the model's. Other tools sort them, and portable graphs have their own."""

from collections.abc import Sequence

import numpy as np
import onnx

from lite2onnx.translate.provenance import StatePair
from lite2onnx.verification.arguments import fits
from lite2onnx.verification.complex_edges import ComplexEdges
from lite2onnx.verification.graphs import dtype_of, feed_names, provenance_of, shape_of, state_pairs
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx.verification.sessions import Session, State


def sort_edges(graph: onnx.ModelProto, reference: ReferenceModel) -> None:
    """Into the model's order. Names that match the signature's or the tensors' say which input or output is which."""
    model = reference.entry.graph
    sides = (graph.graph.input, reference.inputs, model.inputs), (graph.graph.output, reference.outputs, model.outputs)
    for values, infos, indices in sides:
        for names in ([info.name for info in infos], [model.tensors[index].name for index in indices]):
            places = {name: place for place, name in enumerate(names)}
            if len(places) == len(names) and places.keys() <= {value.name for value in values}:
                values.sort(key=lambda value, places=places: places.get(value.name, len(places)))
                break


def interface_fault(
    graph: onnx.ModelProto, reference: ReferenceModel, state: Sequence[StatePair], is_portable: bool
) -> str:
    """Empty if the graph takes what the model takes."""
    others = {tensor.name for tensor in graph.graph.initializer} | {pair.input for pair in state}
    values = [value for value in graph.graph.input if value.name not in others]
    infos = [info for info in reference.inputs if not is_portable or any(value.name == info.name for value in values)]
    if len(values) != len(infos):
        return f"it takes {len(values)} inputs, and the TFLite model {len(reference.inputs)}"
    for value, info in zip(values, infos, strict=True):
        shape = shape_of(value)
        if shape and not fits((*info.shape, 2) if info.dtype.kind == "c" else info.shape, shape):
            hint = "give layout or shapes to describe it"
            return f"its input {value.name!r} has the shape {list(shape)}, for {info}; {hint}"
    edges = {value.name for value in (*graph.graph.input, *graph.graph.output)}
    missing = [name for pair in state for name in (pair.input, pair.output) if name not in edges]
    return f"it lacks {missing[0]!r}, which its metadata lists as state" if missing else ""


def input_names(graph: onnx.ModelProto, reference: ReferenceModel) -> list[str]:
    """The graph's name for each input of the model. It is empty for one that a portable graph leaves out."""
    state = {pair.input for pair in state_pairs(graph)}
    taken = [name for name in feed_names(graph) if name not in state]
    own = [info.name for info in reference.inputs]
    if not set(taken) <= set(own):
        return taken
    return [name if name in taken else "" for name in own]


def with_state(session: Session, graph: onnx.ModelProto, inputs: Sequence[str] = ()) -> State:
    """`session` is `graph` opened. Arrays go to the `inputs` first, and then to the graph's others in their order."""
    if (origin := provenance_of(graph)) and origin.complex:
        session = ComplexEdges(session, origin.complex)
    pairs = state_pairs(graph)
    variables = {pair.input: pair.variable or pair.input for pair in pairs}
    required = feed_names(graph)
    others = [name for name in required if name not in variables and name not in inputs]
    state = State(session, [*inputs, *others], [value.name for value in graph.graph.output], pairs)
    for value in graph.graph.input:
        if value.name in variables and value.name in required:  # a portable graph has no defaults
            shape = [1 if size is None else size for size in shape_of(value)]
            state.first_values[variables[value.name]] = np.zeros(shape, dtype_of(value))
    return state
