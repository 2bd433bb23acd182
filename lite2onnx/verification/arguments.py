"""Checking the arrays of a call, with a hint for each common mistake."""

import sys
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from lite2onnx.errors import InputError
from lite2onnx.model import Array, Shape
from lite2onnx.model.interface import TensorInfo, describe

_FOREIGN_ENDIAN = "big" if sys.byteorder == "little" else "little"


def bind(inputs: Sequence[TensorInfo], args: Sequence[ArrayLike], kwargs: Mapping[str, ArrayLike]) -> list[Array]:
    """The arrays in the model's order."""
    if kwargs or len(args) != len(inputs):
        args = _by_position(inputs, args, kwargs)
    return [_checked(info, given) for info, given in zip(inputs, args, strict=True)]


def _by_position(
    inputs: Sequence[TensorInfo], args: Sequence[ArrayLike], kwargs: Mapping[str, ArrayLike]
) -> list[ArrayLike]:
    rest = [info.name for info in inputs[len(args) :]]
    if len(args) <= len(inputs) and kwargs.keys() == set(rest):
        return [*args, *(kwargs[name] for name in rest)]
    if len(args) > len(inputs):
        problem = f"{len(args)} arrays were given"
    elif stray := [name for name in kwargs if name not in rest]:
        repeated = any(info.name == stray[0] for info in inputs)
        problem = f"input {stray[0]!r} was given twice" if repeated else f"there is no input {stray[0]!r}"
    else:
        problem = f"input {next(name for name in rest if name not in kwargs)!r} is missing"
    raise InputError(f"{problem}; the model takes {', '.join(map(str, inputs)) or 'nothing'}")


def _checked(info: TensorInfo, given: ArrayLike) -> Array:
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise InputError(f"input {info.name!r} is not an array: {error}") from error
    if info.dtype.hasobject:
        array = _as_strings(info, array)
    if array.dtype == info.dtype and (array.shape == info.shape or fits(array.shape, info.shape)):
        return array
    wanted = describe(info.dtype, info.shape)
    byte_order = "" if array.dtype.isnative else f"{_FOREIGN_ENDIAN}-endian "
    problem = f"input {info.name!r} must be {wanted}, not {byte_order}{describe(array.dtype, array.shape)}"
    hints = _shape_hint(array.shape, info.shape), _dtype_hint(array, info)
    raise InputError("; ".join([problem, *filter(None, hints)]))


def _as_strings(info: TensorInfo, array: Array) -> Array:
    """An array of `str` objects, from one of bytes or of text."""
    items = array.ravel().tolist()
    if not all(isinstance(item, bytes | str) for item in items):
        raise InputError(f"input {info.name!r} must hold strings, as bytes or as text")
    try:
        texts = [(item if isinstance(item, bytes) else item.encode()).decode() for item in items]
    except UnicodeError as error:
        raise InputError(f"input {info.name!r} holds a string that is not UTF-8: {error}") from error
    return np.array(texts, object).reshape(array.shape)


def fits(shape: Sequence[int | None], pattern: Shape) -> bool:
    return len(shape) == len(pattern) and all(want in (None, size) for size, want in zip(shape, pattern, strict=True))


def _shape_hint(shape: tuple[int, ...], wanted: Shape) -> str:
    if fits(shape, wanted):
        return ""
    if fits((1, *shape), wanted):
        return "add the batch axis with x[None]"
    if len(shape) == 4 and fits((shape[0], *shape[2:], shape[1]), wanted):
        return "it looks channel-first: pass x.transpose(0, 2, 3, 1), or open the model with layout='nchw'"
    if len(shape) == 4 and fits((shape[0], shape[3], *shape[1:3]), wanted):
        return "it looks channel-last: pass x.transpose(0, 3, 1, 2)"
    if shape and fits(shape[1:], wanted[1:]) and len(shape) == len(wanted):
        return "for another batch size, open the model with batch="
    return ""


def _dtype_hint(array: Array, info: TensorInfo) -> str:
    if array.dtype == info.dtype:
        return ""
    if not array.dtype.isnative and array.dtype.newbyteorder() == info.dtype:
        return f"change its byte order with x.astype(np.{info.dtype})"
    if info.scale is not None and array.dtype.kind == "f":
        return f"quantize it with round(x / {info.scale:.6g}) + {info.zero_point}"
    if info.dtype.kind == "f" and array.dtype == np.uint8:
        return f"scale pixels to the model's range, as {info.dtype}"
    return f"convert it with x.astype(np.{info.dtype})"
