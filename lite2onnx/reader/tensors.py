"""Tensors: their types, their constant data and their quantization."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from flatbuffers import number_types

from lite2onnx.errors import InvalidModelError
from lite2onnx.model import Array, DType, Quantization, Shape, Tensor
from lite2onnx.reader import blocks
from lite2onnx.reader.external import ExternalBuffers
from lite2onnx.reader.options import TYPES
from lite2onnx.reader.sparse import densify
from lite2onnx.reader.strings import read_strings
from lite2onnx.reader.tables import Fields, File, child, integers, text, vector

_SUB_BYTE_BITS = {"INT2": 2, "INT4": 4, "UINT4": 4}
_WIDENED = {"INT2": "int8", "INT4": "int8", "UINT4": "uint8", "BFLOAT16": "float32"}
_GROWTH = {"INT2": 4, "INT4": 2, "UINT4": 2, "BFLOAT16": 2}
_NUMPY_TYPES = {"BOOL", "COMPLEX64", "COMPLEX128", "FLOAT16", "FLOAT32", "FLOAT64"} | {
    f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)
}
_EXTERNAL_BUFFER_SLOT = 10
_MAX_RANK = 32
_STRING_GROWTH = 16
"""Four bytes in the file can become a whole Python object."""


class TensorReader:
    def __init__(self, buffers: Sequence[Array], external: ExternalBuffers, file: File) -> None:
        self._buffers = buffers
        self._external = external
        self._file = file
        self._decoded: dict[tuple[int, int, str], Array] = {}

    def read_all(self, tables: Sequence[Any], inputs: Collection[int], written: Collection[int]) -> tuple[Tensor, ...]:
        """Converters leave sparsity tables on computed tensors, and even values on those that are `written` anew."""
        computed = {*inputs, *written}
        # Sparse weights are weighed before any is unpacked, and blockwise scales are themselves tensors.
        tensors: list[Tensor] = []
        index = 0
        try:
            for index, table in enumerate(tables):
                if table.Sparsity() is not None and index not in computed:
                    self._file.count_unpacked(math.prod(_shapes(table)[0]) * _type(table)[1].itemsize)
            for index, table in enumerate(tables):
                sparsity = None if index in computed else child(table, table.Sparsity())
                tensors.append(self._read(table, sparsity, is_written=index in written))
            for index, table in enumerate(tables):
                tensors[index] = _quantized(tensors[index], child(table, table.Quantization()), tensors)
        except ValueError as error:
            raise InvalidModelError(f"tensor {index} is damaged: {error}") from error
        return tuple(tensors)

    def _read(self, table: Any, sparsity: Any, *, is_written: bool) -> Tensor:
        name = text(table.Name())
        type_name, dtype = _type(table)
        default_shape, shape = _shapes(table)
        self._file.limits.check_tensor(default_shape, dtype.itemsize, f"tensor {name!r}")
        raw = self._buffer_of(table)
        if is_written:
            raw = vector(None)

        data = None
        unsupported = ""
        if isinstance(raw, str):
            unsupported = raw
            raw = vector(None)
        elif type_name == "VARIANT" and raw.size:
            unsupported = "a constant TensorList"
        elif type_name == "STRING" and table.IsVariable():
            unsupported = "a variable of strings"
        elif type_name == "STRING" and raw.size:
            self._file.count_unpacked(_STRING_GROWTH * raw.size)
            data, unsupported = read_strings(raw, default_shape)
            shape = default_shape
        elif dtype.kind == "O":
            unsupported = "" if type_name in ("RESOURCE", "STRING", "VARIANT") else f"tensors of type {type_name}"
        elif raw.size or sparsity is not None:
            data = self._decode(raw, type_name, dtype, default_shape, sparsity)
            shape = default_shape
            data.flags.writeable = False
        return Tensor(
            name,
            dtype,
            shape,
            data,
            is_variable=bool(table.IsVariable()),
            has_rank=bool(table.HasRank()),
            default_shape=default_shape,
            type_name=type_name,
            stored_bytes=raw.size,
            unsupported=unsupported,
        )

    def _buffer_of(self, table: Any) -> Array | str:
        """The tensor's bytes, or else why they cannot be had."""
        if external := Fields.of(table).integer(_EXTERNAL_BUFFER_SLOT, number_types.Uint32Flags):
            return self._external.read(external)
        if table.Buffer() >= max(len(self._buffers), 1):
            raise ValueError(f"its buffer index {table.Buffer()} is out of range")
        return self._buffers[table.Buffer()] if self._buffers else vector(None)

    def _decode(self, raw: Array, type_name: str, dtype: DType, shape: tuple[int, ...], sparsity: Any) -> Array:
        count = math.prod(shape)
        values = self._values(raw, type_name, dtype)
        if sparsity is not None:
            return densify(values, shape, sparsity)
        if len(values) < count:
            raise ValueError(f"its buffer of {raw.size} bytes is too short for {type_name}{list(shape)}")
        return values[:count].reshape(shape)

    def _values(self, raw: Array, type_name: str, dtype: DType) -> Array:
        """Tensors that share bytes in the file share them here too."""
        address = raw.__array_interface__["data"][0]
        key = address, raw.size, type_name
        if key not in self._decoded:
            if type_name in _WIDENED or type_name == "BOOL" or address % dtype.alignment:
                self._file.count_unpacked(raw.size * _GROWTH.get(type_name, 1))
            self._decoded[key] = _values(raw, type_name, dtype)
        return self._decoded[key]


def _type(table: Any) -> tuple[str, DType]:
    name = TYPES.get(table.Type(), f"number {table.Type()}")
    if name in _NUMPY_TYPES:
        return name, np.dtype(name.lower())
    return name, np.dtype(_WIDENED.get(name, "object"))


def _shapes(table: Any) -> tuple[tuple[int, ...], Shape]:
    stored = integers(table.ShapeAsNumpy())
    signature = integers(table.ShapeSignatureAsNumpy())
    if len(stored) > _MAX_RANK or any(size < -1 for size in stored):
        raise ValueError(f"its shape {list(stored[:_MAX_RANK])} is impossible")
    if len(signature) != len(stored):
        signature = stored
    sizes = zip(stored, signature, strict=True)
    shape = tuple(None if size < 0 or marked < 0 else size for size, marked in sizes)
    return tuple(abs(size) for size in stored), shape


def _values(raw: Array, type_name: str, dtype: DType) -> Array:
    if bits := _SUB_BYTE_BITS.get(type_name):
        # Lowest bits first. Shifting a field to the top of the byte and back extends its sign.
        at_top = raw[:, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
        unpacked: Array = at_top.view(dtype)
        unpacked >>= 8 - bits
        return unpacked.ravel()
    if type_name == "BFLOAT16":
        return (_values(raw, "UINT16", np.dtype(np.uint16)).astype(np.uint32) << 16).view(np.float32)
    if type_name == "BOOL":
        return raw.astype(bool)
    values = raw[: raw.size - raw.size % dtype.itemsize].view(dtype)
    return values if values.flags.aligned else values.copy()


def _quantized(tensor: Tensor, table: Any, tensors: Sequence[Tensor]) -> Tensor:
    if table is None or tensor.unsupported:
        return tensor
    if table.DetailsType() in (blocks.BLOCKWISE, blocks.MULTI_AXIS):
        return blocks.in_blocks(tensor, table.DetailsType(), child(table, table.Details()), tensors)
    if table.DetailsType():
        return replace(tensor, unsupported="custom quantization")
    scale = vector(table.ScaleAsNumpy()).astype(np.float32)
    zero_point = vector(table.ZeroPointAsNumpy()).astype(np.int64)
    if tensor.dtype.kind not in "iu" or not scale.size:  # converters leave ranges on float tensors
        return tensor
    if not scale.any():  # on plain integers, or on weights that are all zero: `without_idle_scales` tells which
        zeros = Quantization(np.zeros(1, np.float32), np.zeros(1, np.int64))
        return replace(tensor, quantization=None if tensor.data is None else zeros)
    if not np.isfinite(scale).all() or (scale < 0).any():
        raise ValueError("its quantization scale is negative or not finite")
    if zero_point.size not in (1, scale.size):
        raise ValueError(f"it has {scale.size} scales and {zero_point.size} zero points")
    bounds = np.iinfo(tensor.dtype)
    if (zero_point < bounds.min).any() or (zero_point > bounds.max).any():
        raise ValueError(f"its zero point does not fit {tensor.dtype}")
    # Old converters give a bias the axis of its weights.
    axis = table.QuantizedDimension() if scale.size > 1 and len(tensor.shape) > 1 else 0
    if scale.size > 1 and (axis < 0 or tensor.default_shape[axis : axis + 1] != (scale.size,)):
        raise ValueError(f"its {scale.size} scales do not match axis {axis} of {list(tensor.default_shape)}")
    if scale.size > 1:  # an open size could be no other
        tensor = replace(tensor, shape=(*tensor.shape[:axis], scale.size, *tensor.shape[axis + 1 :]))
    return replace(tensor, quantization=Quantization(scale, np.broadcast_to(zero_point, scale.shape), axis))
