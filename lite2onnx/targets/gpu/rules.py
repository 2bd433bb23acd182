"""What is written in place of the ONNX operators that some GPU provider lacks or gets wrong."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

from lite2onnx.targets import equivalents
from lite2onnx.targets.equivalents import Rule
from lite2onnx.targets.gpu import narrowing
from lite2onnx.translate.builder import Builder, Value

_RULES: tuple[tuple[str, Rule], ...] = (
    # Core ML lacks these.
    ("Abs", equivalents.abs_),
    ("Floor", equivalents.floor),
    ("HardSwish", equivalents.hard_swish),
    ("Min", equivalents.min_),
    ("Neg", equivalents.neg),
    ("ReduceL2", equivalents.reduce_l2),
    # WebGPU lacks these.
    ("LogSoftmax", equivalents.log_softmax),
    ("Mod", equivalents.mod),
    ("Or", equivalents.or_),
    ("Round", equivalents.round_),
    ("Sign", equivalents.sign),
    ("SpaceToDepth", equivalents.space_to_depth),
    *narrowing.rules(),
    # WebGPU gets this wrong.
    ("Slice", equivalents.slice_backwards),
    # CUDA lacks this.
    ("Atan", equivalents.atan),
    # DirectML gets these wrong.
    ("Cast", equivalents.cast_to_bool),
    ("Range", equivalents.range_),
    ("Reshape", equivalents.reshape_without_allowzero),
)


def for_all_but(native: Collection[str]) -> Iterator[tuple[str, Rule]]:
    """The rules for a provider that runs the `native` operators as they are, on float32 and float16."""
    for op_type, rule in _RULES:
        yield op_type, partial(_unless_float, rule) if op_type in native else rule


def _unless_float(rule: Rule, g: Builder, x: Value, *others: Value | None, **attributes: Any) -> Value | None:
    return None if x.dtype in (np.float32, np.float16) else rule(g, x, *others, **attributes)
