"""A `.tflite` file to a `Model`."""

import logging
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from lite2onnx.errors import InvalidModelError, LimitError, UnsupportedError
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.model import Array, Metadata, Model, Op, Signature, Subgraph
from lite2onnx.reader import external, integrity
from lite2onnx.reader.archives import ZIP_ERRORS
from lite2onnx.reader.bundle import is_bundle, model_names
from lite2onnx.reader.custom_options import custom_options, map_options
from lite2onnx.reader.lowering import lowered
from lite2onnx.reader.metadata import read_metadata
from lite2onnx.reader.narrow_types import with_narrowing
from lite2onnx.reader.options import builtin_options, operator_name
from lite2onnx.reader.repairs import with_scratch_memory, without_idle_scales, without_overwritten_variables
from lite2onnx.reader.rounded_rows import with_rounded_rows
from lite2onnx.reader.schema import tflite
from lite2onnx.reader.source import Source, is_tflite, not_a_model, read_bytes
from lite2onnx.reader.tables import Damage, Fields, File, children, integers, text, vector
from lite2onnx.reader.tensors import TensorReader
from lite2onnx.reader.validate import validate

log = logging.getLogger(__name__)

_SCHEMA_VERSION = 3
# The slots of the vectors of tables.
_CODES, _SUBGRAPHS, _BUFFERS, _METADATA, _SIGNATURES = 1, 2, 4, 6, 7  # in a model
_TENSORS, _OPERATORS = 0, 3  # in a subgraph
_INPUTS, _OUTPUTS = 0, 1  # in a signature
_LEFT_OUT = -1


def read_model(source: Source, limits: Limits = DEFAULT_LIMITS) -> Model:
    data = read_bytes(source)
    if is_bundle(data):
        names = ", ".join(model_names(data, limits))
        raise InvalidModelError(f"this is a bundle of models ({names}); open it with Runner.from_task")
    if not is_tflite(data):
        raise not_a_model(data)
    try:
        parser = _Parser(data, limits)
        model = parser.model()
        parser.check_ending()
    except Damage as error:
        raise integrity.explain(data, error) from error
    except MemoryError as error:
        raise LimitError("there is not enough memory for the model's weights") from error
    validate(model, limits)
    model = lowered(model)
    model = replace(model, subgraphs=tuple(with_rounded_rows(with_narrowing(graph)) for graph in model.subgraphs))
    return replace(model, metadata=parser.metadata())


class _Parser:
    def __init__(self, data: bytes, limits: Limits) -> None:
        self._file = File(data, limits)
        self._root = root = self._file.root().seen_as(tflite.Model)
        self._detached = False
        self._buffers = [self._buffer(table) for table in children(root, _BUFFERS, tflite.Buffer)]
        self._codes = [_bare_op(table) for table in children(root, _CODES, tflite.OperatorCode)]
        self._named_buffers = {table.Name(): table.Buffer() for table in children(root, _METADATA, tflite.Metadata)}
        self._tensors = TensorReader(self._buffers, external.ExternalBuffers(Fields.of(root)), self._file)
        if root.Version() > _SCHEMA_VERSION:
            raise UnsupportedError(f"the model is in version {root.Version()} of the format, not {_SCHEMA_VERSION}")

    @property
    def extent(self) -> int:
        return self._file.extent

    def model(self) -> Model:
        root = self._root
        subgraphs = tuple(map(self._subgraph, children(root, _SUBGRAPHS, tflite.SubGraph)))
        return Model(
            subgraphs=subgraphs,
            marks_ranks=any(tensor.has_rank for graph in subgraphs for tensor in graph.tensors),
            signatures=tuple(map(_signature, children(root, _SIGNATURES, tflite.SignatureDef))),
            description=text(root.Description()),
            sha256=external.sha256_of(self._file.data),
        )

    def check_ending(self) -> None:
        origin = _address(self._file.view(0, 1))
        starts = [(_address(buffer) - origin, buffer.size) for buffer in self._buffers if buffer.size]
        spans = [range(start, start + size) for start, size in starts]
        integrity.check_ending(self._file.data, self.extent, spans, self._detached)

    def _buffer(self, table: Any) -> Array:
        return self._after_flatbuffer(table.Offset(), table.Size(), Fields.of(table).blob(0))

    def _after_flatbuffer(self, offset: int, size: int, inline: Array) -> Array:
        """Large models keep data beyond the flatbuffer. Offsets 0 and 1 mean that it is inline."""
        self._detached |= offset > 1
        return self._file.view(offset, size) if offset > 1 else inline

    def _subgraph(self, table: Any) -> Subgraph:
        ops = tuple(self._op(op, i) for i, op in enumerate(children(table, _OPERATORS, tflite.Operator)))
        inputs = integers(table.InputsAsNumpy())
        written = {index for op in ops for index in op.outputs}
        graph = Subgraph(
            name=text(table.Name()),
            tensors=self._tensors.read_all(children(table, _TENSORS, tflite.Tensor), inputs, written),
            ops=ops,
            inputs=inputs,
            outputs=integers(table.OutputsAsNumpy()),
        )
        return with_scratch_memory(without_overwritten_variables(without_idle_scales(graph)))

    def _op(self, table: Any, position: int) -> Op:
        if table.OpcodeIndex() >= len(self._codes):
            raise InvalidModelError(f"operator code index {table.OpcodeIndex()} is out of range")
        bare: Op = self._codes[table.OpcodeIndex()]
        if bare.is_custom:
            raw = self._after_flatbuffer(
                table.LargeCustomOptionsOffset(), table.LargeCustomOptionsSize(), vector(table.CustomOptionsAsNumpy())
            )
            self._file.count_read(raw.size)
            options = custom_options(bare.name, raw.tobytes())
            explicit = frozenset(options)
        else:
            options, explicit = builtin_options(bare.name, table)
        attributes = {}
        if bare.name == "STABLEHLO_COMPOSITE" and not bare.is_custom:
            attributes = map_options(bytes(options["composite_attributes"]))
        inputs = integers(table.InputsAsNumpy())
        return replace(
            bare,
            inputs=tuple(None if index == _LEFT_OUT else index for index in inputs),
            outputs=integers(table.OutputsAsNumpy()),
            options=MappingProxyType(options),
            explicit=explicit,
            intermediates=integers(table.IntermediatesAsNumpy()),
            position=position,
            attributes=MappingProxyType(attributes),
        )

    def metadata(self) -> Metadata:
        if (index := self._named_buffers.get(b"TFLITE_METADATA")) is not None:
            try:
                return read_metadata(self._buffers[index].tobytes(), self._file)
            except (Damage, IndexError, *ZIP_ERRORS) as error:
                log.warning("the model's metadata is damaged, and is left out: %s", error)
        return Metadata()


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def _bare_op(code: Any) -> Op:
    """What all operators of one code share."""
    name = operator_name(code)
    if name == "CUSTOM":
        return Op(text(code.CustomCode()), (), (), is_custom=True, version=code.Version())
    return Op(name, (), (), version=code.Version())


def _signature(table: Any) -> Signature:
    inputs, outputs = (
        tuple((text(entry.Name()), entry.TensorIndex()) for entry in children(table, slot, tflite.TensorMap))
        for slot in (_INPUTS, _OUTPUTS)
    )
    return Signature(text(table.SignatureKey()), table.SubgraphIndex(), inputs, outputs)
