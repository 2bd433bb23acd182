"""`io=`: other types for a model's inputs and outputs, by operators put before and after its graph."""

from dataclasses import replace

import numpy as np

from lite2onnx.errors import InputError
from lite2onnx.model import Normalization, Tensor
from lite2onnx.model.editor import Editor
from lite2onnx.model.interface import Entry

_NO_ACTIVATION = {"fused_activation_function": "NONE"}
_IMAGE_CHANNELS = (1, 3, 4)


def with_real_edges(entry: Entry) -> Entry:
    """
    before: int8 x -> model -> int8 y
    after:  float x -> QUANTIZE -> model -> DEQUANTIZE -> float y
    """
    editor = _EdgeEditor(entry.graph)
    inputs = tuple(map(editor.real_input, entry.graph.inputs))
    editor.ops += entry.graph.ops
    outputs = tuple(map(editor.real_output, entry.graph.outputs))
    published = [position for position in entry.model.metadata.normalization if position < len(inputs)]
    rules = {position: rule for position in published if (rule := normalization_of_reals(entry, position))}
    return _with_normalization(entry.with_graph(editor.result(inputs=inputs, outputs=outputs)), rules)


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
    real = [position for position in images if graph.tensors[graph.inputs[position]].is_real]
    if given and not real:
        raise InputError("mean and std do not apply: the model takes plain uint8 pixels already")
    scalings = {position: given or _required_normalization(entry, position) for position in real}

    entry = with_real_edges(entry)
    editor = _EdgeEditor(entry.graph)
    indices = list(entry.graph.inputs)
    for position, scaling in scalings.items():
        indices[position] = editor.pixel_input(indices[position], scaling)
    editor.ops += entry.graph.ops
    entry = entry.with_graph(editor.result(inputs=tuple(indices)))

    rules = entry.model.metadata.normalization
    return _with_normalization(entry, {position: rule for position, rule in rules.items() if position not in images})


def takes_an_image(entry: Entry) -> bool:
    return any(_is_image(entry.graph.tensors[index]) for index in entry.graph.inputs)


def _is_image(tensor: Tensor) -> bool:
    return (
        (tensor.is_real or tensor.dtype == np.uint8) and len(tensor.shape) == 4 and tensor.shape[3] in _IMAGE_CHANNELS
    )


def normalization_of_reals(entry: Entry, position: int) -> Normalization | None:
    """From pixels to the real numbers of an input.

    One of uint8 takes pixels as they are, as in MediaPipe. Its metadata describes the float model that it was made of.
    """
    info = entry.inputs[position]
    if info.dtype == np.uint8 and info.scale and info.zero_point is not None:
        return Normalization((info.zero_point,), (1 / info.scale,))
    return entry.model.metadata.normalization.get(position)


def _required_normalization(entry: Entry, position: int) -> Normalization:
    found = normalization_of_reals(entry, position)
    if found and found.mean and found.std:
        return found
    raise InputError(
        f"the model does not say how input {entry.input_names[position]!r} is normalised; give mean= and std="
    )


def _with_normalization(entry: Entry, normalization: dict[int, Normalization]) -> Entry:
    metadata = replace(entry.model.metadata, normalization=normalization)
    return replace(entry, model=replace(entry.model, metadata=metadata))


class _EdgeEditor(Editor):
    """The graph's own tensors and operators keep their indices and positions, and new ones are numbered after them."""

    def _next_edge(self) -> None:
        self.position = 1 + max((op.position for op in (*self.graph.ops, *self.ops)), default=-1)

    def real_input(self, index: int) -> int:
        if self.tensors[index].quantization is None:
            return index
        self._next_edge()
        real = self.retyped(index, np.float32)
        self.add("QUANTIZE", [real], index)
        return real

    def real_output(self, index: int) -> int:
        if self.tensors[index].quantization is None:
            return index
        self._next_edge()
        return self.add("DEQUANTIZE", [index], self.retyped(index, np.float32))

    def pixel_input(self, index: int, scaling: Normalization) -> int:
        channels = self.shape(index)[3]
        dtype = self.tensors[index].dtype.type
        if any(len(numbers) not in (1, channels) for numbers in (scaling.mean, scaling.std)) or 0 in scaling.std:
            raise InputError(f"mean and std need 1 or {channels} numbers each, and no std may be 0")
        self._next_edge()
        pixels = self.retyped(index, np.uint8)
        numbers = self.cast(pixels, self.retyped(index, dtype))
        centred = self.retyped(index, dtype)
        self.add("SUB", [numbers, self.constant(scaling.mean, dtype)], centred, **_NO_ACTIVATION)
        self.add("DIV", [centred, self.constant(scaling.std, dtype)], index, **_NO_ACTIVATION)
        return pixels
