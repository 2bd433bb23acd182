"""Where a GPU session's work really goes, and whether that is worth a GPU."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import onnx
from onnx import numpy_helper

from lite2onnx.backends.device import CPU_PROVIDER
from lite2onnx.backends.sessions.joining import VIEWS
from lite2onnx.translate.opsets import all_nodes

_HEAVY = re.compile("Conv|Gemm|MatMul")
_RECURRENT = frozenset({"GRU", "LSTM", "RNN"})
_READ_ONLY_SIZES = frozenset({"Shape", "Size"})

_MOST_LEFT = 0.5
_MOST_LEFT_BY_A_NAMED_GPU = 0.75
_MOST_CROSSINGS = 12
"""Each waits for the GPU, so a dozen cost about what a small model takes on the CPU."""
_MOST_LAUNCHES = 2000
_WEIGHTS_FOR_EACH_LAUNCH = 1000
"""A large model may need more launches. A small one has them from a loop, written out or not, and they do little."""
_UNKNOWN_TRIPS = 100


@dataclass(frozen=True)
class Placement:
    """The default is that of a session that is wholly on its provider."""

    node_count: int = 0
    on_cpu: tuple[str, ...] = ()
    """The operator of each node there. Arithmetic on sizes belongs on the CPU, and is not counted."""
    has_heavy_gpu_node: bool = False
    crossings: int = 0
    """The tensors that are copied from one side to the other in a run, inputs and outputs aside."""
    returns: int = 0
    """The crossings that go back to the GPU, with values made from results that had come from it."""
    parts: int = 1
    """For a provider that compiles, the programs that it cuts the graph into."""
    light_tail: tuple[str, ...] = ()
    """The names of the nodes that follow the GPU's first result on the CPU, unless one of them is heavy."""

    @property
    def refusal(self) -> str:
        """Why calling this a GPU session would be untrue, if it would."""
        if any(map(_HEAVY.search, self.on_cpu)) or self._leaves_to_cpu(_MOST_LEFT_BY_A_NAMED_GPU):
            return f"it would leave the work to the CPU: {self._share} ({self._operators})"
        return ""

    @property
    def objection(self) -> str:
        """Why the CPU alone is the better choice, if it is."""
        if self._leaves_to_cpu(_MOST_LEFT):
            return f"it would leave the work to the CPU: {self._share} ({self._operators})"
        if _RECURRENT.intersection(self.on_cpu):
            return f"it would leave the recurrent layers to the CPU ({self._operators})"
        if self.crossings > _MOST_CROSSINGS:
            return f"each run would cross between CPU and GPU {self.crossings} times, for {self._operators}"
        if 2 * (self.parts - 1) > _MOST_CROSSINGS:
            return f"it would cut the model into {self.parts} parts, and each returns to the CPU"
        return ""

    def _leaves_to_cpu(self, share: float) -> bool:
        """Nodes are counted only in a model that has nothing heavier."""
        return bool(self.on_cpu) and not self.has_heavy_gpu_node and len(self.on_cpu) >= share * self.node_count

    @property
    def _share(self) -> str:
        return f"{len(self.on_cpu)} of {self.node_count} nodes on the CPU"

    @property
    def _operators(self) -> str:
        return ", ".join(sorted(set(self.on_cpu)))

    def __str__(self) -> str:
        facts = []
        if self.on_cpu:
            facts.append(self._share)
        if self.returns:
            facts.append(f"{self.crossings} crossings")
        if self.parts > 1:
            facts.append(f"{self.parts} parts")
        return ", ".join(facts)


def objection_to_launches(graph: onnx.GraphProto) -> str:
    """Why any GPU would lose to the CPU, if the graph alone shows that."""
    launches = _launches(graph, {})
    weight_count = sum(math.prod(tensor.dims) for tensor in graph.initializer)
    if launches > max(_MOST_LAUNCHES, weight_count // _WEIGHTS_FOR_EACH_LAUNCH):
        return f"each run would take about {launches:,} small launches"
    return ""


def survey(graph: onnx.GraphProto, session: Any, *, compiles: bool) -> Placement:
    """Reads the assignment that the session recorded."""
    parts = session.get_provider_graph_assignment_info()
    is_on_cpu = {node.name: part.ep_name == CPU_PROVIDER for part in parts for node in part.get_nodes()}
    is_on_cpu.pop("", None)  # another tool may leave nodes without names
    flow = _Flow(graph, is_on_cpu)
    # The optimizer adds nodes and renames others, which only the session knows.
    own_names = {node.name for node in all_nodes(graph) if node.name}
    cpu_nodes = [node for part in parts if part.ep_name == CPU_PROVIDER for node in part.get_nodes()]
    added = [node.op_type for node in cpu_nodes if node.name not in own_names]
    on_cpu = (*flow.on_cpu, *added)
    tail_is_light = not any(_HEAVY.search(node.op_type) for node in flow.tail)
    return Placement(
        node_count=len(flow.on_gpu) + len(on_cpu),
        on_cpu=on_cpu,
        has_heavy_gpu_node=any(map(_HEAVY.search, flow.on_gpu)),
        crossings=len(flow.crossing),
        returns=len(flow.returning),
        parts=sum(part.ep_name != CPU_PROVIDER for part in parts) if compiles else 1,
        light_tail=tuple(node.name for node in flow.tail) if tail_is_light else (),
    )


class _Flow:
    """Follows the tensors that depend on the inputs' values through the graph."""

    def __init__(self, graph: onnx.GraphProto, is_on_cpu: Mapping[str, bool]) -> None:
        self.on_cpu: list[str] = []
        self.on_gpu: list[str] = []
        self.crossing: set[str] = set()
        self.returning: set[str] = set()
        self.tail: list[onnx.NodeProto] = []
        self._in_tail: set[str] = set()
        self._is_on_cpu = is_on_cpu
        self._live = {value.name for value in graph.input}
        self._made_on_cpu: dict[str, bool] = {}
        self._after_gpu: set[str] = set()
        self._visit(graph)

    def _visit(self, graph: onnx.GraphProto) -> None:
        for node in graph.node:
            bodies = _bodies(node)
            for body in bodies:
                self._live.update(value.name for value in body.input)
                self._visit(body)
            operands = [name for name in node.input if name in self._live]
            if bodies or (operands and node.op_type not in _READ_ONLY_SIZES):
                self._place(node, operands)

    def _place(self, node: onnx.NodeProto, operands: list[str]) -> None:
        on_cpu = self._is_on_cpu.get(node.name)
        if on_cpu is None:
            # It was optimized away, or its layout was changed on the GPU, which hides it from 1.24's record.
            follows_cpu = all(self._made_on_cpu.get(name) for name in operands)
            on_cpu = follows_cpu and not _HEAVY.search(node.op_type)
        elif on_cpu:
            self.on_cpu.append(node.op_type)
        if not on_cpu:
            self.on_gpu.append(node.op_type)

        copied = {name for name in operands if self._made_on_cpu.get(name, on_cpu) != on_cpu}
        self.crossing |= copied
        if not on_cpu:
            self.returning |= copied & self._after_gpu
        if (on_cpu and copied) or self._in_tail.intersection(operands):
            self.tail.append(node)
            self._in_tail.update(node.output)
        if not on_cpu or self._after_gpu.intersection(operands):
            self._after_gpu.update(node.output)
        self._live.update(node.output)
        self._made_on_cpu.update(dict.fromkeys(node.output, on_cpu))


def _bodies(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.type == onnx.AttributeProto.GRAPH]


def _launches(graph: onnx.GraphProto, outer: Mapping[str, onnx.TensorProto]) -> int:
    constants = {**outer, **{tensor.name: tensor for tensor in graph.initializer}}
    launches = sum(node.op_type not in VIEWS for node in graph.node)
    for node in graph.node:
        for body in _bodies(node):
            launches += _trips(node, constants) * _launches(body, constants)
    return launches


def _trips(node: onnx.NodeProto, constants: Mapping[str, onnx.TensorProto]) -> int:
    if node.op_type != "Loop":
        return 1
    if node.input[0] in constants:
        return int(numpy_helper.to_array(constants[node.input[0]]).item())
    return _UNKNOWN_TRIPS
