"""Reaching inside an ONNX graph: finding the TFLite tensors that it holds, reading them and feeding them."""

import contextlib
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy

import numpy as np
import onnx

from lite2onnx.model import Array, DType, Shape, Tensor
from lite2onnx.model.interface import Entry
from lite2onnx.translate.builder.qtype import other_sign
from lite2onnx.translate.provenance import Location, Provenance, StatePair
from lite2onnx_reference.quantization import to_stored

COMPUTED = "/computed"
"""Ends the name of an output that gives a value whose own name is taken: by an input that replaces it, or by state."""


def provenance_of(graph: onnx.ModelProto) -> Provenance | None:
    return Provenance.read({entry.key: entry.value for entry in graph.metadata_props})


def feed_names(graph: onnx.ModelProto) -> list[str]:
    """The inputs that have no default."""
    defaults = {tensor.name for tensor in graph.graph.initializer}
    return [value.name for value in graph.graph.input if value.name not in defaults]


def state_pairs(graph: onnx.ModelProto) -> tuple[StatePair, ...]:
    """The oldest files do not list their state. It is their inputs with a default, and their last typed outputs."""
    origin = provenance_of(graph)
    if origin is None or origin.state:
        return origin.state if origin else ()
    required = feed_names(graph)
    inputs = [value.name for value in graph.graph.input if value.name not in required]
    outputs = [value.name for value in graph.graph.output if value.HasField("type")]
    return tuple(map(StatePair, inputs, outputs[-len(inputs) :]))


def locate(graph: onnx.ModelProto, entry: Entry) -> dict[int, Location]:
    """Where the graph holds the operators' results, by tensor. Empty unless lite2onnx made it from this model."""
    origin = provenance_of(graph)
    if origin is None or origin.source_sha256 != entry.model.sha256:
        return {}
    results = {index for op in entry.graph.ops for index in op.outputs}
    computed = {name for node in graph.graph.node for name in node.output}  # others may have edited the graph
    located = origin.locations.items()
    return {index: location for index, location in located if index in results and location.name in computed}


def casts_to_float16(graph: onnx.ModelProto) -> bool:
    casts = (node for node in graph.graph.node if node.op_type == "Cast")
    return any(a.name == "to" and a.i == onnx.TensorProto.FLOAT16 for node in casts for a in node.attribute)


def digest_of(graph: onnx.ModelProto) -> str:
    """The graph's hash, taken part by part, since a whole graph cannot be serialized beyond 2 GB."""
    digest = hashlib.sha256()
    body = graph.graph
    for part in (*graph.opset_import, *graph.metadata_props, *body.input, *body.output, *body.node, *body.initializer):
        digest.update(part.SerializeToString())
    return digest.hexdigest()


def shape_of(value: onnx.ValueInfoProto) -> Shape:
    return tuple(dim.dim_value if dim.HasField("dim_value") else None for dim in value.type.tensor_type.shape.dim)


def dtype_of(value: onnx.ValueInfoProto) -> DType:
    return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))


def with_outputs(graph: onnx.ModelProto, names: Iterable[str]) -> onnx.ModelProto:
    """A copy in which these values are outputs too."""
    copy = deepcopy(graph)
    listed = {output.name for output in graph.graph.output}
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(set(names) - listed))
    return copy


@contextlib.contextmanager
def instrumented(
    graph: onnx.ModelProto, output_count: int, names: Iterable[str], fed: Mapping[str, onnx.ValueInfoProto]
) -> Iterator[onnx.ModelProto]:
    """For the time being, `graph` also returns what it computes for `names`, and reads those in `fed` from inputs.

    It is changed in place and then restored, since a copy would hold all the weights again.
    """
    body = graph.graph
    wanted = set(names)
    state = wanted & {value.name for value in body.output[output_count:] if value.HasField("type")}
    outputs = {name + COMPUTED if name in state or name in fed else name for name in wanted}
    outputs -= {value.name for value in body.output}
    producers = [(node, list(node.output)) for node in body.node if not fed.keys().isdisjoint(node.output)]
    lengths = [(parts, len(parts)) for parts in (body.input, body.output, body.node)]
    try:
        for node, results in producers:
            node.output[:] = [name + COMPUTED if name in fed else name for name in results]
        body.input.extend(fed.values())
        body.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(outputs))
        # A session keeps its state outputs to itself.
        body.node.extend(onnx.helper.make_node("Identity", [name], [name + COMPUTED]) for name in sorted(state))
        yield graph
    finally:
        for node, results in producers:
            node.output[:] = results
        for parts, length in lengths:
            del parts[length:]


def input_like(name: str, example: Array, *, any_shape: bool = False) -> onnx.ValueInfoProto:
    element_type = onnx.helper.np_dtype_to_tensor_dtype(example.dtype)
    return onnx.helper.make_tensor_value_info(name, element_type, None if any_shape else example.shape)


def from_graph(value: Array, location: Location, tensor: Tensor, dtype: DType) -> Array:
    """A value of the graph, with the axes and the `dtype` that the reference gives it."""
    if location.unit and value.dtype.kind == "f":
        value = value * np.float32(location.unit)
    if value.dtype == np.uint8 and dtype == np.int8:
        value = other_sign(value)
    elif value.dtype.kind == "f" and dtype.kind == "f":
        value = value.astype(dtype, copy=False)
    elif value.dtype.kind == "f" and tensor.quantization:  # some targets hold quantized tensors as real numbers
        value = _in_model_order(value, location).astype(np.float32, copy=False)
        return to_stored(value, tensor) if tensor.quantization.per_tensor or value.shape == tensor.shape else value
    elif value.dtype == np.int32 and dtype == np.int64:  # and some, indices in 32 bits
        value = value.astype(dtype)
    return _in_model_order(value, location)


def _in_model_order(value: Array, location: Location) -> Array:
    if sorted(location.order) != list(range(value.ndim)):
        return value
    return value.transpose(np.argsort(location.order))
