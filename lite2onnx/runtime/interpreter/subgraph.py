"""One subgraph as LiteRT shows it: tensors by index, which are resized, allocated, set, computed and read."""

import contextlib
import functools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lite2onnx.errors import Lite2OnnxError, VerificationWarning, warn
from lite2onnx.model import Array, DType, Shape, Tensor
from lite2onnx.model.interface import describe, select
from lite2onnx.options import Options
from lite2onnx.reader.declarations import Declaration, read_declarations
from lite2onnx.runtime.interpreter import sizes
from lite2onnx.runtime.interpreter.details import Details, as_presented, details_of
from lite2onnx.runtime.interpreter.errors import raising
from lite2onnx.runtime.loaded import LoadedModel
from lite2onnx.runtime.reference import forget_variable_tensors
from lite2onnx.runtime.runner import Runner
from lite2onnx.translate.inference import resolved
from lite2onnx.verification.arguments import fits
from lite2onnx.verification.probes import Sample, bind_sample
from lite2onnx.verification.reference import presented


class Tensors:
    """The tensors of one subgraph, as the file declares them."""

    def __init__(self, loaded: LoadedModel[Runner], subgraph: int) -> None:
        self._loaded = loaded
        self.subgraph = subgraph
        self.tensors = loaded.model.subgraphs[subgraph].tensors

    def details(self, index: int) -> Details:
        return details_of(index, self.tensors[index], self._declarations[index], self._shape(index))

    def get(self, index: int) -> Array:
        """The tensor's own array, not a copy."""
        tensor = self.tensors[self._checked(index)]
        if tensor.is_state:
            raise ValueError(f"tensor {index} is a variable, which lite2onnx keeps to itself")
        if tensor.data is None:
            raise ValueError(
                f"tensor {index} has no data: call allocate_tensors() first. To read an intermediate tensor of a"
                " signature, pass experimental_preserve_all_tensors=True"
            )
        return tensor.data

    @functools.cached_property
    def _declarations(self) -> list[Declaration]:
        with raising(ValueError):
            return read_declarations(self._loaded.source, self.subgraph, self._loaded.limits)

    def _shape(self, index: int) -> Sequence[int]:
        return self._declarations[index].shape

    def _checked(self, index: int) -> int:
        if not 0 <= operator.index(index) < len(self.tensors):
            raise ValueError(f"there is no tensor {index}; the subgraph has {len(self.tensors)}")
        return index


class RunnableTensors(Tensors):
    """The tensors of a subgraph that is called from outside, and the runner that computes them."""

    def __init__(
        self, loaded: LoadedModel[Runner], options: Options, samples: Sequence[Sample], keywords: Mapping[str, Any]
    ) -> None:
        entry = select(loaded.model, options)
        super().__init__(loaded, entry.index)
        self.inputs = entry.graph.inputs
        self.outputs = entry.graph.outputs
        self.runner: Runner | None = None
        self._options = options
        self._samples = samples
        self._keywords = keywords
        self._input_names = entry.input_names
        converted = loaded.program(options).entry
        edges = zip(self.outputs + self.inputs, converted.outputs + converted.inputs, strict=False)  # noise may follow
        self._infos = {index: presented(info, options) for index, info in edges}
        self._sizes = {i: sizes.in_layout(entry.graph.tensors[i].default_shape, options) for i in self.inputs}
        self._arrays: dict[int, Array] = {}
        self._is_allocated = False
        self._inferred: Sequence[Tensor] | None = None

    def details(self, index: int) -> Details:
        tensor, declared = self.tensors[index], self._declarations[index]
        options = self._options
        if index in self._infos and (options.io != "stored" or options.layout != "nhwc" or options.batch):
            tensor, declared = as_presented(tensor, declared, self._infos[index])
        return details_of(index, tensor, declared, self._shape(index))

    def resize(self, index: int, shape: tuple[int, ...], *, strict: bool) -> None:
        if index not in self._sizes:
            raise RuntimeError(f"tensor {index} is not an input, so it cannot be resized")
        if min(shape, default=0) < 0:
            raise RuntimeError(f"tensor {index} cannot have the shape {list(shape)}")
        info = self._infos[index]
        if strict and not fits(shape, info.shape if None in info.shape else self._sizes[index]):
            raise RuntimeError(f"with strict=True, only open sizes can change, and the input is {info}")
        if shape != self._sizes[index]:
            self._sizes[index] = shape
            self._arrays.pop(index, None)
            self._is_allocated = False

    def allocate(self) -> None:
        if self._is_allocated:
            return
        with raising(RuntimeError):
            self._fit_runner()
        for index in self.inputs:
            self._arrays.setdefault(index, _blank(self._sizes[index], self._infos[index].dtype))
        self._arrays = {index: self._arrays[index] for index in self.inputs}
        self._inferred = None
        self._is_allocated = True
        self.reset_variables()

    def set(self, index: int, value: ArrayLike) -> None:
        array = np.asarray(value)
        target = self._arrays.get(index)
        if target is None:
            target = self._writable(index)
        if target.dtype.hasobject and array.dtype.kind in "STU":
            array = array.astype(object)
        if array.dtype != target.dtype or array.shape != target.shape:
            given = describe(array.dtype, array.shape)
            wanted = describe(target.dtype, target.shape)
            raise ValueError(f"cannot set tensor {index} ({self.tensors[index].name}): it is {wanted}, not {given}")
        target[...] = array

    def get(self, index: int) -> Array:
        if index in self._arrays:
            array = self._arrays[index]
            return _as_bytes(array) if array.dtype.hasobject and index not in self._sizes else array
        if self._is_allocated and index in self._infos:  # an output, before the first run
            return self._arrays.setdefault(index, _blank(self._shape(index), self._infos[index].dtype))
        return super().get(index)

    def invoke(self) -> None:
        if not self._is_allocated or self.runner is None:
            raise RuntimeError("the model is not ready: call allocate_tensors() first, and after each resize")
        arrays = self._arrays
        try:  # `raising` would cost two microseconds
            results = self.runner.run(*[arrays[index] for index in self.inputs])
        except Lite2OnnxError as error:
            raise RuntimeError(str(error)) from error
        arrays.update(zip(self.outputs, results.values()))  # noqa: B905 - likewise

    def reset_variables(self) -> None:
        forget_variable_tensors(self._loaded.variables, self.subgraph)

    def _writable(self, index: int) -> Array:
        if self._checked(index) not in self._infos:
            raise ValueError(f"cannot set tensor {index} ({self.tensors[index].name}): only inputs can be set")
        return self.get(index)

    def _fit_runner(self) -> None:
        """Open and verify a new runner, unless the last one takes these sizes."""
        last = self.runner
        wanted = [self._sizes[index] for index in self.inputs]
        opened = [info.shape for info in last.inputs] if last else [None] * len(wanted)
        if last and all(fits(shape, info.shape) for shape, info in zip(wanted, last.inputs, strict=True)):
            return
        declared = [self._infos[index].shape for index in self.inputs]
        shapes = list(map(sizes.widened, opened, wanted, declared))
        keywords = {**self._keywords, **self._options_for(shapes).changed(), "samples": self._samples_for(shapes)}
        self.runner = Runner(self._loaded, **keywords)
        if last:
            last.close()

    def _options_for(self, shapes: Sequence[Shape]) -> Options:
        options = self._options
        named = {name: sizes.in_model(shape, options) for name, shape in zip(self._input_names, shapes, strict=True)}
        batch = options.batch and shapes and shapes[0] and (shapes[0][0] or "dynamic")
        return replace(options, shapes=named or None, batch=batch or options.batch)

    def _samples_for(self, shapes: Sequence[Shape]) -> list[Sample]:
        """The user's samples of these shapes. Those of others are for another allocation."""
        any_size = [replace(self._infos[i], shape=(None,) * len(self._sizes[i])) for i in self.inputs]
        bound = [bind_sample(any_size, sample) for sample in self._samples]
        fitting: list[Sample] = [arrays for arrays in bound if all(map(fits, map(np.shape, arrays), shapes))]
        if bound and not fitting:
            warn(f"no sample has the inputs' shapes, {list(shapes)}, so none is checked", VerificationWarning)
        return fitting

    def _shape(self, index: int) -> Sequence[int]:
        if index in self._sizes:
            return self._sizes[index]
        if index in self._arrays:
            return self._arrays[index].shape
        shape = self._computed_shape(index)
        return sizes.in_layout(shape, self._allocated_options()) if index in self._infos else shape

    def _computed_shape(self, index: int) -> Sequence[int]:
        """As in LiteRT, a shape that depends on values is the declared one until there is a result."""
        if self._inferred is None and self._is_allocated:
            self._inferred = self.tensors
            with contextlib.suppress(Lite2OnnxError):  # only the reference runs this model
                self._inferred = resolved(self._loaded.program(self._allocated_options())).entry.graph.tensors
        tensor = (self._inferred or self.tensors)[index]
        known = [size for size in tensor.shape if size is not None]
        is_known = self._inferred and tensor.has_rank and len(known) == len(tensor.shape)
        return known if is_known else super()._shape(index)

    def _allocated_options(self) -> Options:
        return self._options_for([self._sizes[index] for index in self.inputs])


def _blank(shape: Sequence[int], dtype: DType) -> Array:
    return np.full(shape, "", object) if dtype.hasobject else np.zeros(shape, dtype)


def _as_bytes(strings: Array) -> Array:
    """LiteRT gives strings as `bytes` objects."""
    return np.asarray(np.frompyfunc(str.encode, 1, 1)(strings), object)
