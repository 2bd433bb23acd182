"""The options of a Flex operator as TensorFlow's converter writes them: its name and a NodeDef, in a flexbuffer."""

import struct

import numpy as np
from flatbuffers import flexbuffers

_TYPES = {"float32": 1, "float64": 2, "int32": 3, "int64": 9}


def flex_options(name, attributes):
    """An attribute is a number, a bool, text, a NumPy dtype, or a tuple of one of those."""
    entries = (_field(5, _field(1, key.encode()) + _field(2, _value(value))) for key, value in attributes.items())
    node = _field(2, name.encode()) + b"".join(entries)
    # The builder takes only text, so the bytes go in afterwards.
    stand_in = "#" * len(node)
    return bytes(flexbuffers.Dumps([name, stand_in])).replace(stand_in.encode() + b"\0", node + b"\0")


def _value(value):
    if isinstance(value, tuple):
        return _field(1, _list(value))
    if isinstance(value, str):
        return _field(2, value.encode())
    if isinstance(value, float):
        return b"\x25" + struct.pack("<f", value)
    if isinstance(value, np.dtype):
        return b"\x30" + _varint(_TYPES[value.name])
    return (b"\x28" if isinstance(value, bool) else b"\x18") + _varint(value)


def _list(values):
    if all(isinstance(value, str) for value in values):
        return b"".join(map(_value, values))
    if any(isinstance(value, float) for value in values):
        return _field(4, struct.pack(f"<{len(values)}f", *values))
    return _field(3, b"".join(map(_varint, values)))


def _field(number, payload):
    return bytes([number << 3 | 2]) + _varint(len(payload)) + payload


def _varint(number):
    number = int(number) % 2**64
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])
