"""The reference interpreter, behind the same interface as the converted model."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from lite2onnx.errors import InputError, UnsupportedError
from lite2onnx.interface import TensorInfo
from lite2onnx.model import Array, Op
from lite2onnx.program import Program
from lite2onnx_reference import Interpreter

Observer: TypeAlias = Callable[[int, Op, int, Array], Array]
"""(sample of the batch, operator, tensor index, value) -> the value that later operators read."""


class Oracle:
    """It runs the model as read. A batch is run one sample at a time, which is what `batch=` promises to equal."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.entry = entry = program.entry
        self.options = options = program.options
        self.limits = limits = program.limits
        self._interpreter = Interpreter(entry.model, entry.index, limits=limits, rounding=not options.dequantize)
        tensors = [tensor for graph in entry.model.reachable(entry.index) for tensor in graph.tensors]
        self.is_stateful = any(tensor.is_state for tensor in tensors)
        self.rounds = not options.dequantize and any(t.quantization and t.data is None for t in tensors)
        """Whether results are rounded to quantized steps on the way."""
        if options.batch and self.is_stateful:
            raise UnsupportedError("batch= cannot be used on a model with state")
        self.inputs = tuple(self._as_presented(info) for info in entry.inputs)
        outputs = (replace(info, shape=(None,) * len(info.shape)) if entry.resized else info for info in entry.outputs)
        self.outputs = tuple(map(self._as_presented, outputs))

    def _as_presented(self, info: TensorInfo) -> TensorInfo:
        shape, batch = info.shape, self.options.batch
        if batch and shape:
            shape = (None if batch == "dynamic" else batch * (shape[0] or 1), *shape[1:])
        if self.options.layout == "nchw" and len(shape) == 4:
            shape = (shape[0], shape[3], shape[1], shape[2])
        return replace(info, shape=shape)

    def reset(self) -> None:
        self._interpreter.reset()

    def run(
        self,
        arrays: Sequence[Array],
        *,
        observe: Observer | None = None,
        cancel: threading.Event | None = None,
        bounded: bool = True,
    ) -> list[Array]:
        def seen(sample: int, position: int, index: int, value: Array) -> Array:
            return observe(sample, self.entry.graph.ops[position], index, value) if observe else value

        results = [
            self._interpreter.run(inputs, observe=partial(seen, sample), cancel=cancel, bounded=bounded)
            for sample, inputs in enumerate(self._samples([self._transposed(x, (0, 2, 3, 1)) for x in arrays]))
        ]
        outputs = results[0]
        if self.options.batch:
            outputs = [np.concatenate(list(map(np.atleast_1d, parts))) for parts in zip(*results, strict=True)]
        return [self._transposed(y, (0, 3, 1, 2)) for y in outputs]

    def _samples(self, arrays: list[Array]) -> list[list[Array]]:
        if not self.options.batch:
            return [arrays]
        counts = {len(x) if x.ndim else 0 for x in arrays}
        if len(counts) != 1 or 0 in counts:
            raise InputError("with batch=, every input must hold the same number of samples, at least one")
        return [[x[sample : sample + 1] for x in arrays] for sample in range(counts.pop())]

    def _transposed(self, x: Array, perm: tuple[int, ...]) -> Array:
        return np.ascontiguousarray(x.transpose(perm)) if self.options.layout == "nchw" and x.ndim == 4 else x
