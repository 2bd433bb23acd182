"""`Interpreter`: LiteRT's and TensorFlow's class of that name, on a verified device."""

import os
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from lite2onnx.backends.device import DeviceOptions
from lite2onnx.limits import DEFAULT_LIMITS
from lite2onnx.model import Array, Model, Signature, Subgraph
from lite2onnx.options import Options
from lite2onnx.runtime import selection
from lite2onnx.runtime.interpreter.details import Details
from lite2onnx.runtime.interpreter.errors import raising
from lite2onnx.runtime.interpreter.subgraph import RunnableTensors, Tensors
from lite2onnx.runtime.loaded import LoadedModel
from lite2onnx.runtime.runner import Runner, RunnerOptions
from lite2onnx.verification.probes import as_samples


class Interpreter:
    """Stands in for `ai_edge_litert.interpreter.Interpreter` and `tf.lite.Interpreter`, and takes `Runner`'s keywords.

    `allocate_tensors` converts the model, and adopts a device that agrees with the reference.
    The keywords that choose among LiteRT's kernels, or tune its delegates, change no result and have no effect.
    """

    __module__ = "lite2onnx"

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: object = None,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        **keywords: Unpack[RunnerOptions],
    ) -> None:
        source = model_path or model_content
        if not source or (model_path and model_content):
            raise ValueError("give either model_path or model_content")
        if experimental_delegates:
            raise ValueError("lite2onnx runs no experimental_delegates; choose the hardware with device=")
        if experimental_compress_quantization_zero_points:
            raise ValueError("lite2onnx does not have experimental_compress_quantization_zero_points")
        if experimental_preserve_all_tensors and keywords.get("outputs"):
            raise ValueError("experimental_preserve_all_tensors keeps every tensor, so it does not go with outputs=")

        with raising(ValueError):
            self._keywords = _device_keywords(keywords, num_threads)
            self._options = Options.checked({k: v for k, v in keywords.items() if k not in _RUNNER_KEYWORDS})
            self._loaded = LoadedModel[Runner](source, keywords.get("limits", DEFAULT_LIMITS))
            self._model = self._loaded.model
            if experimental_preserve_all_tensors:
                self._loaded.model = _giving_every_tensor(self._model)
            samples = as_samples(keywords.get("samples", ()))
            self._main = RunnableTensors(self._loaded, self._options, samples, self._keywords)
        self._subgraphs: dict[int, RunnableTensors] = {self._main.subgraph: self._main}
        self._outputs = self._main.outputs[: len(self._model.subgraphs[self._main.subgraph].outputs)]
        self._views: weakref.WeakSet[_View] = weakref.WeakSet()

    @property
    def device(self) -> str | None:
        """The device that was adopted, or None before `allocate_tensors`."""
        return self._main.runner.device if self._main.runner else None

    def allocate_tensors(self) -> None:
        self._check_no_views()
        self._main.allocate()

    def get_input_details(self) -> list[Details]:
        return list(map(self._main.details, self._main.inputs))

    def get_output_details(self) -> list[Details]:
        return list(map(self._main.details, self._outputs))

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        tensors = self._tensors(subgraph_index)
        return list(map(tensors.details, range(len(tensors.tensors))))

    def num_subgraphs(self) -> int:
        return len(self._model.subgraphs)

    def resize_tensor_input(self, input_index: int, tensor_size: ArrayLike, strict: bool = False) -> None:
        """The next `allocate_tensors` verifies the resized model."""
        self._check_no_views()
        shape = np.array(tensor_size, np.int32)
        if shape.ndim != 1:
            raise ValueError(f"a shape is a list of sizes, not an array of rank {shape.ndim}")
        self._main.resize(input_index, tuple(shape.tolist()), strict=strict)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copy `value` into an input."""
        self._main.set(tensor_index, value)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy of a tensor's value."""
        return self._tensors(subgraph_index).get(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives a view of the tensor. As in LiteRT, no view may be held while the model runs."""

        def view() -> Array:
            self._views.add(owner := _View(self._main.get(tensor_index)))
            return np.asarray(owner)

        return view

    def invoke(self) -> None:
        self._check_no_views()
        self._main.invoke()

    def reset_all_variables(self) -> None:
        """Clear the state of recurrent layers. As in LiteRT, resource variables keep their values."""
        self._main.reset_variables()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            signature.key: {"inputs": sorted(dict(signature.inputs)), "outputs": sorted(dict(signature.outputs))}
            for signature in sorted(self._model.signatures, key=lambda signature: signature.key)
        }

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        signatures = {signature.key: signature for signature in self._model.signatures}
        keys = ", ".join(map(repr, signatures)) or "none"
        if signature_key is None:
            if len(signatures) != 1:
                raise ValueError(f"signature_key may be left out only if there is one signature; the model has {keys}")
            (signature_key,) = signatures
        if signature_key not in signatures:
            raise ValueError(f"the model has no signature {signature_key!r}; it has {keys}")
        signature = signatures[signature_key]
        if signature.subgraph not in self._subgraphs:
            options = replace(self._options, signature=signature_key, shapes=None, outputs=None)
            with raising(ValueError):
                self._subgraphs[signature.subgraph] = RunnableTensors(self._loaded, options, (), self._keywords)
        return SignatureRunner(self._subgraphs[signature.subgraph], signature)

    def _tensors(self, subgraph_index: int) -> Tensors:
        """With `signature=`, that signature's subgraph takes the place of the first."""
        if subgraph_index == 0:
            return self._main
        if not 0 <= subgraph_index < self.num_subgraphs():
            raise ValueError(f"there is no subgraph {subgraph_index}; the model has {self.num_subgraphs()}")
        return self._subgraphs.get(subgraph_index) or Tensors(self._loaded, subgraph_index)

    def _check_no_views(self) -> None:
        if self._views:
            raise RuntimeError("an array from tensor() is still held, and would go stale; keep only the function")


class SignatureRunner:
    """Runs a signature on arrays by name, and resizes its inputs to fit them."""

    def __init__(self, tensors: RunnableTensors, signature: Signature) -> None:
        self._tensors = tensors
        self._inputs = dict(sorted(signature.inputs))
        self._outputs = {name: index for name, index in sorted(signature.outputs) if index in tensors.outputs}

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, Array]:
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"the signature takes {list(self._inputs)}, not {list(inputs)}")
        tensors = self._tensors
        for name, value in inputs.items():
            tensors.resize(self._inputs[name], np.shape(value), strict=False)
        tensors.allocate()
        for name, value in inputs.items():
            tensors.set(self._inputs[name], value)
        tensors.invoke()
        return {name: tensors.get(index).copy() for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._tensors.details(index) for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        return {name: self._tensors.details(index) for name, index in self._outputs.items()}


class _View:
    """The base of the arrays that `tensor` gives out. It lives as long as one of them, or a slice of one, does."""

    def __init__(self, array: Array) -> None:
        self._array = array
        self.__array_interface__ = array.__array_interface__


_RUNNER_KEYWORDS = RunnerOptions.__optional_keys__ - Options.definitions().keys()


def _device_keywords(keywords: RunnerOptions, num_threads: int | None) -> dict[str, Any]:
    """Checked now, though no runner is opened before `allocate_tensors`."""
    chosen: dict[str, Any] = {name: value for name, value in keywords.items() if name in _RUNNER_KEYWORDS}
    if num_threads is not None and chosen.setdefault("threads", num_threads) != num_threads:
        raise ValueError("num_threads and threads are the same setting; give one")
    device = chosen.get("device", "auto")
    selection.check_name(device)
    DeviceOptions.checked(device, chosen.get("adapter"), chosen.get("threads"))
    return chosen


def _giving_every_tensor(model: Model) -> Model:
    """The subgraphs that can be called give their intermediate tensors too, so those are verified like any output."""
    callable_ones = {0, *(signature.subgraph for signature in model.signatures)}
    subgraphs = [_with_all_outputs(each) if i in callable_ones else each for i, each in enumerate(model.subgraphs)]
    return replace(model, subgraphs=tuple(subgraphs), sha256=f"{model.sha256}-every-tensor")


def _with_all_outputs(graph: Subgraph) -> Subgraph:
    results = [index for op in graph.ops for index in op.outputs if index not in graph.outputs]
    arrays = [index for index in results if graph.tensors[index].dtype.kind in "bfiu"]
    return replace(graph, outputs=(*graph.outputs, *arrays))
