"""Dataclasses to and from data that JSON can hold, bit for bit.

The names of the fields are the format: renaming one calls for a new version in whatever stores it.
"""

import base64
import math
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

_ARRAY_TYPES = {"float32": "<f4", "float64": "<f8"}


def to_plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, np.ndarray):
        data = value.astype(_ARRAY_TYPES[value.dtype.name]).tobytes()
        return {"dtype": value.dtype.name, "shape": list(value.shape), "base64": base64.b64encode(data).decode()}
    if isinstance(value, tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    return value


def from_plain(kind: Any, data: Any, parameter: type | None = None) -> Any:
    """The value of type `kind`, in which a type variable stands for `parameter`.

    Data of another form raises KeyError, TypeError or ValueError.
    """
    if isinstance(kind, TypeVar):
        kind = parameter
    origin = get_origin(kind) or kind
    if origin in (Union, UnionType):  # every union here is `T | None`
        return None if data is None else from_plain(get_args(kind)[0], data, parameter)
    if origin is tuple:
        return tuple(from_plain(get_args(kind)[0], item, parameter) for item in data)
    if origin in (bool, int, float, str):
        return origin(data)
    if is_dataclass(origin):
        hints = get_type_hints(origin)
        values = {field.name: from_plain(hints[field.name], data[field.name], parameter) for field in fields(origin)}
        return origin(**values)  # type: ignore[operator]
    if hasattr(origin, "_fields"):  # a named tuple of floats
        return origin(*map(float, data))
    array = np.frombuffer(base64.b64decode(data["base64"], validate=True), _ARRAY_TYPES[data["dtype"]])
    return array.astype(data["dtype"]).reshape(data["shape"])
