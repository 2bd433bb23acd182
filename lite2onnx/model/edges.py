"""`io=`: other types for a model's inputs and outputs, by operators put before and after its graph."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lite2onnx.errors import InputError
from lite2onnx.model import Normalization, Op, Tensor
from lite2onnx.model.interface import Entry

_NO_ACTIVATION = {"fused_activation_function": "NONE"}
_IMAGE_CHANNELS = (1, 3, 4)


def with_real_edges(entry: Entry) -> Entry:
    """
    before: int8 x -> model -> int8 y
    after:  float x -> QUANTIZE -> model -> DEQUANTIZE -> float y
    """
    wrapper = _Wrapper(entry)
    inputs = [wrapper.real_input(index) for index in entry.graph.inputs]
    outputs = [wrapper.real_output(index) for index in entry.graph.outputs]
    return wrapper.finished(inputs, outputs)


def with_pixel_inputs(entry: Entry, given: Normalization | None) -> Entry:
    """
    before: float image -> model
    after:  uint8 image -> (image - mean) / std -> model

    Every other quantized input and output becomes a real one.
    """
    graph = entry.graph
    images = [position for position, index in enumerate(graph.inputs) if _is_image(graph.tensors[index])]
    if not images:
        inputs = ", ".join(map(str, entry.inputs))
        raise InputError(f"io='pixels' needs an input of [batch, height, width, 1, 3 or 4], unlike {inputs}")
    scalings = {position: given or _published_normalization(entry, position) for position in images}

    entry = with_real_edges(entry)
    wrapper = _Wrapper(entry)
    indices = list(entry.graph.inputs)
    for position, scaling in scalings.items():
        indices[position] = wrapper.pixel_input(indices[position], scaling)
    entry = wrapper.finished(indices, entry.graph.outputs)

    metadata = entry.model.metadata
    still_to_do = {position: rule for position, rule in metadata.normalization.items() if position not in images}
    return replace(entry, model=replace(entry.model, metadata=replace(metadata, normalization=still_to_do)))


def _is_image(tensor: Tensor) -> bool:
    is_real = tensor.dtype.kind == "f" or tensor.quantization is not None
    return is_real and len(tensor.shape) == 4 and tensor.shape[3] in _IMAGE_CHANNELS


def _published_normalization(entry: Entry, position: int) -> Normalization:
    published = entry.model.metadata.normalization.get(position)
    if published and published.mean and published.std:
        return published
    info = entry.inputs[position]
    if info.dtype == np.uint8 and info.scale and info.zero_point is not None:
        return Normalization((info.zero_point,), (1 / info.scale,))  # it takes pixels as it is
    raise InputError(f"the model does not say how input {info.name!r} is normalised; give mean= and std=")


class _Wrapper:
    """The graph's own tensors and operators keep their indices and positions."""

    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        self._tensors = list(entry.graph.tensors)
        self._before: list[Op] = []
        self._after: list[Op] = []

    def real_input(self, index: int) -> int:
        if self._tensors[index].quantization is None:
            return index
        real = self._like(index, np.float32)
        self._before.append(self._op("QUANTIZE", [real], index))
        return real

    def real_output(self, index: int) -> int:
        if self._tensors[index].quantization is None:
            return index
        real = self._like(index, np.float32)
        self._after.append(self._op("DEQUANTIZE", [index], real))
        return real

    def pixel_input(self, index: int, scaling: Normalization) -> int:
        tensor = self._tensors[index]
        if not {len(scaling.mean), len(scaling.std)} <= {1, tensor.shape[3]} or 0 in scaling.std:
            raise InputError(f"mean and std need 1 or {tensor.shape[3]} numbers each, and no std may be 0")
        pixels = self._like(index, np.uint8)
        numbers = self._like(index, tensor.dtype)
        centred = self._like(index, tensor.dtype)
        mean = self._constant(np.array(scaling.mean, tensor.dtype))
        std = self._constant(np.array(scaling.std, tensor.dtype))
        self._before += [
            self._op("CAST", [pixels], numbers, in_data_type="UINT8", out_data_type=tensor.type_name),
            self._op("SUB", [numbers, mean], centred, **_NO_ACTIVATION),
            self._op("DIV", [centred, std], index, **_NO_ACTIVATION),
        ]
        return pixels

    def finished(self, inputs: Sequence[int], outputs: Sequence[int]) -> Entry:
        graph = self._entry.graph
        ops = (*self._before, *graph.ops, *self._after)
        graph = replace(graph, tensors=tuple(self._tensors), ops=ops, inputs=tuple(inputs), outputs=tuple(outputs))
        return self._entry.with_graph(graph)

    def _like(self, index: int, dtype: Any) -> int:
        old = self._tensors[index]
        return self._added(
            Tensor(
                old.name,
                np.dtype(dtype),
                old.shape,
                has_rank=old.has_rank,
                default_shape=old.default_shape,
                type_name=np.dtype(dtype).name.upper(),
            )
        )

    def _constant(self, data: Any) -> int:
        return self._added(Tensor("", data.dtype, data.shape, data, has_rank=True, default_shape=data.shape))

    def _added(self, tensor: Tensor) -> int:
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def _op(self, name: str, inputs: Sequence[int], result: int, **options: Any) -> Op:
        """Numbered after the file's own."""
        last = max((op.position for op in (*self._before, *self._entry.graph.ops, *self._after)), default=-1)
        return Op(name, tuple(inputs), (result,), options, position=last + 1)
