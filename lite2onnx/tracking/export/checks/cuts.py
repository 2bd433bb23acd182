"""A graph, opened so that what passes between its geometry and its networks can be seen, or replaced."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import onnx

from lite2onnx.backends import devices
from lite2onnx.backends.device import DeviceOptions
from lite2onnx.backends.devices.cpu import DEFAULT_SESSION
from lite2onnx.backends.other_runtimes import RUNTIMES
from lite2onnx.backends.other_runtimes import session as other_runtimes
from lite2onnx.backends.sessions import opener
from lite2onnx.errors import DeviceError
from lite2onnx.model import Array, Shape
from lite2onnx.tracking.export.checks.replay import Exchange
from lite2onnx.tracking.export.draft import NetworkEdges, TrackerGraph
from lite2onnx.translate.builder.graph import live_nodes, value_info
from lite2onnx.verification.sessions import Arrays, Session

OpenSession: TypeAlias = Callable[[onnx.ModelProto], Session]
Run: TypeAlias = tuple[Mapping[str, Exchange], Arrays]
"""What each network was asked and answered, and the graph's outputs."""


def session_opener(where: DeviceOptions) -> tuple[str, OpenSession]:
    """The device's own name, and what opens a graph there as its users will."""
    if where.name in RUNTIMES:
        return where.name, other_runtimes.opener(where.name)
    if where.name == "gpu":
        reasons = []
        for device in devices.gpus():
            try:
                return session_opener(replace(where, name=device.name))
            except DeviceError as error:
                reasons.append(str(error).removeprefix("cannot use "))
        raise DeviceError(f"cannot use gpu: {'; '.join(reasons)}")
    setup = DEFAULT_SESSION if where.name == "cpu" else devices.plain_setup(where)
    return where.name, lambda graph: opener(graph, setup, where.threads)(graph)


class WithoutNetworks:
    """The graph's own nodes of geometry, with inputs where the networks' outputs were."""

    def __init__(self, graph: TrackerGraph, open_session: OpenSession) -> None:
        self._calls = graph.calls
        answers = _answers(graph)
        body = graph.model.graph
        outputs = [*body.output, *_infos(_questions(graph))]
        needed = {value.name for value in outputs}
        nodes = live_nodes([node for node in body.node if node.output[0] not in answers], needed)
        constants = [tensor for tensor in body.initializer if tensor.name in needed]
        cut = onnx.helper.make_graph(nodes, body.name, [*body.input, *_infos(answers)], outputs, constants)
        versions = {"ir_version": graph.model.ir_version, "opset_imports": graph.model.opset_import}
        self._session = open_session(onnx.helper.make_model(cut, **versions))

    def run(self, inputs: Arrays, answer: Callable[[str], Sequence[Array]]) -> Run:
        answers: Arrays = {}
        for network, call in self._calls.items():
            answers.update(zip(call.outputs, answer(network), strict=True))
        outputs = self._session.run(inputs | answers)
        return _exchanges(self._calls, answers | outputs), outputs


class WithNetworks:
    """The graph as it will be written, and beside it a copy that also gives its networks' inputs and outputs."""

    def __init__(self, graph: TrackerGraph, open_session: OpenSession) -> None:
        self._calls = graph.calls
        exposed = deepcopy(graph.model)
        exposed.graph.output.extend(_infos(_questions(graph) | _answers(graph)))
        self._exposed = open_session(exposed)
        self._session = open_session(graph.model)

    def run(self, inputs: Arrays) -> Run:
        return _exchanges(self._calls, self._exposed.run(inputs)), self._session.run(inputs)


def _questions(graph: TrackerGraph) -> dict[str, Shape]:
    """The networks' inputs. One that its network does not read is not computed."""
    computed = {node.output[0] for node in graph.model.graph.node}
    return {name: shape for call in graph.calls.values() for name, shape in call.inputs.items() if name in computed}


def _answers(graph: TrackerGraph) -> dict[str, Shape]:
    return {name: shape for call in graph.calls.values() for name, shape in call.outputs.items()}


def _infos(shapes: Mapping[str, Shape]) -> list[onnx.ValueInfoProto]:
    return [value_info(name, np.dtype(np.float32), shape) for name, shape in shapes.items()]


def _exchanges(calls: Mapping[str, NetworkEdges], arrays: Arrays) -> dict[str, Exchange]:
    return {
        network: Exchange(list(map(arrays.get, call.inputs)), [arrays[name] for name in call.outputs])
        for network, call in calls.items()
    }
