"""The options of custom operators: a flexbuffer map, or a C struct."""

import struct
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
    if name in _STRUCTS:
        return _struct(name, raw)
    return map_options(raw)


def map_options(raw: bytes) -> dict[str, Any]:
    """The entries of a flexbuffer map. Bytes in no known format come back whole, as `raw_options`."""
    if not raw:
        return {}
    try:
        root = flexbuffers.GetRoot(raw)
        if root.IsMap:
            return dict(_Decoder(4 * len(raw)).decode(root))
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


class _Decoder:
    """Like `node.Value`, but values that refer to each other run out of budget instead of time or memory."""

    def __init__(self, budget: int) -> None:
        self._budget = budget

    def decode(self, node: Any) -> Any:
        self._spend(1)
        if node.IsMap:
            keys = node.AsMap.Keys
            values = node.AsMap.Values
            return {self.decode(keys[i]): self.decode(values[i]) for i in range(len(keys))}
        for kind in ("Vector", "TypedVector", "FixedTypedVector"):
            if getattr(node, f"Is{kind}") and not node.IsString:
                elements = getattr(node, f"As{kind}")
                return tuple(self.decode(elements[i]) for i in range(len(elements)))
        if isinstance(value := node.Value, str | bytes):
            self._spend(len(value) // 8)
        return value

    def _spend(self, amount: int) -> None:
        self._budget -= amount
        if self._budget < 0:
            raise ValueError("more values than bytes")
