"""The options of custom operators: a flexbuffer map, or a C struct."""

import struct
from collections.abc import Iterator
from typing import Any

from flatbuffers import flexbuffers

from lite2onnx.errors import InvalidModelError

_POOL = ("padding", "stride_w", "stride_h", "filter_width", "filter_height", "fused_activation_function")
_STRUCTS = {
    "Convolution2DTransposeBias": _POOL[:3],
    "MaxPoolingWithArgmax2D": _POOL,
    "MaxUnpooling2D": _POOL,
}
# The C API's enums; its padding is numbered differently from the schema's.
_ENUMS = {
    "padding": ("UNKNOWN", "SAME", "VALID"),
    "fused_activation_function": ("NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT", "SIGMOID"),
}


def custom_options(name: str, raw: bytes) -> dict[str, Any]:
    """Options by name. Bytes in no known format come back whole, as `raw_options`."""
    if name in _STRUCTS:
        return _struct(name, raw)
    if not raw:
        return {}
    try:
        root = flexbuffers.GetRoot(raw)
        if root.IsMap:
            return dict(_decode(root, iter(range(4 * len(raw)))))
    except Exception:  # flexbuffers have no signature: any failure means that this is not one
        pass
    return {"raw_options": raw}


def _struct(name: str, raw: bytes) -> dict[str, Any]:
    fields = _STRUCTS[name]
    if len(raw) < 4 * len(fields):
        raise InvalidModelError(f"the options of {name} have {len(raw)} bytes, and need {4 * len(fields)}")
    options: dict[str, Any] = dict(zip(fields, struct.unpack_from(f"<{len(fields)}i", raw), strict=True))
    for key in options.keys() & _ENUMS.keys():
        if not 0 <= options[key] < len(_ENUMS[key]):
            raise InvalidModelError(f"the option {key} of {name} has the unknown value {options[key]}")
        options[key] = _ENUMS[key][options[key]]
    return options


def _decode(node: Any, budget: Iterator[int]) -> Any:
    """Like `node.Value`, but a map that refers to itself runs out of budget instead of time."""
    if next(budget, None) is None:
        raise ValueError("more values than bytes")
    if node.IsMap:
        keys, values = node.AsMap.Keys, node.AsMap.Values
        return {keys[i].AsKey: _decode(values[i], budget) for i in range(len(keys))}
    for kind in ("Vector", "TypedVector", "FixedTypedVector"):
        if getattr(node, f"Is{kind}") and not node.IsString:
            elements = getattr(node, f"As{kind}")
            return tuple(_decode(elements[i], budget) for i in range(len(elements)))
    return node.Value
