"""Matching a file's inputs and outputs to the model's. Other tools sort them, and portable graphs have their own."""

from collections.abc import Sequence

import numpy as np
import onnx

from lite2onnx.model import Array
from lite2onnx.translate.provenance import StatePair
from lite2onnx.verification.arguments import fits
from lite2onnx.verification.graphs import shape_of
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx.verification.sessions import Session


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
        if shape and not fits(info.shape, shape):
            hint = "give layout or shapes to describe it"
            return f"its input {value.name!r} has the shape {list(shape)}, for {info}; {hint}"
    edges = {value.name for value in (*graph.graph.input, *graph.graph.output)}
    missing = [name for pair in state for name in (pair.input, pair.output) if name not in edges]
    return f"it lacks {missing[0]!r}, which its metadata lists as state" if missing else ""


class PortableSession:
    """Uses a portable graph as its documentation says: inputs by name, and state fed back, starting from zeros.

    `session` takes all the inputs of `graph` and returns all its outputs.
    """

    warm_up_runs = 0

    def __init__(
        self, session: Session, graph: onnx.ModelProto, reference: ReferenceModel, state: Sequence[StatePair]
    ) -> None:
        self._session = session
        self._next = {pair.input: pair.output for pair in state}
        self._input_names = [value.name for value in graph.graph.input]
        own = [info.name for info in reference.inputs]
        self._argument_names = own + [name for name in self._input_names if name not in (*own, *self._next)]
        self._zeros = {value.name: _zeros(value) for value in graph.graph.input if value.name in self._next}
        self._state = self._zeros
        self.result_names = [name for name in session.result_names if name not in self._next.values()]

    def run(self, arrays: Sequence[Array], /) -> list[Array]:
        feed = dict(zip(self._argument_names, arrays, strict=True)) | self._state
        outputs = self._session.run([feed[name] for name in self._input_names])
        results = dict(zip(self._session.result_names, outputs, strict=True))
        self._state = {name: results[output] for name, output in self._next.items()}
        return [results[name] for name in self.result_names]

    def reset(self) -> None:
        self._state = self._zeros

    def close(self) -> None:
        self._session.close()


def _zeros(value: onnx.ValueInfoProto) -> Array:
    dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
    return np.zeros([1 if size is None else size for size in shape_of(value)], dtype)
