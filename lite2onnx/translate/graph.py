"""The ONNX graph under construction: nodes, names, initializers and nested scopes.

onnx is imported where it is used, so that `summarize` can ask the registry what is supported without loading it.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.model import Array, DType, Shape
from lite2onnx.translate.cache import Cache

if TYPE_CHECKING:
    import onnx

OPSET = 17
IR_VERSION = 8
_SMALL = 64
"""Constants up to this many elements may be shapes or axes."""


class Graph:
    def __init__(self, reserved: Iterable[str]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: dict[str, Array] = {}
        self.cache = Cache()
        self._prefix = "model"
        self._reserved = frozenset(reserved)
        self._numbers = itertools.count()
        self._constants: dict[Hashable, str] = {}

    def fresh(self, hint: str) -> str:
        names = (f"{self._prefix}/{hint}_{number}" for number in self._numbers)
        return next(name for name in names if name not in self._reserved)

    def initializer(self, data: Array) -> str:
        """The name of a constant. Shared weights, and equal small constants, are stored once."""
        content = data.tobytes() if data.size <= _SMALL else (data.__array_interface__["data"], data.strides)
        key = data.dtype, data.shape, content
        if key not in self._constants:
            self._constants[key] = name = self.fresh("const")
            self.initializers[name] = data
        return self._constants[key]

    def add(self, op_type: str, inputs: Sequence[str], count: int, attributes: dict[str, Any]) -> list[str]:
        from onnx import helper

        inputs = list(inputs)
        while inputs and not inputs[-1]:
            inputs.pop()  # ONNX Runtime's optimizers take an empty name for a bias that is not constant
        outputs = [self.fresh(op_type) for _ in range(count)]
        self.nodes.append(helper.make_node(op_type, inputs, outputs, outputs[0], **attributes))
        return outputs

    @contextlib.contextmanager
    def scope(self) -> Iterator[list[onnx.NodeProto]]:
        """Collect the nodes of a branch or a loop body."""
        outer = self.nodes, self.cache
        self.nodes = []
        self.cache = self.cache.nested()
        try:
            yield self.nodes
        finally:
            self.nodes, self.cache = outer

    @contextlib.contextmanager
    def naming(self, prefix: str) -> Iterator[None]:
        """What is added meanwhile has a name that starts with `prefix`."""
        outer = self._prefix
        self._prefix = prefix
        try:
            yield
        finally:
            self._prefix = outer


def element_type(dtype: DType) -> int:
    from onnx import helper

    return int(helper.np_dtype_to_tensor_dtype(dtype))


def value_info(name: str, dtype: DType, shape: Sequence[int | str | None]) -> onnx.ValueInfoProto:
    from onnx import helper

    return helper.make_tensor_value_info(name, element_type(dtype), shape)


def infer(
    op_type: str, inputs: Sequence[tuple[DType, Shape, Array | None] | None], count: int, attributes: dict[str, Any]
) -> list[tuple[DType, Shape | None]]:
    """The dtype and shape of each result, by ONNX's own rules, which also reject a malformed node."""
    import onnx

    known = {f"x{i}": described for i, described in enumerate(inputs) if described}
    names = [f"x{i}" if described else "" for i, described in enumerate(inputs)]
    node = onnx.helper.make_node(op_type, names, [f"y{i}" for i in range(count)], **attributes)
    types = {name: _type_proto(dtype, shape) for name, (dtype, shape, _) in known.items()}
    data = {
        name: onnx.numpy_helper.from_array(array)
        for name, (_, _, array) in known.items()
        if array is not None and array.size <= _SMALL
    }
    try:
        results = onnx.shape_inference.infer_node_outputs(_schema(op_type), node, types, data)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, onnx.defs.SchemaError) as error:
        raise Malformed(f"its operands do not fit ONNX's {op_type}: {' '.join(str(error).split())}") from error
    return [_dtype_and_shape(results[name].tensor_type) for name in node.output]


def live_nodes(nodes: Sequence[onnx.NodeProto], needed: set[str]) -> list[onnx.NodeProto]:
    """The nodes that `needed` depends on. All that they read is added to `needed`."""
    live = []
    for node in reversed(nodes):
        if not needed.isdisjoint(node.output):
            needed.update(_reads(node))
            live.append(node)
    return live[::-1]


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _reads(inner)


@functools.cache
def _schema(op_type: str) -> onnx.defs.OpSchema:
    import onnx

    return onnx.defs.get_schema(op_type, OPSET)


@functools.lru_cache(maxsize=4096)
def _type_proto(dtype: DType, shape: Shape) -> onnx.TypeProto:
    from onnx import helper

    return helper.make_tensor_type_proto(element_type(dtype), shape)


def _dtype_and_shape(tensor: onnx.TypeProto.Tensor) -> tuple[DType, Shape | None]:
    from onnx import helper

    shape = tuple(dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim)
    return np.dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type)), shape if tensor.HasField("shape") else None
