"""int32 where it will do. WebGPU has almost no int64 kernels, and translators widen indices freely.

    before: Equal(Unsqueeze(Cast(x, int64)), 3)
    after:  Equal(Unsqueeze(x), 3)

A node that cannot overflow works on the int32 values, and its result is widened instead. That Cast is dropped in turn
if the next node can do without it.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lite2onnx.targets.equivalents import Rule
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.nodes import element_type

_INT32 = np.dtype(np.int32)
_FIRST, _ALL = slice(1), slice(None)
_DATA_INPUTS = {
    **dict.fromkeys(["Expand", "Gather", "Reshape", "Squeeze", "Tile", "Transpose", "Unsqueeze"], _FIRST),
    **dict.fromkeys(["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"], _ALL),
    **dict.fromkeys(["Clip", "Max", "Min"], _ALL),
    "Where": slice(1, None),
}


def rules() -> list[tuple[str, Rule]]:
    return [("Cast", _cast), *((op_type, partial(_in_int32, op_type)) for op_type in _DATA_INPUTS)]


def _cast(g: Builder, x: Value, *, to: int) -> Value | None:
    if x.dtype == np.int64 and (narrow := _narrow(g, x)) is not None:
        return narrow if to == element_type(_INT32) else g.emit("Cast", narrow, to=to)
    if x.dtype == _INT32 and to == element_type(np.dtype(np.int64)):
        wide = g.emit("Cast", x, to=to)
        g.graph.memo.narrow[wide.name] = x.name
        return wide
    return None


def _in_int32(op_type: str, g: Builder, *inputs: Value | None, **attributes: Any) -> Value | None:
    operands = list(inputs)
    data = operands[_DATA_INPUTS[op_type]]
    if any(x is None or x.dtype != np.int64 for x in data):
        return None
    narrowed = [_narrow(g, x) for x in data if x is not None]
    if any(x is None for x in narrowed) or all(x is not None and x.is_constant for x in narrowed):
        return None
    operands[_DATA_INPUTS[op_type]] = narrowed
    if op_type in ("Expand", "Reshape") and not all(x is not None and x.is_constant for x in inputs[1:]):
        return None  # ONNX cannot infer the result's rank
    result = g.emit(op_type, *operands, **attributes)
    return g.cast(result, np.int64) if result.dtype == _INT32 else result


def _narrow(g: Builder, x: Value) -> Value | None:
    """The same numbers as int32, if they are known to fit."""
    if x.data is not None:
        return g.const(x.data, _INT32) if np.array_equal(x.data.astype(_INT32), x.data) else None
    name = g.graph.memo.narrow.get(x.name)
    return None if name is None else replace(x, name=name, dtype=_INT32)
