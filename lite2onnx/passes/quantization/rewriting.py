"""Making the integer graph of a plan. The result is the same on every CPU."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import ACTIVATION, Array, Op, Quantization, Subgraph, Tensor
from lite2onnx.model.editor import Editor
from lite2onnx.passes.quantization.layers import CONVOLUTIONS, fuse_clamps, real_weights
from lite2onnx.passes.quantization.plan import Plan

_LARGEST_PAIR = 128
"""Without VNNI, x64 adds two products of a uint8 and a weight in 16 bits: 255 * 128 is the most that fits."""
_FEW_CHANNELS = 8
"""Depthwise kernels cannot saturate, but on so few channels the CPU's graph has an ordinary convolution instead."""
_LARGEST_BIAS = 1 << 20
"""Kernels rescale their sums in float32, which must hold them exactly."""


def on_integers(graph: Subgraph, plan: Plan) -> Subgraph:
    """
    before: CONV_2D(x), RELU6, DEPTHWISE_CONV_2D, MEAN
    after:  QUANTIZE(x), 8-bit CONV_2D, 8-bit DEPTHWISE_CONV_2D, DEQUANTIZE, MUL by each channel's gain, MEAN
    """
    if not plan.results:
        return graph
    editor = Editor(fuse_clamps(graph))
    return editor.rewrite(_Rewriter(editor, plan).rewrite)


class _Rewriter:
    def __init__(self, editor: Editor, plan: Plan) -> None:
        self._editor = editor
        self._plan = plan
        self._integers: dict[int, int] = {}
        """The 8-bit form of each tensor that has one."""

    def rewrite(self, op: Op) -> bool:
        if self._plan.results.isdisjoint(op.outputs):
            return False
        y = op.outputs[0]
        inputs = [self._as_integers(index) if index in self._plan.codings else index for index in op.operands]
        if op.name in CONVOLUTIONS:
            inputs[1:] = self._weights(op)
        options = dict(op.options)
        if op.activation == "RELU6":  # the top of each channel's range is at most 6
            options[ACTIVATION] = "RELU"
        self._editor.ops.append(replace(op, inputs=tuple(inputs), outputs=(self._new_integers(y),), options=options))
        self._provide_floats(y)
        return True

    def _new_integers(self, index: int) -> int:
        coding = self._plan.codings[index]
        quantization = Quantization(np.array([coding.scale], np.float32), np.array([coding.zero_point], np.int64))
        tensor = replace(self._editor.tensors[index], dtype=np.dtype(np.uint8), type_name="UINT8")
        self._integers[index] = self._editor.new(replace(tensor, quantization=quantization))
        return self._integers[index]

    def _as_integers(self, index: int) -> int:
        if index in self._integers:
            return self._integers[index]
        coding = self._plan.codings[index]
        x = index
        if coding.offset.any():
            x = self._by_channel("ADD", x, -coding.offset)
        if (coding.gain != 1).any():
            x = self._by_channel("MUL", x, 1 / coding.gain)
        return self._editor.add("QUANTIZE", (x,), self._new_integers(index))

    def _provide_floats(self, index: int) -> None:
        """For the readers that stay in float. If there are none, this is dropped."""
        editor = self._editor
        coding = self._plan.codings[index]
        x = editor.add("DEQUANTIZE", (self._integers[index],), editor.copy(index, editor.shape(index)))
        if (coding.gain != 1).any():
            x = self._by_channel("MUL", x, coding.gain)
        if coding.offset.any():
            self._by_channel("ADD", x, coding.offset)
        editor.ops[-1] = replace(editor.ops[-1], outputs=(index,))

    def _by_channel(self, name: str, x: int, values: Array) -> int:
        editor = self._editor
        return editor.add(name, (x, editor.constant(values)), editor.copy(x, editor.shape(x)), **{ACTIVATION: "NONE"})

    def _weights(self, op: Op) -> list[int]:
        """A convolution's int8 kernel and int32 bias, with the gains and offsets on both of its sides folded in."""
        x = self._plan.codings[op.operands[0]]
        y = self._plan.codings[op.outputs[0]]
        kernel, bias = real_weights(self._editor, op)
        is_depthwise = op.name == "DEPTHWISE_CONV_2D"
        filters = kernel.transpose(3, 1, 2, 0) if is_depthwise else kernel

        def by_input(values: Array) -> Array:
            return values.reshape(-1, 1, 1, 1) if is_depthwise else values

        def sums(weights: Array, values: Array) -> Array:
            return np.asarray((weights * by_input(values)).sum(axis=(1, 2, 3)))

        bias = (bias + sums(filters, x.offset) - y.offset) / y.gain
        filters = filters * by_input(x.gain) / y.gain.reshape(-1, 1, 1, 1)

        x_scale = np.float32(x.scale)
        finest = np.maximum(np.abs(bias), 1) / (_LARGEST_BIAS * x_scale)
        widens_operands = is_depthwise and len(filters) > _FEW_CHANNELS
        may_saturate = not (widens_operands or self._plan.full_weights)
        scales = np.maximum(_weight_scales(filters, may_saturate=may_saturate), finest).astype(np.float32)
        stored = np.round(filters / scales.reshape(-1, 1, 1, 1))
        rounding_errors = stored * scales.reshape(-1, 1, 1, 1) - filters
        bias -= sums(rounding_errors, (x.mean - x.offset) / x.gain)

        bias_scales = x_scale * scales
        stored = stored.transpose(3, 1, 2, 0) if is_depthwise else stored
        return [
            self._constant(stored.astype(np.int8), scales, axis=3 if is_depthwise else 0),
            self._constant(np.round(bias / bias_scales).astype(np.int32), bias_scales, axis=0),
        ]

    def _constant(self, data: Array, scales: Array, axis: int) -> int:
        quantization = Quantization(scales, np.zeros(len(scales), np.int64), axis)
        return self._editor.new(replace(Tensor.constant(np.ascontiguousarray(data)), quantization=quantization))


def _weight_scales(filters: Array, *, may_saturate: bool) -> Array:
    """For each filter, the finest scale at which its weights fit 8 bits, and no sum of two of them saturates."""
    rows = np.sort(filters.reshape(len(filters), -1), axis=1)
    scales: Array = np.maximum(-rows[:, 0], rows[:, -1]) / 127
    if may_saturate:
        largest_pair = np.maximum(-rows[:, :2].sum(axis=1), rows[:, -2:].sum(axis=1))
        scales = np.maximum(scales, largest_pair / (_LARGEST_PAIR - 1))  # rounding adds up to 1
    return scales
