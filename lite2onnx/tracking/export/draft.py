"""One graph while it is being written: its inputs, the networks that it calls, and its outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import DTypeLike

from lite2onnx.conversion import rewritten
from lite2onnx.errors import InputError, UnsupportedError, about
from lite2onnx.model import Shape
from lite2onnx.options import Options
from lite2onnx.program import Program, load
from lite2onnx.tracking.export.stages.arrays import SLOTS, as_written, joined, part
from lite2onnx.tracking.vision.networks import Networks, fixed_batch
from lite2onnx.translate import opsets
from lite2onnx.translate.assembly import assemble
from lite2onnx.translate.builder import Builder, Value, arrays, scopes
from lite2onnx.translate.builder.graph import Graph
from lite2onnx.translate.builder.layout import inverse
from lite2onnx.translate.driver import Driver
from lite2onnx.translate.export import edge_order, edge_outputs
from lite2onnx.translate.target import Target
from lite2onnx.version import __version__


class NetworkEdges(NamedTuple):
    """Where a graph meets one of its networks. Each tensor has a row for each slot."""

    inputs: dict[str, Shape]
    outputs: dict[str, Shape]


@dataclass(frozen=True)
class TrackerGraph:
    model: onnx.ModelProto
    calls: Mapping[str, NetworkEdges]
    """By the network's name."""


class Draft:
    def __init__(self, networks: Networks, target: Target) -> None:
        self.g = Builder(Graph(()), target, networks.limits)
        self.is_straight = "If" in target.lacks
        """Whether the graph must be a fixed list of nodes that a GPU has. If not, it is for ONNX Runtime's CPU."""
        self._networks = networks
        self._inputs: list[Value] = []
        self._calls: dict[str, NetworkEdges] = {}

    def input(self, name: str, dtype: DTypeLike, shape: Shape) -> Value:
        self._inputs.append(self.g.placeholder(name, np.dtype(dtype), shape))
        return self._inputs[-1]

    def side_of(self, network: str) -> int:
        """The size of the square image that a network takes."""
        return self._networks.opened[network].runner.inputs[0].shape[-1] or 0

    def call(self, network: str, *arguments: Value, is_needed: Value | None = None) -> list[Value]:
        """A network's results for every slot, as the tracker's runner lays them out.

        Those of a slot that is not needed mean nothing, and a CPU does not compute them.
        """
        runner = self._networks.opened[network].runner
        slots = arguments[0].fixed(SLOTS)
        with about(network, but=(InputError,)), self.g.graph.naming(network):
            inputs = [
                _marked(self.g.reshape(x, [slots, *(size or 1 for size in info.shape[1:])]))
                for x, info in zip(arguments, runner.inputs, strict=True)
            ]
            if self.is_straight or is_needed is None or slots == 1:
                results = self._all_at_once(network, inputs)
            else:
                results = self._one_by_one(network, inputs, is_needed)
            outputs = [_marked(self.g.reshape(y, [slots, 1, -1])) for y in results]
        self._calls[network] = NetworkEdges(*({x.name: x.shape for x in values} for values in (inputs, outputs)))
        return outputs

    def finished(self, name: str, outputs: Mapping[str, Value]) -> TrackerGraph:
        model = onnx.ModelProto(producer_name="lite2onnx", producer_version=__version__)
        assemble(model.graph, self.g, self._inputs, [], outputs, shares_batch=False)
        model.graph.name = name
        for dim, label in zip(model.graph.input[0].type.tensor_type.shape.dim, ("height", "width"), strict=False):
            if dim.dim_param:
                dim.dim_param = label
        _sink_weights(model.graph)
        opsets.stamp(model, self.g.target.opset, may_rise=True)
        return TrackerGraph(model, self._calls)

    def _all_at_once(self, network: str, inputs: Sequence[Value]) -> list[Value]:
        slots = inputs[0].fixed(SLOTS)
        try:
            return self._inlined(self._program(network, slots), inputs)
        except UnsupportedError:  # it takes no batch
            program = self._program(network, 1)
        results = [self._inlined(program, [part(x, SLOTS, slot) for x in inputs]) for slot in range(slots)]
        return [joined(SLOTS, *(self.g.reshape(y, [1, -1]) for y in each)) for each in zip(*results, strict=True)]

    def _one_by_one(self, network: str, inputs: Sequence[Value], is_needed: Value) -> list[Value]:
        """A batch would overflow the CPU's cache, and could not leave a slot out."""
        g = self.g
        program = self._program(network, 1)
        conditions = g.reshape(is_needed > 0, [-1])
        results: list[Value] = []

        def computed(slot: Value) -> list[Value]:
            sample = [g.unsqueeze(arrays.pick(g, x, slot), [0]) for x in inputs]
            results[:] = [g.reshape(y, [-1]) for y in self._inlined(program, sample)]
            return results

        def left_out() -> list[Value]:
            return [arrays.filled(g, y.dims(), g.const(0, y.dtype)) for y in results]

        def body(slot: Value, _: list[Value]) -> tuple[None, list[Value], list[Value]]:
            return None, [], scopes.branch(g, arrays.pick(g, conditions, slot), lambda: computed(slot), left_out)

        return scopes.loop(g, body, [], trips=inputs[0].fixed(SLOTS))[1]

    def _program(self, network: str, batch: int) -> Program:
        networks = self._networks
        keywords = networks.opened[network].keywords | fixed_batch(networks.entry(network).inputs, batch)
        options = Options.checked(keywords | {"dequantize": networks.options.get("dequantize")})
        return rewritten(load(networks.model(network), options, networks.limits), self.g.target)

    def _inlined(self, program: Program, inputs: Sequence[Value]) -> list[Value]:
        g = Builder(self.g.graph, self.g.target, program.limits, rounding=not program.options.dequantize)
        layout = program.options.layout
        arguments = [replace(x, g=g).transposed(inverse(edge_order(layout, x.rank))) for x in inputs]
        driver = Driver(g, program.entry)
        bindings = driver.run(program.entry.index, arguments)
        if driver.variables.inputs:
            raise UnsupportedError("a network that keeps state of its own cannot be exported in a tracker")
        return [replace(y, g=self.g) for y in edge_outputs(g, bindings, layout)]


def _marked(x: Value) -> Value:
    """`x` under a name of its own, at which verification can cut the graph."""
    return as_written("Identity", x, x.dtype, x.shape)


def _sink_weights(graph: onnx.GraphProto) -> None:
    """Move each constant that only one branch or body reads into it. ONNX Runtime repacks weights only there."""
    bodies = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    reads = [{name for node in opsets.all_nodes(body) for name in node.input} for body in bodies]
    read_here = {name for node in graph.node for name in node.input}
    for position, tensor in reversed(list(enumerate(graph.initializer))):
        readers = [body for body, names in zip(bodies, reads, strict=True) if tensor.name in names]
        if len(readers) == 1 and tensor.name not in read_here:
            readers[0].initializer.append(graph.initializer.pop(position))
    for body in bodies:
        _sink_weights(body)
