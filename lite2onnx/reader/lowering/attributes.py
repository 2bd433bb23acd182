"""The attributes of a TensorFlow operator: a NodeDef under its Flex name, and a flexbuffer map under its bare one."""

import contextlib
import re
import struct
from collections.abc import Iterator, Mapping
from typing import Any

from flatbuffers import flexbuffers

# Field numbers, from TensorFlow's node_def.proto, attr_value.proto and tensor_shape.proto.
_ATTRIBUTES = 5
_KEY, _VALUE = 1, 2
_LIST, _TEXT, _INTEGER, _FLOAT, _BOOLEAN, _TYPE, _SHAPE = range(1, 8)
_DIMENSION, _SIZE = 2, 1

_TYPE_NAMES = {
    1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 9: "int64", 10: "bool", 17: "uint16",
    19: "float16", 22: "uint32", 23: "uint64",
}  # fmt: skip
_TELLS_NOTHING = re.compile(
    r"T(?!runcate)\w*|U|N|SrcT|DstT|Index|dtype|(key|value|output)_dtype|(index|out|output|shape)_type|out_idx"
    r"|use_cudnn_on_gpu|grad_[abxy]|_\w*"
)
"""The types and counts that the tensors repeat, and hints to TensorFlow's own runtime."""


def attributes_of(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those attributes that bear on the result, from a custom operator's options. Damaged bytes stay `raw_options`."""
    with contextlib.suppress(Exception):  # neither format has a signature, so any failure means another
        options = _of_node(flexbuffers.GetRoot(options["raw_options"]).AsVector[1].AsStringBytes)
    attributes = {name: value for name, value in options.items() if not _TELLS_NOTHING.fullmatch(name)}
    if attributes.get("bad_indices_policy") in ("", "DEFAULT", "ERROR"):
        del attributes["bad_indices_policy"]
    return attributes


def _of_node(node: bytes) -> dict[str, Any]:
    entries = (dict(_fields(entry)) for number, entry in _fields(node) if number == _ATTRIBUTES)
    return {entry[_KEY].decode(): _value(*_fields(entry[_VALUE])[-1]) for entry in entries}


def _value(kind: int, data: Any) -> Any:
    """Lists and shapes are tuples, and types go by NumPy's names. A tensor or a function stays bytes."""
    if kind == _LIST:
        return tuple(_value(number, entry) for number, field in _fields(data) for entry in _unpacked(number, field))
    if kind == _TEXT:
        return data.decode(errors="replace")
    if kind == _INTEGER:
        return (data + 2**63) % 2**64 - 2**63
    if kind == _FLOAT:
        return struct.unpack("<f", struct.pack("<I", data))[0]
    if kind == _BOOLEAN:
        return bool(data)
    if kind == _TYPE:
        return _TYPE_NAMES.get(data, f"TensorFlow's type {data}")
    if kind == _SHAPE:
        dimensions = (dict(_fields(field)) for number, field in _fields(data) if number == _DIMENSION)
        return tuple(_value(_INTEGER, dimension.get(_SIZE, 0)) for dimension in dimensions)
    return _as_bytes(data)


def _unpacked(kind: int, field: Any) -> Iterator[Any]:
    """The entries of one field of a list. Numbers are usually packed into one."""
    if kind not in (_INTEGER, _FLOAT, _BOOLEAN, _TYPE) or not isinstance(field, bytes):
        yield field
    elif kind == _FLOAT:
        yield from (bits for (bits,) in struct.iter_unpack("<I", field))
    else:
        for varint in re.findall(rb"[\x80-\xff]{0,9}[\x00-\x7f]", field):
            yield sum((byte & 0x7F) << 7 * place for place, byte in enumerate(varint))


def _fields(message: bytes) -> list[tuple[int, Any]]:
    """A message of which we have no schema is all unknown fields."""
    from google.protobuf import empty_pb2, unknown_fields  # slow to load, and few models need it

    parsed = empty_pb2.Empty.FromString(_as_bytes(message))
    return [(field.field_number, field.data) for field in unknown_fields.UnknownFieldSet(parsed)]


def _as_bytes(field: Any) -> bytes:
    """A damaged field may be a number, of which `bytes` would make as many zeros."""
    return memoryview(field).tobytes()
