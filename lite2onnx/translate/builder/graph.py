"""The ONNX graph under construction: nodes, names, initializers and nested scopes.

onnx is imported where it is used, so that `summarize` can ask the registry what is supported without loading it.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from lite2onnx.model import Array, DType
from lite2onnx.translate.builder.memo import Memo
from lite2onnx.translate.builder.nodes import SMALL, element_type, make_node

if TYPE_CHECKING:
    import onnx


class Graph:
    def __init__(self, reserved: Iterable[str]) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: dict[str, Array] = {}
        self.memo = Memo()
        self._prefix = "model"
        self._reserved = frozenset(reserved)
        self._numbers = itertools.count()
        self._constants: dict[Hashable, str] = {}

    def fresh(self, hint: str) -> str:
        names = (f"{self._prefix}/{hint}_{number}" for number in self._numbers)
        return next(name for name in names if name not in self._reserved)

    def initializer(self, data: Array) -> str:
        """The name of a constant. Shared weights, and equal small constants, are stored once."""
        content = data.tobytes() if data.size <= SMALL else (data.__array_interface__["data"], data.strides)
        key = data.dtype, data.shape, tuple(data.flat) if data.dtype.kind == "O" else content
        if key not in self._constants:
            self._constants[key] = name = self.fresh("const")
            self.initializers[name] = data
        return self._constants[key]

    def add(
        self, op_type: str, inputs: Sequence[str], count: int, attributes: dict[str, Any], domain: str = ""
    ) -> list[str]:
        inputs = list(inputs)
        while inputs and not inputs[-1]:
            inputs.pop()  # ONNX Runtime's optimizers take an empty name for a bias that is not constant
        outputs = [self.fresh(op_type) for _ in range(count)]
        self.nodes.append(make_node(op_type, inputs, outputs, attributes, domain))
        return outputs

    @contextlib.contextmanager
    def scope(self) -> Iterator[list[onnx.NodeProto]]:
        """Collect the nodes of a branch or a loop body."""
        outer = self.nodes, self.memo
        self.nodes = []
        self.memo = self.memo.nested()
        try:
            yield self.nodes
        finally:
            self.nodes, self.memo = outer

    @contextlib.contextmanager
    def naming(self, prefix: str) -> Iterator[None]:
        """What is added meanwhile has a name that starts with `prefix`."""
        outer = self._prefix
        self._prefix = prefix
        try:
            yield
        finally:
            self._prefix = outer


def value_info(name: str, dtype: DType, shape: Sequence[int | str | None]) -> onnx.ValueInfoProto:
    from onnx import helper

    return helper.make_tensor_value_info(name, element_type(dtype), shape)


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
