"""The options of a Flex operator: the attributes of the TensorFlow NodeDef that the converter packs into it."""

from typing import Any

from flatbuffers import flexbuffers

# Field numbers, from TensorFlow's node_def.proto and attr_value.proto.
_ATTRIBUTES = 5
_KEY, _VALUE = 1, 2
_INTEGER, _BOOLEAN, _TYPE = 3, 5, 6
_TYPE_NAMES = {
    1: "float32",
    2: "float64",
    3: "int32",
    4: "uint8",
    5: "int16",
    6: "int8",
    9: "int64",
    10: "bool",
    17: "uint16",
    19: "float16",
    22: "uint32",
    23: "uint64",
}


def flex_options(raw: bytes) -> dict[str, Any]:
    """Integers and booleans as they are, types by NumPy's names, and any other attribute as its bytes."""
    node = flexbuffers.GetRoot(raw).AsVector[1].AsStringBytes
    entries = (dict(_fields(entry)) for number, entry in _fields(node) if number == _ATTRIBUTES)
    options = {entry[_KEY].decode(): _value(entry[_VALUE]) for entry in entries}
    return {name: value for name, value in options.items() if name not in ("shape_type", "Tshape")}  # operands' types


def _value(message: bytes) -> Any:
    fields = dict(_fields(message))
    if _INTEGER in fields:
        return (fields[_INTEGER] + 2**63) % 2**64 - 2**63
    if _BOOLEAN in fields:
        return bool(fields[_BOOLEAN])
    if _TYPE in fields:
        return _TYPE_NAMES.get(fields[_TYPE], f"TensorFlow's type {fields[_TYPE]}")
    return message


def _fields(message: bytes) -> list[tuple[int, Any]]:
    """A message of which we have no schema is all unknown fields."""
    from google.protobuf import empty_pb2, unknown_fields  # slow to load, and few models need it

    parsed = empty_pb2.Empty.FromString(bytes(message))
    return [(field.field_number, field.data) for field in unknown_fields.UnknownFieldSet(parsed)]
