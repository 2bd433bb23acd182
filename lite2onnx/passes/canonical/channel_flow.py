"""Following each channel from the layer that computes it to the layers that mix it with others."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from lite2onnx.model import Array, Op, Tensor
from lite2onnx.model.editor import Editor
from lite2onnx.model.operators import facts
from lite2onnx.passes.canonical.layers import LinearLayer

_SPATIAL = frozenset({"AVERAGE_POOL_2D", "MAX_POOL_2D", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"})
_FORMULAS: dict[str, Callable[..., Array]] = {
    "NONE": lambda x: x,
    "RELU": lambda x: np.maximum(x, 0),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "HARD_SWISH": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "PRELU": lambda x, slope: np.where(x < 0, x * slope, x),
    "ADD": lambda a, b: a + b,
    "MUL": lambda a, b: a * b,
}
_BINARY = ("PRELU", "ADD", "MUL")
_NEAR_A_TIE = 0.49
"""A constant that is further than this from a quantized step might round either way."""


@dataclass(eq=False)
class Group:
    """Tensors with the same channels, such as those of a convolution, its depthwise one, and any residual sums."""

    count: int
    tensors: list[int] = field(default_factory=list)
    mixers: list[LinearLayer] = field(default_factory=list)
    """The layers that read them, and mix their channels."""
    is_pinned: bool = False
    """Something else reads them, and needs every channel in its place."""


class ChannelFlow:
    def __init__(self, editor: Editor, *, follows_quantized: bool) -> None:
        self._editor = editor
        self._follows_quantized = follows_quantized
        self.groups: dict[int, Group] = {}
        """By tensor, in the order of computation."""
        self.values: dict[int, Array] = {}
        """By tensor: the one real value of each channel, or NaN where it varies."""
        self._ranks: dict[int, int] = {}
        """By tensor, or 0 if not known. Declared shapes may be missing."""
        for op in editor.graph.ops:
            if not self._follow(op):
                self._pin(*op.operands)
        self._pin(*editor.graph.outputs)

    def _pin(self, *indices: int) -> None:
        for index in indices:
            if index in self.groups:
                self.groups[index].is_pinned = True

    def _follow(self, op: Op) -> bool:
        if op.is_custom or len(op.outputs) != 1 or not self._can_follow(self._editor.tensors[op.outputs[0]]):
            return False
        layer = LinearLayer.of(self._editor, op)
        if layer and not layer.is_depthwise:
            return self._mix(layer)
        if layer:
            return self._depthwise(layer)
        if facts(op.name).elementwise:
            return self._elementwise(op)
        return self._spatial(op)

    def _can_follow(self, tensor: Tensor) -> bool:
        if tensor.is_variable:
            return False
        if tensor.quantization is None:
            return tensor.dtype == np.float32
        return self._follows_quantized and tensor.quantization.per_tensor and tensor.dtype.itemsize == 1

    def _mix(self, layer: LinearLayer) -> bool:
        op = layer.op
        x = op.operands[0]
        if not self._takes_another_bias(layer):
            return False
        if x in self.groups and self.groups[x].count == layer.depth:
            self.groups[x].mixers.append(layer)
        else:
            self._pin(x)
        rank = layer.kernel.data.ndim
        if op.options.get("keep_num_dims"):
            rank = self._ranks.get(x, 0)
        # Verification may feed x with noise, so only a filter with no weights at all counts as constant.
        values = np.where(layer.reads.any(axis=1), np.nan, layer.real_bias())
        self._record(op, Group(layer.filters), values, rank)
        return True

    def _takes_another_bias(self, layer: LinearLayer) -> bool:
        x = self._editor.tensors[layer.op.operands[0]]
        if x.quantization is None:
            return x.dtype == np.float32
        has_integer_bias = layer.bias is None or layer.bias.data.dtype == np.int32
        kernel = layer.kernel.tensor.quantization
        return self._can_follow(x) and has_integer_bias and kernel is not None and kernel.axis == 0

    def _depthwise(self, layer: LinearLayer) -> bool:
        x = layer.op.operands[0]
        if x not in self.groups or self.groups[x].count != layer.filters:
            return False
        varying = layer.varying(self.values[x])
        constants = layer.real_bias() + layer.share_of(~varying, self.values[x])
        self._record(layer.op, self.groups[x], np.where(layer.reads[0] & varying, np.nan, constants), 4)
        return True

    def _elementwise(self, op: Op) -> bool:
        followed = [index for index in op.operands if index in self.groups]
        if not followed:
            return False
        group = self.groups[followed[0]]
        operands = [self._per_channel(index, group.count) for index in op.operands]
        if any(values is None for values in operands):
            return False
        for index in followed:
            self._merge(self.groups[index], group)
        values = np.full(group.count, np.nan)
        has_formula = op.name in _FORMULAS and len(operands) == 1 + (op.name in _BINARY)
        if has_formula and self._editor.tensors[op.outputs[0]].quantization is None:
            values = _FORMULAS[op.name](*operands)
        ranks = [self._ranks[index] for index in followed]
        self._record(op, group, values, 4 if set(ranks) == {4} else 0)
        return True

    def _per_channel(self, index: int, count: int) -> Array | None:
        if index in self.groups:
            return self.values[index] if self.groups[index].count == count else None
        constant = self._editor.weights(index)
        if constant is None or constant.is_blockwise or constant.data.ndim > 4 or constant.data.dtype.kind == "c":
            return None
        if constant.data.size == 1 or constant.data.size == constant.shape[-1] == count:
            return np.broadcast_to(constant.real().ravel(), count)
        return None

    def _spatial(self, op: Op) -> bool:
        """An operator that moves or averages pixels."""
        x = op.operand(0)
        if x not in self.groups:
            return False
        group = self.groups[x]
        numbers = self._editor.values(op.operand(1))
        if op.name in _SPATIAL:
            rank = 4
        elif numbers is None or numbers.ndim != 1 or not numbers.size:
            return False
        elif op.name == "MEAN" and self._ranks[x] == 4 and set(numbers % 4) <= {1, 2}:
            rank = 4 if op.options["keep_dims"] else 0
        elif op.name == "RESHAPE" and numbers[-1] == group.count:
            rank = len(numbers)
        else:
            return False
        values = self.values[x]
        if not self._editor.same_meaning(x, op.outputs[0]):
            values = np.full(group.count, np.nan)
        self._record(op, group, values, rank)
        return True

    def _merge(self, group: Group, into: Group) -> None:
        if group is not into:
            into.tensors += group.tensors
            into.mixers += group.mixers
            into.is_pinned |= group.is_pinned
            self.groups.update(dict.fromkeys(group.tensors, into))

    def _record(self, op: Op, group: Group, values: Array, rank: int) -> None:
        y = op.outputs[0]
        activate = _FORMULAS.get(op.activation)
        values = activate(values) if activate else np.full(group.count, np.nan)
        group.tensors.append(y)
        self.groups[y] = group
        self.values[y] = _as_held(values, self._editor.tensors[y])
        self._ranks[y] = rank


def _as_held(values: Array, tensor: Tensor) -> Array:
    """Real values after the rounding of `tensor`, and NaN where that is in doubt."""
    if tensor.quantization is None:
        return np.where(np.abs(values) <= np.finfo(np.float32).max, values, np.nan)
    scale = tensor.quantization.scale.item()
    zero_point = tensor.quantization.zero_point.item()
    bounds = np.iinfo(tensor.dtype)
    steps = np.clip(values / scale, bounds.min - zero_point, bounds.max - zero_point)
    return np.where(np.abs(steps - np.round(steps)) < _NEAR_A_TIE, np.round(steps) * scale, np.nan)
