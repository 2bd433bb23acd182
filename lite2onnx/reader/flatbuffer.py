"""A `.tflite` file to a `Model`."""

import hashlib
import logging
import struct
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import numpy as np
import tflite

from lite2onnx.errors import InvalidModelError
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.model import Array, Metadata, Model, Op, Signature, Subgraph
from lite2onnx.reader.bundle import ZIP_ERRORS, is_bundle, read_bundle
from lite2onnx.reader.custom_options import custom_options
from lite2onnx.reader.metadata import read_metadata
from lite2onnx.reader.options import builtin_options, operator_name
from lite2onnx.reader.source import Source, is_tflite, not_a_model, read_bytes
from lite2onnx.reader.tables import integers, items, text, vector
from lite2onnx.reader.tensors import TensorReader
from lite2onnx.reader.validate import validate

log = logging.getLogger(__name__)

# What the flatbuffers runtime raises on an offset that leads nowhere.
_BAD_OFFSET = (struct.error, AttributeError, LookupError, OverflowError, TypeError, ValueError)


def read_model(source: Source, limits: Limits = DEFAULT_LIMITS) -> Model:
    data = read_bytes(source)
    if is_bundle(data):
        names = ", ".join(read_bundle(data, limits))
        raise InvalidModelError(f"this is a bundle of models ({names}); open it with Runner.from_task")
    if not is_tflite(data):
        raise not_a_model(data)
    try:
        model = _Parser(data, limits).model()
    except _BAD_OFFSET as error:
        raise InvalidModelError("the model is truncated or damaged: an offset leads outside the file") from error
    validate(model, limits)
    return model


class _Parser:
    def __init__(self, data: bytes, limits: Limits) -> None:
        self._data = data
        self._limits = limits
        self._root = root = tflite.Model.GetRootAs(data)
        self._buffers = [self._buffer(table) for table in items(root.Buffers, root.BuffersLength())]
        self._codes = [_blank_op(table) for table in items(root.OperatorCodes, root.OperatorCodesLength())]
        self._tensors = TensorReader(self._buffers, limits)

    def model(self) -> Model:
        root = self._root
        return Model(
            subgraphs=tuple(map(self._subgraph, items(root.Subgraphs, root.SubgraphsLength()))),
            signatures=tuple(map(_signature, items(root.SignatureDefs, root.SignatureDefsLength()))),
            metadata=self._metadata(),
            description=text(root.Description()),
            sha256=hashlib.sha256(self._data).hexdigest(),
        )

    def _buffer(self, table: Any) -> Array:
        return self._after_flatbuffer(table.Offset(), table.Size(), vector(table.DataAsNumpy()))

    def _after_flatbuffer(self, offset: int, size: int, inline: Array) -> Array:
        """Large models keep data beyond the flatbuffer. Offsets 0 and 1 mean that it is inline."""
        return np.frombuffer(self._data, np.uint8, size, offset) if offset > 1 else inline

    def _subgraph(self, table: Any) -> Subgraph:
        return Subgraph(
            name=text(table.Name()),
            tensors=self._tensors.read_all(items(table.Tensors, table.TensorsLength())),
            ops=tuple(self._op(op, i) for i, op in enumerate(items(table.Operators, table.OperatorsLength()))),
            inputs=integers(table.InputsAsNumpy()),
            outputs=integers(table.OutputsAsNumpy()),
        )

    def _op(self, table: Any, position: int) -> Op:
        if table.OpcodeIndex() >= len(self._codes):
            raise InvalidModelError(f"operator code index {table.OpcodeIndex()} is out of range")
        blank = self._codes[table.OpcodeIndex()]
        if blank.is_custom:
            raw = self._after_flatbuffer(
                table.LargeCustomOptionsOffset(), table.LargeCustomOptionsSize(), vector(table.CustomOptionsAsNumpy())
            )
            options = custom_options(blank.name, raw.tobytes())
            explicit = frozenset(options)
        else:
            options, explicit = builtin_options(blank.name, table)
        return replace(
            blank,
            inputs=tuple(None if index == -1 else index for index in integers(table.InputsAsNumpy())),
            outputs=integers(table.OutputsAsNumpy()),
            options=MappingProxyType(options),
            explicit=explicit,
            intermediates=integers(table.IntermediatesAsNumpy()),
            position=position,
        )

    def _metadata(self) -> Metadata:
        for entry in items(self._root.Metadata, self._root.MetadataLength()):
            if entry.Name() == b"TFLITE_METADATA":
                try:
                    return read_metadata(self._buffers[entry.Buffer()].tobytes(), self._data, self._limits)
                except (*_BAD_OFFSET, *ZIP_ERRORS) as error:
                    log.warning("the model's metadata is damaged, and is left out: %s", error)
        return Metadata()


def _blank_op(code: Any) -> Op:
    name = operator_name(code)
    is_custom = name == "CUSTOM"
    return Op(text(code.CustomCode()) if is_custom else name, (), (), is_custom=is_custom, version=code.Version())


def _signature(table: Any) -> Signature:
    inputs, outputs = (
        tuple((text(entry.Name()), entry.TensorIndex()) for entry in entries)
        for entries in (items(table.Inputs, table.InputsLength()), items(table.Outputs, table.OutputsLength()))
    )
    return Signature(text(table.SignatureKey()), table.SubgraphIndex(), inputs, outputs)
