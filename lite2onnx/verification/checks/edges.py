"""Checking the operators that `io=` adds, which the graph and the reference share, against the untouched model.

Here the promise of each option is stated a second time, in NumPy, so that a mistake in those operators shows.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lite2onnx.model import Array, Normalization, Op, Tensor
from lite2onnx.model.interface import Entry
from lite2onnx.program import Program
from lite2onnx.verification.agreement import Bound, compare
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx_reference.quantization import to_real

_FLOAT16_EPSILON = 2.0**-10


def edge_fault(program: Program, arrays: Sequence[Array]) -> str:
    """Run the caller's `arrays`, and compare what the untouched model is given and gives with what was promised."""
    untouched = program.untouched
    assert untouched is not None
    reference = ReferenceModel(replace(program, options=replace(program.options, dequantize=False)))
    edges = {*untouched.graph.inputs, *untouched.graph.outputs}
    seen: dict[int, Array] = {}

    def observe(sample: int, _: Op, index: int, value: Array) -> Array:
        if sample == 0 and index in edges:
            seen[index] = value
        return value

    results = reference.as_model_inputs(reference.run_from_reset(arrays, observe))
    for position, given in enumerate(reference.as_model_inputs(arrays)):
        index = untouched.graph.inputs[position]
        if index in seen:
            tensor = untouched.graph.tensors[index]
            expected = _as_stored(
                _first_sample(given, seen[index]), tensor, _normalization(program, untouched, position)
            )
            if fault := compare(seen[index], expected, _bound(tensor)).fault:
                return f"what the model's own input {untouched.input_names[position]!r} receives {fault}"
    for name, index, result in zip(untouched.output_names, untouched.graph.outputs, results, strict=True):
        tensor = untouched.graph.tensors[index]
        if index in seen and tensor.quantization:
            expected = to_real(seen[index], tensor)
            if fault := compare(_first_sample(result, expected), expected, Bound(1e-6)).fault:
                return f"beside the real value of the model's own, output {name!r} {fault}"
    return ""


def _normalization(program: Program, untouched: Entry, position: int) -> Normalization | None:
    """What must be done to the pixels of an input. One of uint8 takes them as they are, whatever its metadata says."""
    options = program.options
    if options.mean and options.std:
        return Normalization(tuple(options.mean), tuple(options.std))
    if untouched.inputs[position].dtype == np.uint8:
        return None
    return untouched.normalization.get(untouched.input_names[position])


def _as_stored(given: Array, tensor: Tensor, normalization: Normalization | None) -> Array:
    real = given.astype(np.float64)
    if given.dtype == np.uint8:
        if normalization is None:
            return given
        real = (real - normalization.mean) / normalization.std
    if tensor.quantization is None:
        return real.astype(tensor.dtype)
    zero = to_real(np.zeros(given.shape, tensor.dtype), tensor)
    step = to_real(np.ones(given.shape, tensor.dtype), tensor) - zero
    bounds = np.iinfo(tensor.dtype)
    return np.asarray(np.clip(np.rint((real - zero) / step), bounds.min, bounds.max), tensor.dtype)


def _bound(tensor: Tensor) -> Bound:
    """A value halfway between two steps may round to either."""
    if tensor.quantization:
        return Bound(steps=1)
    return Bound(4 * _FLOAT16_EPSILON if tensor.dtype == np.float16 else 1e-5)


def _first_sample(batch: Array, like: Array) -> Array:
    return batch.ravel()[: like.size].reshape(like.shape)
