"""A graph that is open in another runtime, used as that runtime's users would use the file."""

import contextlib
import importlib.util
import math
import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx.numpy_helper import to_array

from lite2onnx import targets
from lite2onnx.backends.other_runtimes import RUNTIMES, Runtime
from lite2onnx.backends.other_runtimes.child import Child
from lite2onnx.errors import DeviceError
from lite2onnx.files.saving import is_too_large, save
from lite2onnx.model import Array
from lite2onnx.verification.graphs import dtype_of, feed_names, provenance_of, state_pairs
from lite2onnx.verification.sessions import Arrays


def opener(name: str) -> Callable[[onnx.ModelProto], "OtherSession"]:
    runtime = RUNTIMES[name]
    if importlib.util.find_spec(runtime.library) is None:
        raise DeviceError(f"cannot use {name}: it is not installed; pip install {runtime.package}")
    return partial(OtherSession, runtime)


def with_advice(fault: str, graph: onnx.ModelProto) -> str:
    """`fault`, with what may mend it."""
    if not fault or targets.of(provenance_of(graph)) is targets.PORTABLE:
        return fault
    required = feed_names(graph)
    if any(value.name in fault for value in graph.graph.input if value.name not in required):
        fault += " (it takes a state input that has an initializer for a constant)"
    return f'{fault}; converting with --target portable (target="portable") may mend it'


class OtherSession:
    """These runtimes know no defaults, so the state's are fed to them."""

    def __init__(self, runtime: Runtime, graph: onnx.ModelProto) -> None:
        state = {pair.input for pair in state_pairs(graph)}
        fed = state.union(feed_names(graph))
        graph = _with_typed_outputs(graph)
        self._runtime = runtime
        self._inputs = [value.name for value in graph.graph.input if value.name in fed]
        self._outputs = list(graph.graph.output)
        self._defaults = {tensor.name: to_array(tensor) for tensor in graph.graph.initializer if tensor.name in state}

        with contextlib.ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            self._child = cleanup.enter_context(contextlib.closing(Child(folder / "log")))
            save(graph, folder / "model.onnx")
            request = runtime.name, str(folder / "model.onnx"), self._inputs, [v.name for v in self._outputs]
            self._child.ask(request, f"{runtime.name} cannot load it")
            self._finalize = weakref.finalize(self, cleanup.pop_all().close)

    def run(self, inputs: Arrays, cancel: threading.Event | None = None) -> Arrays:
        inputs = self._defaults | inputs
        request = [np.asarray(inputs[name], order="C") for name in self._inputs]
        returned = self._child.ask(request, f"{self._runtime.name} cannot run it")
        if len(returned) != len(self._outputs):
            raise DeviceError(f"{self._runtime.name} gives {len(returned)} of its {len(self._outputs)} outputs")
        return {value.name: _as_declared(array, value) for value, array in zip(self._outputs, returned, strict=True)}

    def close(self) -> None:
        self._finalize()


def _with_typed_outputs(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Intermediate tensors that verification made outputs have only their names."""
    if all(value.HasField("type") for value in graph.graph.output) or is_too_large(graph):
        return graph
    return onnx.shape_inference.infer_shapes(graph, data_prop=True)


def _as_declared(array: Array | None, value: onnx.ValueInfoProto) -> Array:
    """Undo what loses nothing: OpenCV 4 has only float results, of rank 2 or more, and None for an empty one."""
    array = np.zeros(0, np.float32) if array is None else np.asarray(array)
    declared = value.type.tensor_type
    if declared.elem_type:
        with np.errstate(invalid="ignore"):
            converted = array.astype(dtype_of(value), copy=False)
        if np.array_equal(converted, array):
            array = converted
    if declared.HasField("shape") and all(dim.HasField("dim_value") for dim in declared.shape.dim):
        shape = [dim.dim_value for dim in declared.shape.dim]
        is_empty = array.size == math.prod(shape) == 0
        if is_empty or np.squeeze(array).shape == tuple(size for size in shape if size != 1):
            array = array.reshape(shape)
    return array
