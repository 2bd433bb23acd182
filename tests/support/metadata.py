"""TFLite metadata for small models. A table is a dict by slot; see metadata_schema.fbs in tflite-support."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.reader.specimens import zipped
from tests.support.tflite_writer import model_object, pack


def tensor(name, *, content=None, units=(), labels=(), by_value=False):
    """`content` and each of `units` is a union: the number of its kind, and its table."""
    entry = {0: name, 4: [union(*unit) for unit in units], 6: [{0: file, 2: 3 if by_value else 2} for file in labels]}
    return entry | ({3: union(*content)} if content else {})


def image(mean, std):
    return tensor("image", content=(2, {0: 1}), units=[(1, {0: np.float32(mean), 1: np.float32(std)})])


def union(kind, table):
    return {0: kind, 1: table}


def described(graph, inputs, outputs, files=None, shared_units=()):
    builder = flatbuffers.Builder(256)
    subgraph = {2: inputs, 3: outputs, 5: [union(*unit) for unit in shared_units]}
    builder.Finish(_written(builder, {1: "A toy.", 3: [subgraph]}), b"M001")
    model = model_object(graph)
    entry, buffer = schema.MetadataT(), schema.BufferT()
    entry.name, entry.buffer = "TFLITE_METADATA", len(model.buffers)
    buffer.data = np.frombuffer(builder.Output(), np.uint8)
    model.metadata, model.buffers = [entry], [*model.buffers, buffer]
    return zipped(files, prefix=pack(model)) if files else pack(model)


def _written(builder, value):
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [_written(builder, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    offsets = {slot: _written(builder, item) for slot, item in value.items() if not isinstance(item, int)}
    builder.StartObject(8)
    for slot, item in value.items():
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        else:
            builder.PrependUint32Slot(slot, item, 0)  # in little-endian, its first byte serves as an enumeration
    return builder.EndObject()
