"""Portable forms of elementwise operators."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lite2onnx.targets import equivalents
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import where
from lite2onnx.translate.builder.nodes import element_type

_INTEGER_TYPES = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")


def cast(g: Builder, x: Value, *, to: int) -> Value | None:
    """ONNX truncates a float on its way to an integer, and OpenCV 4 rounds it. So it is made whole first."""
    if x.dtype.kind == "f" and to in (element_type(np.dtype(name)) for name in _INTEGER_TYPES):
        whole = g.map("Floor", g.map("Relu", x)) - g.map("Floor", g.map("Relu", -x))
        return g.emit("Cast", whole, to=to)
    return equivalents.cast_to_bool(g, x, to=to)


def logical(combine: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    """OpenCV 4 has no And or Or, and WebGPU no Or."""

    def rule(g: Builder, a: Value, b: Value) -> Value:
        return combine(g.cast(a, np.float32), g.cast(b, np.float32)) > 0.5

    return rule


def _elementwise(g: Builder, op_type: str, *operands: Value, **attributes: Any) -> Value:
    """OpenCV 4 has no vectors. It takes some for rows and others for columns, so here they are given more axes."""
    rank = max(x.rank for x in operands)
    if rank == 1:
        rows = (g.unsqueeze(x, [0]) if x.rank else x for x in operands)
        return g.squeeze(g.map(op_type, *rows, **attributes), [0])
    widened = (g.unsqueeze(x, range(rank - 1)) if x.rank == 1 and not x.is_constant else x for x in operands)
    return g.map(op_type, *widened, **attributes)


def without_vectors(op_type: str) -> Callable[..., Value]:
    return lambda g, *operands, **attributes: _elementwise(g, op_type, *operands, **attributes)


def add(g: Builder, a: Value, b: Value) -> Value:
    """Two sums become differences, which OpenCV does not try to fuse."""
    if a.dtype.kind == "f":
        # It crashes when it recognizes a GELU that is spelled out, by its 1 + tanh.
        for term, other in ((a, b), (b, a)):
            if term.is_constant and term.size == 1 and term.array.item() == 1:
                return other - -term
        # OpenCV 5 fuses a sum into the convolution before it, and then cannot broadcast the other term.
        if a.rank == b.rank > 2 and a.shape != b.shape and not (a.is_constant or b.is_constant):
            larger, smaller = sorted((a, b), key=lambda x: x.shape.count(1))
            return larger - -smaller
    return _elementwise(g, "Add", a, b)


def equal(g: Builder, a: Value, b: Value) -> Value:
    """OpenCV 5, tract and TensorRT compare only numbers."""
    if a.dtype.kind == "b":
        return _elementwise(g, "Equal", g.cast(a, np.float32), g.cast(b, np.float32))
    return _elementwise(g, "Equal", a, b)


def _is_signed_data(a: Value, b: Value) -> bool:
    """Scalars of int64 are sizes, which are never negative, and which runtimes must still be able to follow."""
    return a.dtype.kind == "i" and (a.dtype != np.int64 or a.rank + b.rank > 0)


def mod(g: Builder, a: Value, b: Value, *, fmod: int = 0) -> Value:
    """tract gives a remainder of int64 the dividend's sign, where it should have the divisor's."""
    remainder = _elementwise(g, "Mod", a, b, fmod=fmod)
    if fmod or a.dtype != np.int64 or not _is_signed_data(a, b):
        return remainder
    return where(_signs_differ(g, remainder, b), remainder + b, remainder)


def div(g: Builder, a: Value, b: Value) -> Value:
    """Of an integer quotient, OpenCV 4 keeps the fraction and OpenVINO rounds it down. So the remainder goes first."""
    if a.dtype == np.int32:
        a = a - g.map("Mod", a, b, fmod=1)
    elif _is_signed_data(a, b):  # ONNX Runtime's fmod is not exact for int64
        floored = a % b
        a = a - where(_signs_differ(g, floored, a), floored - b, floored)
    return _elementwise(g, "Div", a, b)


def _signs_differ(g: Builder, a: Value, b: Value) -> Value:
    """False where either is zero."""
    return g.cast(a, np.float32) * g.cast(b, np.float32) < 0


def clip(g: Builder, x: Value, low: Value | None = None, high: Value | None = None) -> Value | None:
    """OpenCV and TensorRT clip only floats, and OpenCV 4 no vectors."""
    if x.dtype.kind == "f":
        return g.squeeze(g.map("Clip", g.unsqueeze(x, [0]), low, high), [0]) if x.rank == 1 else None
    if low is not None:
        x = g.map("Max", x, low)
    return x if high is None else g.map("Min", x, high)
