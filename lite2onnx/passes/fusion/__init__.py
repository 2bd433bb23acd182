"""Rewrites that match a pattern and put one internal operator in its place, which has a translator like any other."""

from lite2onnx.passes.fusion.loops import loops_as_scans
from lite2onnx.passes.scope import Pass

PASSES: tuple[Pass, ...] = (loops_as_scans,)
