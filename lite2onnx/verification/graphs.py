"""Reaching inside an ONNX graph: finding the TFLite tensors that it holds, reading them and feeding them."""

from collections.abc import Iterable, Mapping

import numpy as np
import onnx

from lite2onnx.interface import Entry
from lite2onnx.model import Array, Tensor
from lite2onnx.provenance import Location, Provenance
from lite2onnx.translate.encoding import other_sign


def provenance_of(graph: onnx.ModelProto) -> Provenance | None:
    return Provenance.read({entry.key: entry.value for entry in graph.metadata_props})


def locate(graph: onnx.ModelProto, entry: Entry) -> dict[int, Location]:
    """Where the graph holds the model's tensors, by their indices. Empty unless lite2onnx made it from this model."""
    origin = provenance_of(graph)
    if origin is None or origin.source_sha256 != entry.model.sha256:
        return {}
    computed = {name for node in graph.graph.node for name in node.output}  # others may have edited the graph
    return {
        index: location
        for index, location in origin.locations.items()
        if 0 <= index < len(entry.graph.tensors) and location.name in computed
    }


def copy_of(graph: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(graph)
    return copy


def with_outputs(graph: onnx.ModelProto, names: Iterable[str]) -> onnx.ModelProto:
    """A copy in which these values are outputs too."""
    copy = copy_of(graph)
    listed = {output.name for output in graph.graph.output}
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(set(names) - listed))
    return copy


def with_inputs(graph: onnx.ModelProto, examples: Mapping[str, Array]) -> onnx.ModelProto:
    """A copy in which these values are no longer computed, but are inputs, typed and shaped like the examples."""
    copy = copy_of(graph)
    for node in copy.graph.node:
        node.output[:] = [f"{name}/unused" if name in examples else name for name in node.output]
    for name, example in examples.items():
        element_type = onnx.helper.np_dtype_to_tensor_dtype(example.dtype)
        copy.graph.input.append(onnx.helper.make_tensor_value_info(name, element_type, example.shape))
    return copy


def from_graph(array: Array, location: Location, tensor: Tensor) -> Array:
    """A value of the graph, as the reference holds it."""
    if sorted(location.order) == list(range(array.ndim)):
        array = array.transpose(np.argsort(location.order))
    if array.dtype == np.uint8 and tensor.dtype == np.int8:
        return other_sign(array)
    return array


def to_graph(array: Array, location: Location, tensor: Tensor) -> Array:
    """A value of the reference, as the graph holds it."""
    if array.dtype == np.int8 and tensor.quantization:
        array = other_sign(array)
    return array.transpose(location.order)
