"""Residual connections that gain a few channels at each block, as BlazeFace's do."""

from lite2onnx.model import Subgraph
from lite2onnx.passes.widening import widen_channels

_BLOCK = 16
_LEAST_SAVING = 1 / 20
"""The share of the operators that must go, to pay for the wider tensors."""


def widen_past_channel_pads(graph: Subgraph) -> Subgraph:
    """
    before: ADD(CONV_2D to 28 channels, PAD(x of 24 channels))
    after:  ADD(CONV_2D to 32 channels, x of 32 channels), with zeros in the new weights
    """
    if not any(op.name == "PAD" for op in graph.ops):
        return graph
    widened = widen_channels(graph, _BLOCK)
    return widened if _launches(widened) <= (1 - _LEAST_SAVING) * _launches(graph) else graph


def _launches(graph: Subgraph) -> int:
    """A SLICE that keeps the whole tensor takes none."""
    slices = (op for op in graph.ops if op.name == "SLICE")
    idle = sum(graph.tensors[op.operands[0]].shape == graph.tensors[op.outputs[0]].shape for op in slices)
    return len(graph.ops) - idle
