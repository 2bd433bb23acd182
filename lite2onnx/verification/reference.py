"""The reference interpreter, behind the same interface as the converted model."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from lite2onnx.errors import InputError, UnsupportedError
from lite2onnx.model import Array, Op, Shape
from lite2onnx.model.interface import TensorInfo
from lite2onnx.options import Batch, Options
from lite2onnx.program import Program
from lite2onnx.verification.noise import NoiseSource
from lite2onnx_reference import Interpreter
from lite2onnx_reference.registry import find_kernel

Observer: TypeAlias = Callable[[int, Op, int, Array], Array]
"""(sample of the batch, operator, tensor index, value) -> the value that later operators read."""


class ReferenceModel:
    """Runs the model as it was read. A batch runs one sample at a time, which is what `batch=` promises to equal."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.entry = entry = program.entry
        self.options = options = program.options
        self.limits = limits = program.limits
        self.interpreter = Interpreter(entry.model, entry.index, limits=limits, rounding=not options.dequantize)
        graphs = list(entry.model.reachable(entry.index))
        tensors = [tensor for graph in graphs for tensor in graph.tensors]
        kernels = [find_kernel(op) for graph in graphs for op in graph.ops]
        self.has_user_kernels = any(kernel.from_user for kernel in kernels if kernel)
        self.is_stateful = any(tensor.is_state for tensor in tensors)
        self.rounds = not options.dequantize and any(t.quantization and t.data is None for t in tensors)
        """Whether results are rounded to quantized steps on the way."""
        if options.batch and self.is_stateful:
            raise UnsupportedError("batch= cannot be used on a model with state")
        self.input_shapes = [_batched(info.shape, options.batch) for info in entry.inputs]
        """The inputs' shapes in the model's own order of axes, whatever the layout."""
        self.inputs = tuple(presented(info, options) for info in entry.inputs)
        self.own_inputs = self.inputs[: len(entry.own_inputs)]
        self._noise = NoiseSource(program)
        outputs = entry.outputs
        if entry.resized:
            outputs = tuple(replace(info, shape=(None,) * len(info.shape)) for info in outputs)
        self.outputs = tuple(presented(info, options) for info in outputs)

    def with_noise(self, arrays: Sequence[Array], rng: np.random.Generator) -> list[Array]:
        """All the inputs, from the `own_inputs`."""
        if not self.entry.noise:
            return list(arrays)
        return [*arrays, *map(self.in_layout, self._noise.draw(self.as_model_inputs(arrays), rng))]

    def reset(self) -> None:
        self.interpreter.reset()

    def run(
        self,
        arrays: Sequence[Array],
        *,
        observe: Observer | None = None,
        before_rounding: bool = False,
        cancel: threading.Event | None = None,
        bounded: bool = True,
    ) -> list[Array]:
        def seen(sample: int, position: int, index: int, value: Array) -> Array:
            return observe(sample, self.entry.graph.ops[position], index, value) if observe else value

        run = partial(self.interpreter.run, before_rounding=before_rounding, cancel=cancel, bounded=bounded)
        samples = self.model_runs(arrays)
        results = [run(inputs, observe=partial(seen, sample)) for sample, inputs in enumerate(samples)]
        outputs = results[0]
        if self.options.batch:
            outputs = [np.concatenate(list(map(np.atleast_1d, parts))) for parts in zip(*results, strict=True)]
        return [self.in_layout(y) for y in outputs]

    def run_from_reset(self, arrays: Sequence[Array], observe: Observer | None = None) -> list[Array]:
        self.reset()
        return self.run(arrays, observe=observe)

    def model_runs(self, arrays: Sequence[Array]) -> list[list[Array]]:
        """The caller's arrays as the model takes them: channel-last, and for one sample of a batch at a time."""
        return self._samples(self.as_model_inputs(arrays))

    def as_model_inputs(self, arrays: Sequence[Array]) -> list[Array]:
        """The caller's arrays, channel-last."""
        return [self._transposed(x, (0, 2, 3, 1)) for x in arrays]

    def in_layout(self, array: Array) -> Array:
        """A channel-last array in the caller's layout."""
        return self._transposed(array, (0, 3, 1, 2))

    def _samples(self, arrays: list[Array]) -> list[list[Array]]:
        if not self.options.batch:
            return [arrays]
        counts = {len(x) if x.ndim else 0 for x in arrays}
        if len(counts) != 1 or 0 in counts:
            raise InputError("with batch=, every input must hold the same number of samples, at least one")
        return [[x[sample : sample + 1] for x in arrays] for sample in range(counts.pop())]

    def _transposed(self, x: Array, order: tuple[int, ...]) -> Array:
        if self.options.layout == "nchw" and x.ndim == 4:
            return np.ascontiguousarray(x.transpose(order))
        return x


def presented(info: TensorInfo, options: Options) -> TensorInfo:
    """An input or output of the model, as `batch=` and `layout=` show it to the caller."""
    shape = _batched(info.shape, options.batch)
    if options.layout == "nchw" and len(shape) == 4:
        shape = (shape[0], shape[3], shape[1], shape[2])
    return replace(info, shape=shape)


def _batched(shape: Shape, batch: Batch | None) -> Shape:
    if not batch or not shape:
        return shape
    if batch == "dynamic":
        return (None, *shape[1:])
    return (batch * (shape[0] or 1), *shape[1:])
