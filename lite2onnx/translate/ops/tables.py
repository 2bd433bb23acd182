"""Lookup tables, and comparing strings. The reader has made constants of each table's keys and values."""

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.model import Array
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import concat, count_up_to, take, where
from lite2onnx.translate.registry import translates


def _places(g: Builder, keys: Array, wanted: Value) -> Value:
    """Where each of `wanted` is among the sorted, distinct `keys`, or their number if it is none of them."""
    if wanted.dtype.kind == "O":
        # Standard ONNX cannot even compare strings before opset 19.
        attributes = {
            "keys_strings": keys.tolist(),
            "values_int64s": list(range(len(keys))),
            "default_int64": len(keys),
        }
        (name,) = g.graph.add("LabelEncoder", [g.name_of(g.view(wanted))], 1, attributes, domain="ai.onnx.ml")
        return g.placeholder(name, np.dtype(np.int64), wanted.shape)
    if int(keys[-1]) - int(keys[0]) == len(keys) - 1:  # no gaps, as in a list of labels
        is_key = (wanted >= keys[0].item()) & (wanted <= keys[-1].item())
        return where(is_key, g.cast(wanted - keys[0].item(), np.int64), len(keys))
    table = g.const(keys)
    nearest = g.map("Max", count_up_to(g, table, wanted) - 1, 0)
    return where(take(g, table, nearest).equals(wanted), nearest, len(keys))


@translates("HASHTABLE_FIND", kind="bits")
def find(g: Builder, keys: Value, values: Value, wanted: Value, default: Value) -> Value:
    """Of equal keys, the first counts."""
    if keys.shape != values.shape or keys.dtype != wanted.dtype or values.dtype != default.dtype:
        raise Malformed("its table's keys and values do not fit each other, or what is looked up")
    if not keys.size:
        return g.emit("Expand", g.reshape(default, []), wanted.dims(), shape=wanted.shape)
    distinct, firsts = np.unique(keys.array, return_index=True)
    choices = concat(g, [g.const(values.array.ravel()[firsts]), g.reshape(default, [1])], 0)
    return take(g, choices, _places(g, distinct, wanted))


def strings_equal(g: Builder, a: Value, b: Value) -> Value:
    constant, other = (a, b) if a.is_constant else (b, a)
    if a.dtype != b.dtype:
        raise Malformed("it compares a string with a number")
    if not constant.is_constant or not constant.size:
        raise UnsupportedError("a comparison of two strings that are both computed; do that step outside the model")
    distinct, places = np.unique(constant.array, return_inverse=True)
    return _places(g, distinct, other).equals(places.reshape(constant.array.shape).astype(np.int64))
