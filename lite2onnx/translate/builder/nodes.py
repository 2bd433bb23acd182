"""Single ONNX nodes, and the types and shapes of their results. A network repeats both, so both are remembered.

onnx is imported where it is used, so that `summarize` can ask the registry what is supported without loading it.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.model import Array, DType, Shape

if TYPE_CHECKING:
    import onnx

OPSET = 17
"""The one that translators write, unless a node is only to be had in a later one."""
LAST_OPSET = 21
SMALL = 64
"""Constants up to this many elements may be shapes or axes."""


class _Input(NamedTuple):
    dtype: DType
    shape: Shape
    data: bytes | None


def make_node(
    op_type: str, inputs: Sequence[str], outputs: Sequence[str], attributes: Mapping[str, Any], domain: str = ""
) -> onnx.NodeProto:
    """It is named after its first output."""
    import onnx

    node = onnx.NodeProto(op_type=op_type, input=inputs, output=outputs, name=outputs[0], domain=domain or None)
    for serialized in _serialized(attributes):
        node.attribute.add().ParseFromString(serialized)
    return node


def infer(
    op_type: str,
    inputs: Sequence[tuple[DType, Shape, Array | None] | None],
    count: int,
    attributes: Mapping[str, Any],
) -> tuple[tuple[DType, Shape | None], ...]:
    """The dtype and shape of each result, by ONNX's own rules, which also reject a malformed node."""
    described = tuple(None if x is None else _input(*x) for x in inputs)
    return _infer(op_type, described, count, _serialized(attributes))


def _input(dtype: DType, shape: Shape, data: Array | None) -> _Input:
    if data is None or data.size > SMALL or dtype.kind == "O":
        return _Input(dtype, shape, None)
    return _Input(dtype, shape, data.tobytes())


def _serialized(attributes: Mapping[str, Any]) -> tuple[bytes, ...]:
    return tuple(_attribute(name, value) for name, value in sorted(attributes.items()) if value is not None)


def _attribute(name: str, value: Any) -> bytes:
    from onnx import helper

    if isinstance(value, int | str):
        return _plain_attribute(name, value)
    if isinstance(value, list | tuple) and all(isinstance(entry, int) for entry in value):
        return _plain_attribute(name, tuple(value))
    return bytes(helper.make_attribute(name, value).SerializeToString())


@functools.lru_cache(maxsize=1024)
def _plain_attribute(name: str, value: int | str | tuple[int, ...]) -> bytes:
    from onnx import helper

    return bytes(helper.make_attribute(name, value).SerializeToString())


@functools.lru_cache(maxsize=4096)
def _infer(
    op_type: str, inputs: tuple[_Input | None, ...], count: int, attributes: tuple[bytes, ...]
) -> tuple[tuple[DType, Shape | None], ...]:
    import onnx

    names = ["" if x is None else f"x{position}" for position, x in enumerate(inputs)]
    present = {name: x for name, x in zip(names, inputs, strict=True) if x is not None}
    node = onnx.NodeProto(op_type=op_type, input=names, output=[f"y{position}" for position in range(count)])
    node.attribute.extend(map(onnx.AttributeProto.FromString, attributes))
    types = {name: onnx.helper.make_tensor_type_proto(element_type(x.dtype), x.shape) for name, x in present.items()}
    data = {
        name: onnx.numpy_helper.from_array(np.frombuffer(x.data, x.dtype).reshape([size or 0 for size in x.shape]))
        for name, x in present.items()
        if x.data is not None
    }
    opset = opset_of(node)
    if not onnx.defs.has(op_type, opset):
        raise UnsupportedError(f"ONNX has no operator called {op_type}")
    schema = onnx.defs.get_schema(op_type, opset)
    if not schema.has_type_and_shape_inference_function:
        raise UnsupportedError(f"ONNX does not say what its {op_type} gives; spell it out in other operators")
    try:
        results = onnx.shape_inference.infer_node_outputs(schema, node, types, data)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
        raise Malformed(f"its operands do not fit ONNX's {op_type}: {' '.join(str(error).split())}") from error
    return tuple(_dtype_and_shape(results[name].tensor_type) for name in node.output)


def opset_of(node: onnx.NodeProto) -> int:
    """The first opset, from ours on, whose operator has the node's attributes and as many inputs."""
    return _opset_of(node.op_type, frozenset(attribute.name for attribute in node.attribute), len(node.input))


@functools.cache
def _opset_of(op_type: str, attributes: frozenset[str], input_count: int) -> int:
    import onnx

    opsets = [opset for opset in range(OPSET, onnx.defs.onnx_opset_version() + 1) if onnx.defs.has(op_type, opset)]
    if not opsets:  # ONNX Runtime has a few operators of its own in ONNX's domain
        return OPSET

    def fits(opset: int) -> bool:
        schema = onnx.defs.get_schema(op_type, opset)
        return not schema.deprecated and attributes <= schema.attributes.keys() and input_count <= schema.max_input

    first = next(filter(fits, opsets), opsets[0])  # if none does, inference will say what is wrong
    if first > LAST_OPSET:
        raise UnsupportedError(f"this {op_type} needs ONNX's opset {first}, and lite2onnx writes up to {LAST_OPSET}")
    return first


def element_type(dtype: DType) -> int:
    from onnx import helper

    return int(helper.np_dtype_to_tensor_dtype(dtype))


def _dtype_and_shape(tensor: onnx.TypeProto.Tensor) -> tuple[DType, Shape | None]:
    from onnx import helper

    dtype = np.dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    if not tensor.HasField("shape"):
        return dtype, None
    return dtype, tuple(dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim)
