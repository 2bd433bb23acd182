"""Dropping the channels that training has left without weights."""

import math
from dataclasses import replace

import numpy as np

from lite2onnx.model import Array, Op, Quantization, Subgraph, Tensor
from lite2onnx.model.constants import Weights
from lite2onnx.model.editor import Editor
from lite2onnx.model.operators import facts
from lite2onnx.passes.canonical.channel_flow import ChannelFlow, Group
from lite2onnx.passes.canonical.layers import LinearLayer
from lite2onnx.passes.scope import with_subgraphs
from lite2onnx.program import Program

_MULTIPLE = 16
"""Every device computes channels in blocks of 4, 8 or 16, so a dead channel that fills a block stays."""


def drop_dead_channels(program: Program) -> Program:
    """
    before: CONV_2D to 1152 channels, 700 of them with zero weights, DEPTHWISE_CONV_2D, CONV_2D
    after:  CONV_2D to 464 channels, DEPTHWISE_CONV_2D, CONV_2D with a bias that makes up for the others

    A channel is dead if it is constant, or if no filter reads it.
    """
    # Without rounding, a quantized channel's constant is no whole number of steps, and an integer bias cannot hold it.
    follows_quantized = not program.options.dequantize
    return with_subgraphs(program, (_dropped(graph, follows_quantized) for graph in program.entry.model.subgraphs))


def _dropped(graph: Subgraph, follows_quantized: bool) -> Subgraph:
    editor = Editor(graph)
    layers = filter(None, (LinearLayer.of(editor, op) for op in graph.ops))
    if not any(map(_has_idle_weights, layers)):
        return graph
    flow = ChannelFlow(editor, follows_quantized=follows_quantized)
    kept = _kept_channels(flow)
    return editor.rewrite(_Narrower(editor, flow, kept).rewrite) if kept else graph


def _has_idle_weights(layer: LinearLayer) -> bool:
    return not (layer.reads.any(axis=0).all() and layer.reads.any(axis=1).all())


def _kept_channels(flow: ChannelFlow) -> dict[int, Array]:
    """By tensor, for those that lose any. Later groups go first, since a filter that is dropped reads nothing."""
    kept: dict[int, Array] = {}
    for group in dict.fromkeys(reversed(flow.groups.values())):
        if group.is_pinned:
            continue
        is_live = _live_channels(flow, group, kept)
        count = _MULTIPLE * max(1, math.ceil(is_live.sum() / _MULTIPLE))
        if count < group.count:
            live_first = np.argsort(~is_live, kind="stable")
            kept.update(dict.fromkeys(group.tensors, np.sort(live_first[:count])))
    return kept


def _live_channels(flow: ChannelFlow, group: Group, kept: dict[int, Array]) -> Array:
    is_live = np.zeros(group.count, bool)
    for layer in group.mixers:
        filters = kept.get(layer.op.outputs[0], slice(None))
        is_read = layer.reads[filters].any(axis=0)
        is_live |= is_read & layer.varying(flow.values[layer.op.operands[0]])
    return is_live


class _Narrower:
    def __init__(self, editor: Editor, flow: ChannelFlow, kept: dict[int, Array]) -> None:
        self._editor = editor
        self._flow = flow
        self._kept = kept
        self._narrow = {index: editor.new(self._narrowed(index)) for index in sorted(kept)}

    def _narrowed(self, index: int) -> Tensor:
        tensor = self._editor.tensors[index]
        channels = tuple(self._kept[index].tolist())
        tensor = replace(tensor, channels_of=(index, channels))
        if not tensor.shape:
            return tensor
        count = len(channels)
        return replace(tensor, shape=(*tensor.shape[:-1], count), default_shape=(*tensor.default_shape[:-1], count))

    def rewrite(self, op: Op) -> bool:
        if self._kept.keys().isdisjoint(op.operands + op.outputs):
            return False
        y = op.outputs[0]
        inputs = [index if index is None else self._narrow.get(index, index) for index in op.inputs]
        if layer := LinearLayer.of(self._editor, op):
            inputs[1:] = self._weights(layer)
        elif op.name == "RESHAPE":
            target = self._editor.values(op.inputs[1])
            assert target is not None
            inputs[1] = self._editor.integers([*target[:-1], len(self._kept[y])])
            op = replace(op, options={"new_shape": ()})
        elif facts(op.name).elementwise:
            for position, index in enumerate(op.inputs):
                constant = self._editor.weights(index)
                if constant and constant.data.size > 1:
                    inputs[position] = self._editor.add_weights(constant.take(self._kept[y], -1))
        self._editor.ops.append(replace(op, inputs=tuple(inputs), outputs=(self._narrow.get(y, y),)))
        return True

    def _weights(self, layer: LinearLayer) -> list[int]:
        x = layer.op.operands[0]
        y = layer.op.outputs[0]
        kernel = layer.kernel
        bias = layer.bias
        if x in self._kept:
            kernel = kernel.take(self._kept[x], -1)
            if not layer.is_depthwise:
                bias = self._bias_with_dropped_channels(layer)
        if y in self._kept:
            if not layer.is_depthwise:
                kernel = kernel.take(self._kept[y], 0)
            bias = bias and bias.take(self._kept[y], 0)
        return [self._editor.add_weights(weights) for weights in (kernel, bias) if weights]

    def _bias_with_dropped_channels(self, layer: LinearLayer) -> Weights | None:
        x = layer.op.operands[0]
        values = self._flow.values[x]
        is_dropped_constant = ~layer.varying(values)
        is_dropped_constant[self._kept[x]] = False
        share = layer.share_of(is_dropped_constant, values)
        if not share.any():
            return layer.bias
        of_x = self._editor.tensors[x].quantization
        of_kernel = layer.kernel.tensor.quantization
        if of_x is None or of_kernel is None:
            return Weights(Tensor.constant((layer.real_bias() + share).astype(np.float32)))
        # An integer bias counts in products of one step of each, so the share is a whole number of them.
        unit = of_x.scale.item() * of_kernel.scale.astype(np.float64)
        units = np.round(np.divide(share, unit, out=np.zeros_like(share), where=unit != 0))
        if layer.bias:
            units += layer.bias.data
        scale = of_x.scale * of_kernel.scale
        bounds = np.iinfo(np.int32)
        data = np.clip(units, bounds.min, bounds.max).astype(np.int32)
        return Weights(Tensor.constant(data, Quantization(scale, np.zeros(scale.shape, np.int64))))
