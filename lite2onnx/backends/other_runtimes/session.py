"""A graph that is open in another runtime, used as that runtime's users would use the file."""

import contextlib
import importlib.util
import math
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx

from lite2onnx import targets
from lite2onnx.backends.other_runtimes import RUNTIMES, Runtime
from lite2onnx.backends.other_runtimes.child import Child
from lite2onnx.errors import DeviceError
from lite2onnx.files.saving import is_too_large, save
from lite2onnx.model import Array
from lite2onnx.verification.graphs import provenance_of
from lite2onnx.verification.sessions import Opener


def opener(name: str, graph: onnx.ModelProto, output_count: int, has_state: bool) -> Opener:
    """Opens `graph` in the runtime `name`, and copies of it that have further inputs or outputs."""
    runtime = RUNTIMES[name]
    if importlib.util.find_spec(runtime.library) is None:
        raise DeviceError(f"cannot use {name}: it is not installed; pip install {runtime.package}")
    state = {}
    if has_state and (updates := graph.graph.output[output_count:]):
        variables = graph.graph.input[-len(updates) :]
        state = {before.name: after.name for before, after in zip(variables, updates, strict=False)}
    return lambda which: OtherSession(runtime, which, state)


def with_advice(fault: str, graph: onnx.ModelProto) -> str:
    """`fault`, with what may mend it."""
    if not fault or targets.of(provenance_of(graph)) is targets.PORTABLE:
        return fault
    defaults = {tensor.name for tensor in graph.graph.initializer}
    if any(value.name in fault for value in graph.graph.input if value.name in defaults):
        fault += " (it takes a state input that has an initializer for a constant)"
    return f'{fault}; converting with --target portable (target="portable") may mend it'


class OtherSession:
    """`state` has, for each input that is state, the output that is fed to it in the next run."""

    warm_up_runs = 0

    def __init__(self, runtime: Runtime, graph: onnx.ModelProto, state: Mapping[str, str]) -> None:
        graph = _with_typed_outputs(graph)
        defaults = {tensor.name: tensor for tensor in graph.graph.initializer}
        self._runtime = runtime
        self._outputs = list(graph.graph.output)
        self._next = dict(state)
        self._first = {v.name: _first_value(v, defaults.get(v.name)) for v in graph.graph.input if v.name in state}
        self._state = self._first
        self._inputs = [v.name for v in graph.graph.input if v.name in state or v.name not in defaults]
        self.result_names = [value.name for value in self._outputs if value.name not in state.values()]

        with contextlib.ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            self._child = cleanup.enter_context(contextlib.closing(Child(folder / "log")))
            save(graph, folder / "model.onnx")
            request = runtime.name, str(folder / "model.onnx"), self._inputs, [v.name for v in self._outputs]
            self._child.ask(request, f"{runtime.name} cannot load it")
            self._finalize = weakref.finalize(self, cleanup.pop_all().close)

    def run(self, arrays: Sequence[Array], /) -> list[Array]:
        own = [name for name in self._inputs if name not in self._state]
        feeds = dict(zip(own, arrays, strict=True)) | self._state
        request = [np.asarray(feeds[name], order="C") for name in self._inputs]
        returned = self._child.ask(request, f"{self._runtime.name} cannot run it")
        if len(returned) != len(self._outputs):
            raise DeviceError(f"{self._runtime.name} gives {len(returned)} of its {len(self._outputs)} outputs")
        results = {value.name: _as_declared(array, value) for value, array in zip(self._outputs, returned, strict=True)}
        self._state = {name: results[output] for name, output in self._next.items()}
        return [results[name] for name in self.result_names]

    def reset(self) -> None:
        self._state = self._first

    def close(self) -> None:
        self._finalize()


def _with_typed_outputs(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Intermediate tensors that verification made outputs have only their names."""
    if all(value.HasField("type") for value in graph.graph.output) or is_too_large(graph):
        return graph
    return onnx.shape_inference.infer_shapes(graph, data_prop=True)


def _dtype(value: onnx.ValueInfoProto) -> np.dtype[np.generic]:
    return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type))


def _first_value(value: onnx.ValueInfoProto, default: onnx.TensorProto | None) -> Array:
    if default is not None:
        return onnx.numpy_helper.to_array(default)
    return np.zeros([dim.dim_value for dim in value.type.tensor_type.shape.dim], _dtype(value))


def _as_declared(array: Array | None, value: onnx.ValueInfoProto) -> Array:
    """Undo what loses nothing: OpenCV 4 has only float results, of rank 2 or more, and None for an empty one."""
    array = np.zeros(0, np.float32) if array is None else np.asarray(array)
    declared = value.type.tensor_type
    if declared.elem_type:
        with np.errstate(invalid="ignore"):
            converted = array.astype(_dtype(value), copy=False)
        if np.array_equal(converted, array):
            array = converted
    if declared.HasField("shape") and all(dim.HasField("dim_value") for dim in declared.shape.dim):
        shape = [dim.dim_value for dim in declared.shape.dim]
        is_empty = array.size == math.prod(shape) == 0
        if is_empty or _without_ones(array.shape) == _without_ones(shape):
            array = array.reshape(shape)
    return array


def _without_ones(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size != 1]
