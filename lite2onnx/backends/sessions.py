"""Opening a graph as the kind of session that its setup asks for."""

from collections.abc import Callable

import onnx

from lite2onnx.backends.capture import CapturedSession
from lite2onnx.backends.device import Setup
from lite2onnx.backends.session import Session, feed_names


def opener(
    graph: onnx.ModelProto, setup: Setup, threads: int, output_count: int, has_state: bool
) -> Callable[[onnx.ModelProto], Session]:
    """Opens `graph`, and copies of it that have further inputs or outputs, which are never captured."""
    state_count = 0
    if has_state:
        state_count = len(graph.graph.input) - len(feed_names(graph))

    def open_graph(which: onnx.ModelProto) -> Session:
        if setup.capture and which is graph:
            return CapturedSession(graph, setup, threads, setup.capture)
        return Session(which, setup.uncaptured, threads, output_count, state_count)

    return open_graph
