"""Quantized tensors as floats that count their steps from the zero point, for providers without integer kernels.

As real numbers, a result takes five nodes to round: Clip, Div, Sub, Ceil and Mul. Counted in steps, the scales and the
half step go into the constants of the operator before it, and a Clip and a Floor are left.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lite2onnx.model import ACTIVATION, Array, Op, Subgraph
from lite2onnx.model.editor import without_activation
from lite2onnx.model.operators import ELEMENTWISE, declare, facts
from lite2onnx.passes.images import ImageEditor
from lite2onnx.targets.gpu.fusing import as_pixels, fits_pixels
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site
from lite2onnx.translate.tensors import CLAMPS, qtype_of

_LAYERS = frozenset({"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"})
_MOVES = frozenset(
    {"CONCATENATION", "DEPTH_TO_SPACE", "EXPAND_DIMS", "MIRROR_PAD", "PACK", "PAD", "RESHAPE", "SLICE", "SPLIT"}
    | {"RESIZE_NEAREST_NEIGHBOR", "SPACE_TO_DEPTH", "SPLIT_V", "SQUEEZE", "STRIDED_SLICE", "TRANSPOSE", "UNPACK"}
)
_PICKS = frozenset({"MAX_POOL_2D", "MAXIMUM", "MINIMUM"})
"""These go by the order of their inputs, which a negative unit reverses."""
_CURVES = frozenset({"HARD_SWISH", "LEAKY_RELU", "LOGISTIC", "PRELU", "SOFTMAX", "SQUARED_DIFFERENCE", "TANH"})
"""These are computed on real numbers."""
_SCALES = (1e-12, 1e12)
"""Between these, no ratio of scales leaves the range of float32."""


class _Held(NamedTuple):
    """The real numbers are the tensor `floats` times `unit`."""

    floats: int
    unit: float = 1


class _Unrounded(NamedTuple):
    """An operator's real result is the tensor `floats` times `factor`, plus `offset`. Both may vary by channel."""

    floats: int
    factor: float | Array
    offset: float | Array = 0


def count_in_steps(graph: Subgraph, *, has_floor: bool, fuses_clip: bool) -> Subgraph:
    """
    before: CONV_2D(8-bit x, k, b) giving 8-bit y
    after:  INTERNAL_ROUND(CONV_2D(x in steps, k * x's scale / y's scale, b / y's scale + 0.5))

    Without Floor the steps are negated, so that Ceil sends a tie the same way. A provider that `fuses_clip` into a
    convolution also gets one wherever a result is only scaled before it is rounded.
    """
    if not any(tensor.quantization and tensor.data is None for tensor in graph.tensors):
        return graph
    editor = ImageEditor(graph)
    return editor.rewrite(_Counter(editor, 1 if has_floor else -1, fuses_clip).rewrite)


class _Counter:
    """Each tensor in steps is also given as real numbers, by a node that is dropped unless something reads it."""

    def __init__(self, editor: ImageEditor, sign: int, fuses_clip: bool) -> None:
        self._editor = editor
        self._sign = sign
        self._fuses_clip = fuses_clip
        self._in_steps: dict[int, _Held] = {}

    def rewrite(self, op: Op) -> bool:
        if op.is_custom or not op.outputs or not all(map(self._can_count, op.outputs)):
            return False
        if op.name in _MOVES or (op.name in _PICKS and self._sign > 0):
            return self._move(op)
        x = op.operand(facts(op.name).data)
        if x is None or not (self._editor.tensors[x].quantization or self._editor.tensors[x].dtype == np.float32):
            return False
        if op.name == "QUANTIZE" and self._changes_only_sign(op):
            return True
        if op.activation != "NONE" and op.activation not in CLAMPS:
            return False
        if op.name in _LAYERS:
            return self._layer(op)
        unrounded = self._unrounded(op)
        if unrounded is None:
            return False
        y = op.outputs[0]
        activation = op.name if op.name in CLAMPS else op.activation
        self._round(self._shifted(unrounded, self._unit(y)), y, activation)
        return True

    def _can_count(self, index: int) -> bool:
        tensor = self._editor.tensors[index]
        qtype = qtype_of(tensor)
        if qtype is None or not qtype.per_tensor or tensor.dtype.itemsize > 2 or tensor.is_variable:
            return False
        return _SCALES[0] < qtype.scale[0] < _SCALES[1]

    def _unit(self, index: int) -> float:
        quantization = self._editor.tensors[index].quantization
        assert quantization is not None
        return self._sign * float(quantization.scale.item())

    def _held(self, index: int) -> _Held:
        """The tensor in steps, or else its real numbers, which a DEQUANTIZE gives without a node."""
        if index in self._in_steps:
            return self._in_steps[index]
        if self._editor.tensors[index].quantization and self._editor.tensors[index].data is None:
            index = self._editor.add("DEQUANTIZE", (index,), self._floats_like(index))
        return _Held(index)

    def _move(self, op: Op) -> bool:
        """An operator that copies elements between tensors of one scale and zero point copies their steps."""
        editor = self._editor
        data = [index for index in op.operands if editor.tensors[index].quantization]
        if op.activation != "NONE" or not data or not all(index in self._in_steps for index in data):
            return False
        if not all(editor.same_meaning(index, data[0]) for index in (*data, *op.outputs)):
            return False
        inputs = tuple(self._held(index).floats if index in data else index for index in op.inputs)
        outputs = tuple(map(self._floats_like, op.outputs))
        editor.ops.append(replace(op, inputs=inputs, outputs=outputs))
        for steps, y in zip(outputs, op.outputs, strict=True):
            self._provide(steps, y)
        return True

    def _changes_only_sign(self, op: Op) -> bool:
        """Between int8 and uint8 of the same real values, the steps stay as they are."""
        editor = self._editor
        (x,), (y,) = op.operands, op.outputs
        old, new = qtype_of(editor.tensors[x]), qtype_of(editor.tensors[y])
        if old is None or new is None or old.unsigned() != new.unsigned():
            return False
        if x in self._in_steps:
            self._provide(editor.add("INTERNAL_IDENTITY", (self._held(x).floats,), self._floats_like(y)), y)
        else:
            editor.add("INTERNAL_WHOLE_STEPS", (x,), y, unit=1)
        return True

    def _layer(self, op: Op) -> bool:
        editor = self._editor
        known = facts(op.name)
        assert known.weights is not None
        assert known.bias is not None
        y = op.outputs[0]
        x = self._held(op.operands[known.data])
        kernel = editor.tensors[op.operands[known.weights]]
        bias = np.zeros(1) if op.operand(known.bias) is None else editor.real_values(op.operand(known.bias))
        if kernel.data is None or kernel.quantization is None or bias is None or not bias.size:
            return False
        scale = (kernel.quantization.scale.astype(np.float64) * x.unit / self._unit(y)).astype(np.float32)
        offsets = bias.astype(np.float64).ravel() / self._unit(y) + self._sign / 2
        if not np.isfinite(scale).all() or not editor.shape(y) or not editor.channels(y):
            return False

        inputs = [op.operand(position) for position in range(known.bias + 1)]
        inputs[known.data] = x.floats
        inputs[known.weights] = editor.new(replace(kernel, quantization=replace(kernel.quantization, scale=scale)))
        inputs[known.bias] = editor.constant(np.broadcast_to(offsets, editor.channels(y)))
        shifted = self._floats_like(y)
        editor.ops.append(replace(without_activation(op), inputs=tuple(inputs), outputs=(shifted,)))
        self._round(shifted, y, op.activation)
        return True

    def _unrounded(self, op: Op) -> _Unrounded | None:
        """The result of an operator without weights, before its activation. None if the operator is not known here."""
        editor = self._editor
        y = op.outputs[0]
        match op.name, [self._held(index) for index in op.operands]:
            case name, [x] if name == "QUANTIZE" or name in CLAMPS:
                return _Unrounded(*x)
            case "ADD" | "MUL" | "SUB", _ if affine := self._with_constant(op):
                return affine
            case "ADD" | "SUB", [a, b]:
                return self._computed(op, [a.floats, self._times(b.floats, b.unit / a.unit)], a.unit)
            case "MUL" | "BATCH_MATMUL", [a, b]:
                return self._computed(op, [a.floats, b.floats], a.unit * b.unit)
            case "AVERAGE_POOL_2D" | "RESIZE_BILINEAR", [x, *_] if editor.same_meaning(op.operands[0], y):
                return self._computed(op, [x.floats, *op.operands[1:]], x.unit)
            case "MEAN" | "SUM", [x, axes] if self._reduces_something(x.floats, axes.floats):
                return self._computed(op, [x.floats, axes.floats], x.unit)
            case "LEAKY_RELU" | "PRELU", [x, *_] if x.unit > 0:
                return self._computed(op, [x.floats, *op.operands[1:]], x.unit)
            case name, _ if name in _CURVES:
                return self._computed(op, op.operands, 1)
        return None

    def _with_constant(self, op: Op) -> _Unrounded | None:
        """A sum or a product with one number for each channel takes no node but those that round it."""
        editor = self._editor
        x, constant = sorted(op.operands, key=editor.has_real_values)
        values = editor.real_values(constant)
        if values is None or not editor.shape(x) or editor.shape(x) != editor.shape(op.outputs[0]):
            return None
        if values.size != math.prod(values.shape[-1:]):
            return None
        floats, unit = self._held(x)
        by_channel = values.astype(np.float64).ravel()
        if op.name == "MUL":
            return _Unrounded(floats, unit * by_channel)
        if op.name == "ADD":
            return _Unrounded(floats, unit, by_channel)
        return _Unrounded(floats, unit, -by_channel) if x == op.operands[0] else _Unrounded(floats, -unit, by_channel)

    def _reduces_something(self, x: int, axes: int) -> bool:
        shape = self._editor.shape(x)
        listed = self._editor.values(axes)
        return bool(shape) and listed is not None and all(shape[axis] for axis in listed.flat)

    def _computed(self, op: Op, inputs: Sequence[int], unit: float) -> _Unrounded:
        result = self._floats_like(op.outputs[0])
        linear = without_activation(op) if ACTIVATION in op.options else op
        self._editor.ops.append(replace(linear, inputs=tuple(inputs), outputs=(result,)))
        return _Unrounded(result, unit)

    def _times(self, x: int, factor: float | Array) -> int:
        if np.all(factor == 1):
            return x
        return self._editor.add("MUL", (x, self._editor.constant(factor)), self._floats_like(x))

    def _shifted(self, result: _Unrounded, unit: float) -> int:
        """`result` counted in `unit`, and half a step further."""
        editor = self._editor
        x = result.floats
        factor = result.factor / unit
        offset = result.offset / unit + self._sign / 2
        if not self._fuses_clip or not fits_pixels(editor, x):
            return editor.add("ADD", (self._times(x, factor), editor.constant(offset)), self._floats_like(x))
        image = x if editor.is_image(x) else as_pixels(editor, x, editor.channels(x))
        return editor.scale(image, factor, offsets=offset)

    def _round(self, shifted: int, y: int, activation: str) -> None:
        """Make `y` of a tensor that is in its unit, and half a step further."""
        editor = self._editor
        qtype = qtype_of(editor.tensors[y])
        assert qtype is not None
        limits = qtype.encode(np.array(CLAMPS.get(activation, (-math.inf, math.inf))))
        low, high = sorted(self._sign * (int(limit) - qtype.zero_point[0]) for limit in limits)
        options = {"low": low, "high": high, "upwards": self._sign < 0}
        steps = editor.add("INTERNAL_ROUND", (shifted,), self._floats_like(shifted), **options)
        if editor.shape(steps) != editor.shape(y):
            steps = editor.reshape(steps, editor.shape(y))
        self._provide(steps, y)

    def _provide(self, steps: int, y: int) -> None:
        unit = self._unit(y)
        self._in_steps[y] = _Held(self._editor.change(steps, steps_of=(y, unit)), unit)
        self._editor.add("INTERNAL_WHOLE_STEPS", (steps,), y, unit=unit)

    def _floats_like(self, index: int) -> int:
        return self._editor.change(self._editor.retyped(index, np.float32), name="")


declare("INTERNAL_ROUND", ELEMENTWISE)
declare("INTERNAL_WHOLE_STEPS", ELEMENTWISE)


@translates("INTERNAL_ROUND", internal=True)
def round_within(g: Builder, x: Value, *, low: int, high: int, upwards: bool) -> Value:
    """The Clip goes first, where it can fuse."""
    return g.map("Ceil" if upwards else "Floor", g.map("Clip", x, low, high))


@translates("INTERNAL_WHOLE_STEPS", internal=True)
def whole_steps(g: Builder, x: Value, *, unit: float, site: Site) -> Value:
    """The real numbers of a quantized result, which need no more rounding."""
    real = x if unit == 1 else x * unit
    if (qtype := qtype_of(site.outputs[0])) and not real.is_constant:
        g.graph.memo.rounded[real.name] = qtype
    return real
