"""Graph capture: one launch for the whole model, on buffers that are bound once."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from typing import Any

import numpy as np
import onnx

from lite2onnx.backends.device import Capture, Setup
from lite2onnx.backends.opening import brief
from lite2onnx.backends.session import Session, feed_names, shape_of
from lite2onnx.errors import DeviceError
from lite2onnx.model import Array

_ONLY_COPY = frozenset({"Identity", "Reshape", "Squeeze", "Unsqueeze"})


class CapturedSession(Session):
    """Replays recorded GPU commands. They hold addresses, so inputs and outputs are bound once."""

    warm_up_runs = 2

    def __init__(self, graph: onnx.ModelProto, setup: Setup, threads: int, capture: Capture) -> None:
        self._buffers: list[Any] = []
        self._binding: Any = None
        # CUDA keeps a captured graph for each thread, and capturing disturbs the others.
        self._owner = ThreadPoolExecutor(1, "lite2onnx") if capture.needs_own_thread else None
        super().__init__(_with_computed_outputs(graph), setup, threads, len(graph.graph.output), 0)
        self._lock = threading.RLock()
        try:
            with self._shared_lock:
                self._bind(graph.graph, capture)
        except Exception as error:
            raise DeviceError(f"its inputs and outputs cannot be bound: {brief(error)}") from error

    def _bind(self, graph: onnx.GraphProto, capture: Capture) -> None:
        self._binding = self._session.io_binding()
        for values, bind in ((graph.input, "bind_ortvalue_input"), (graph.output, "bind_ortvalue_output")):
            for value in values:
                dtype = onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type).type
                self._buffers.append(capture.allocate(self._session, list(shape_of(value)), dtype))
                getattr(self._binding, bind)(value.name, self._buffers[-1])

    def _invoke(self, arrays: Sequence[Array], options: Any) -> list[Array]:
        return self._owner.submit(self._replay, arrays).result() if self._owner else self._replay(arrays)

    def _replay(self, arrays: Sequence[Array]) -> list[Array]:
        for buffer, array in zip(self._buffers, arrays, strict=False):
            buffer.update_inplace(np.require(array, requirements=["C", "A"]))
        self._session.run_with_iobinding(self._binding)
        outputs: list[Array] = self._binding.copy_outputs_to_cpu()
        return outputs

    def close(self) -> None:
        with self._lock, self._shared_lock:
            self._binding, self._buffers = None, []
            super().close()
        if self._owner:
            self._owner.shutdown(wait=False)


def can_capture(graph: onnx.ModelProto) -> bool:
    """Only a fixed list of commands on fixed buffers can be replayed."""
    fixed = all(None not in shape_of(value) for value in (*graph.graph.input, *graph.graph.output))
    branches = any(node.op_type in ("If", "Loop", "Scan") for node in graph.graph.node)
    return fixed and not branches and len(feed_names(graph)) == len(graph.graph.input)


def _with_computed_outputs(graph: onnx.ModelProto) -> onnx.ModelProto:
    """WebGPU records shaders but not copies, so an output that a Reshape writes would never change again.

    Such an output is negated twice, which the optimizer leaves alone.
    """
    copy = deepcopy(graph)
    floats = {value.name for value in graph.graph.output if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT}
    copied = {node.output[0] for node in graph.graph.node if node.op_type in _ONLY_COPY} & floats
    for node in copy.graph.node:
        for names in (node.input, node.output):
            names[:] = [f"{name}/copied" if name in copied else name for name in names]
    for name in sorted(copied):
        steps = (f"{name}/copied", f"{name}/negated"), (f"{name}/negated", name)
        copy.graph.node.extend(onnx.helper.make_node("Neg", [source], [result]) for source, result in steps)
    return copy
