"""Reaching inside one of our ONNX graphs: reading the TFLite tensors that it holds, or feeding them."""

from collections.abc import Iterable, Mapping

import numpy as np
import onnx

from lite2onnx.model import Array, Tensor
from lite2onnx.provenance import Location, Provenance
from lite2onnx.translate.encoding import other_sign


def provenance_of(graph: onnx.ModelProto) -> Provenance | None:
    return Provenance.read({entry.key: entry.value for entry in graph.metadata_props})


def present(graph: onnx.ModelProto, taps: Mapping[int, Location], tensor_count: int) -> dict[int, Location]:
    """The taps of the file's own tensors that a node still computes; others may have edited the graph."""
    computed = {name for node in graph.graph.node for name in node.output}
    return {index: tap for index, tap in taps.items() if 0 <= index < tensor_count and tap.name in computed}


def with_outputs(graph: onnx.ModelProto, taps: Iterable[Location]) -> onnx.ModelProto:
    copy = copy_of(graph)
    listed = {output.name for output in graph.graph.output}
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted({tap.name for tap in taps} - listed))
    return copy


def with_inputs(graph: onnx.ModelProto, fed: Iterable[tuple[Location, Array]]) -> onnx.ModelProto:
    """A copy in which these values are inputs, of the type and rank of the arrays, and no longer computed."""
    copy = copy_of(graph)
    for tap, like in fed:
        for node in copy.graph.node:
            node.output[:] = [f"{name}/unused" if name == tap.name else name for name in node.output]
        element_type = onnx.helper.np_dtype_to_tensor_dtype(like.dtype)
        copy.graph.input.append(onnx.helper.make_tensor_value_info(tap.name, element_type, like.shape))
    return copy


def from_graph(array: Array, tap: Location, tensor: Tensor) -> Array:
    """A tapped array as the reference holds it."""
    if sorted(tap.order) == list(range(array.ndim)):
        array = array.transpose(np.argsort(tap.order))
    if array.dtype == np.uint8 and tensor.dtype == np.int8:
        return other_sign(array)
    return array


def to_graph(array: Array, tap: Location, tensor: Tensor) -> Array:
    if array.dtype == np.int8 and tensor.quantization:
        array = other_sign(array)
    return array.transpose(tap.order)


def copy_of(graph: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(graph)
    return copy
