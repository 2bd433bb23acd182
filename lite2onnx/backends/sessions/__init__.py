"""Opening a graph as the kind of session that its setup asks for."""

from collections.abc import Callable
from dataclasses import replace

import onnx

from lite2onnx.backends.device import Setup
from lite2onnx.backends.sessions.capture import CapturedSession
from lite2onnx.backends.sessions.session import OrtSession
from lite2onnx.backends.sessions.streaming import StreamingSession, can_stream


def opener(graph: onnx.ModelProto, setup: Setup, threads: int) -> Callable[[onnx.ModelProto], OrtSession]:
    """Opens `graph`, or the same with further inputs or outputs, which is never captured or bound."""
    edge_counts = len(graph.graph.input), len(graph.graph.output)

    def open_graph(opened: onnx.ModelProto) -> OrtSession:
        if (len(opened.graph.input), len(opened.graph.output)) != edge_counts:
            return OrtSession(opened, replace(setup, capture=None, keeps_memory=False), threads)
        if setup.capture:
            return CapturedSession(opened, setup, threads, setup.capture)
        if setup.binds_state and can_stream(opened):
            return StreamingSession(opened, setup, threads)
        return OrtSession(opened, setup, threads)

    return open_graph
