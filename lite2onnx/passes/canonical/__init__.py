"""Rewrites that every target starts with."""

from lite2onnx.passes.canonical.dead_channels import drop_dead_channels
from lite2onnx.passes.canonical.operands import relabel_constants
from lite2onnx.passes.canonical.padding import fold_spatial_pad, keep_pad_before_pool
from lite2onnx.passes.canonical.tails import keep_logistic_tails
from lite2onnx.passes.scope import Pass, on_every_subgraph

PASSES: tuple[Pass, ...] = (
    on_every_subgraph(relabel_constants),
    on_every_subgraph(fold_spatial_pad),
    on_every_subgraph(keep_pad_before_pool),
    drop_dead_channels,
    keep_logistic_tails,
)
