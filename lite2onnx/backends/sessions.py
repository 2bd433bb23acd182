"""Opening a graph as the kind of session that its setup asks for."""

from collections.abc import Callable
from dataclasses import replace

import onnx

from lite2onnx.backends.capture import CapturedSession
from lite2onnx.backends.device import Setup
from lite2onnx.backends.session import Session, feed_names
from lite2onnx.backends.streaming import StreamingSession, can_stream


def opener(
    graph: onnx.ModelProto, setup: Setup, threads: int, output_count: int, has_state: bool
) -> Callable[[onnx.ModelProto], Session]:
    """Opens `graph`, and the same with further inputs or outputs, which is never captured."""
    state_count = 0
    if has_state:
        state_count = len(graph.graph.input) - len(feed_names(graph))

    edge_counts = len(graph.graph.input), len(graph.graph.output)

    def open_graph(which: onnx.ModelProto) -> Session:
        is_unchanged = (len(which.graph.input), len(which.graph.output)) == edge_counts
        if setup.capture and is_unchanged:
            return CapturedSession(which, setup, threads, setup.capture)
        way = replace(setup.uncaptured, keeps_memory=is_unchanged)
        has_no_extra_edges = is_unchanged and len(which.graph.output) == output_count + state_count
        if setup.binds_state and has_no_extra_edges and can_stream(which, state_count):
            return StreamingSession(which, way, threads, output_count, state_count)
        return Session(which, way, threads, output_count, state_count)

    return open_graph
