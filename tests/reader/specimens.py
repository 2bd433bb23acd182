"""Small files in the forms that published ones take, which the plain writer does not make."""

import io
import struct
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.support.tflite_writer import Graph, model_object, pack, write

CONV = {"padding": "SAME", "stride_h": 1, "stride_w": 1}


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def conv_graph(name="image", seed=0):
    g = Graph()
    x = g.input((1, 6, 5, 3), name=name)
    y = g.op("CONV_2D", x, floats(4, 3, 3, 3, seed=seed), floats(4), shape=(1, 6, 5, 4), **CONV)
    z = g.op("LOGISTIC", y, shape=(1, 6, 5, 4))
    y.name, z.name = "logits", "scores"
    return g.output(y, z)


def conv_model(name="image", seed=0):
    return write(conv_graph(name, seed))


def dense_object(weights):
    g = Graph()
    y = g.op("FULLY_CONNECTED", g.input((1, weights.shape[1])), weights, None, shape=(1, len(weights)))
    return model_object(g.output(y))


def weights_last(model):
    """Packed so that the last buffer's bytes end the file, aligned to 16, with no table after them."""
    builder, last = flatbuffers.Builder(1024), model.buffers[-1]
    builder.Prep(16, len(last.data))
    data = builder.CreateNumpyVector(last.data)

    def pack_table(builder):
        schema.BufferStart(builder)
        schema.BufferAddData(builder, data)
        return schema.BufferEnd(builder)

    last.Pack = pack_table
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def detached(model, padded=True):
    """With the weights after the flatbuffer, as TensorFlow writes models over 2 GB."""
    blobs = {index: buffer.data.tobytes() for index, buffer in enumerate(model.buffers) if buffer.data is not None}
    for index in blobs:
        model.buffers[index] = schema.BufferT()
        model.buffers[index].offset = model.buffers[index].size = 1
    start, tail = len(pack(model)), b""
    for index, blob in blobs.items():
        tail += bytes(-(start + len(tail)) % 16 * padded)
        model.buffers[index].offset, model.buffers[index].size = start + len(tail), len(blob)
        tail += blob
    return pack(model) + tail + bytes((16 + -(start + len(tail)) % 16) * padded)


def block_sparse(dense, block, index_type="Int32Vector"):
    """A model that gives the matrix `dense`, stored as compressed rows of dense blocks."""
    (rows, columns), (height, width) = dense.shape, block
    blocks = dense.reshape(rows // height, height, columns // width, width).swapaxes(1, 2)
    kept = blocks.any((2, 3))
    g = Graph()
    y = g.op("ADD", g.input(dense.shape), g.op("DENSIFY", g.constant(dense), shape=dense.shape), shape=dense.shape)
    model = model_object(g.output(y))
    levels = [schema.DimensionMetadataT() for _ in range(4)]
    levels[0].denseSize, levels[2].denseSize, levels[3].denseSize = len(kept), height, width
    levels[1].format = schema.DimensionType.SPARSE_CSR
    for field, values in (("arraySegments", [0, *kept.sum(1).cumsum()]), ("arrayIndices", kept.nonzero()[1])):
        vector = getattr(schema, f"{index_type}T")()
        vector.values = list(map(int, values))
        setattr(levels[1], field, vector)
        setattr(levels[1], f"{field}Type", getattr(schema.SparseIndexVector, index_type))
    tensor = next(tensor for tensor in model.subgraphs[0].tensors if tensor.buffer)
    tensor.sparsity = sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.blockMap, sparsity.dimMetadata = [0, 1, 2, 3], [0, 1], levels
    model.buffers[tensor.buffer].data = np.frombuffer(blocks[kept].tobytes(), np.uint8)
    return model


def with_metadata(model, labels=b"cat\ndog\n", name="pets"):
    """Normalization for the first input, and a file of labels in a zip after the model."""
    b = flatbuffers.Builder(256)

    def table(offsets, kind=None):
        b.StartObject(8)
        for slot, offset in offsets.items():
            b.PrependUOffsetTRelativeSlot(slot, offset, 0)
        if kind:
            b.PrependUint8Slot(*kind, 0)
        return b.EndObject()

    def only(offset):
        b.StartVector(4, 1, 4)
        b.PrependUOffsetTRelative(offset)
        return b.EndVector()

    scaling = table({slot: b.CreateNumpyVector(np.float32([value])) for slot, value in enumerate([127.5, 64])})
    image = table({4: only(table({1: scaling}, kind=(0, 1)))})
    scores = table({6: only(table({0: b.CreateString("labels.txt")}, kind=(2, 2)))})
    b.Finish(table({0: b.CreateString(name), 3: only(table({2: only(image), 3: only(scores)}))}), b"M001")
    entry, buffer = schema.MetadataT(), schema.BufferT()
    entry.name, entry.buffer, buffer.data = "TFLITE_METADATA", len(model.buffers), np.frombuffer(b.Output(), np.uint8)
    model.metadata, model.buffers = [entry], [*model.buffers, buffer]
    return zipped({"labels.txt": labels}, prefix=pack(model))


def zipped(entries, compression=zipfile.ZIP_STORED, prefix=b""):
    """`entries` maps names to bytes, or lists such pairs."""
    file = io.BytesIO(prefix)
    with zipfile.ZipFile(file, "a" if prefix else "w") as archive:
        for name, data in entries.items() if isinstance(entries, dict) else entries:
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return file.getvalue()


def bundle(entries):
    """As MediaPipe writes one, with padding first."""
    return zipped(entries, prefix=b"\0\0")


def endless_loop():
    main, condition, body = Graph(), Graph(), Graph()
    x = main.input((1,))
    main.output(main.op("WHILE", x, shape=(1,), cond_subgraph_index=1, body_subgraph_index=2))
    seen = condition.input((1,))
    condition.output(condition.op("EQUAL", seen, seen, dtype="bool", shape=(1,)))
    body.output(body.op("NEG", body.input((1,)), shape=(1,)))
    return write(main, condition, body)


def custom_model(name, **options):
    g = Graph()
    return write(g.output(g.op(name, g.input((1, 4)), shape=(1, 4), **options)))


def in_blocks(g, weights, block, dtype="int4", zero_points=False):
    """The object of the model `g`, whose constant `weights` gets a random scale for each block of that shape."""
    counts = [-(-size // length) for size, length in zip(weights.shape, block, strict=True)]
    rng = np.random.default_rng(0)
    scales = g.constant(rng.uniform(0.01, 0.1, counts), "float16")
    offsets = g.constant(rng.integers(-3, 4, counts), "int8")
    weights.dtype = dtype
    model = model_object(g)
    details = schema.BlockwiseQuantizationT()
    details.scales, details.zeroPoints = scales.index, offsets.index if zero_points else -1
    details.blockSize, details.blockShape = block[-1], list(block)
    table = model.subgraphs[0].tensors[weights.index].quantization = schema.QuantizationParametersT()
    table.detailsType, table.details = schema.QuantizationDetails.BlockwiseQuantization, details
    return model


def dense_in_blocks(block, dtype="int4", shape=(3, 32), **options):
    g = Graph()
    weights = g.constant(np.random.default_rng(0).integers(-8, 8, (8, 32)), "int8")
    g.output(g.op("FULLY_CONNECTED", g.input(shape), weights, floats(8), **options))
    return in_blocks(g, weights, block, dtype)


def through(dtype, shape=(2, 6)):
    """Floats are taken to `dtype` and back."""
    g = Graph()
    there, back = ("CAST", "CAST") if isinstance(dtype, str) else ("QUANTIZE", "DEQUANTIZE")
    narrow = g.op(there, g.input(shape), dtype=dtype, shape=shape)
    return write(g.output(g.op(back, narrow, dtype="float32", shape=shape)))


def with_external_weights(model, group="weights.bin", packing=None):
    """The model's bytes, and those of the file that now holds all its constants."""
    blob = bytes(8)
    model.externalBufferGroups, model.externalBuffers = [schema.ExternalBufferGroupT()], []
    model.externalBufferGroups[0].name = group
    for tensor in model.subgraphs[0].tensors:
        if tensor.buffer:
            data = model.buffers[tensor.buffer].data.tobytes()
            model.buffers[tensor.buffer], entry = schema.BufferT(), schema.ExternalBufferT()
            entry.id, entry.offset, entry.length, entry.packing = 1 << 31 | tensor.buffer, len(blob), len(data), packing
            model.externalBuffers.append(entry)
            tensor.buffer, tensor.externalBuffer = 0, entry.id
            blob += data
    return pack(model), blob


def container(sections, version=(1, 5, 0), block=64):
    """A .litertlm file. Each section is its type, its bytes and its keys."""

    def header(first):
        b = flatbuffers.Builder(256)

        def table(*fields):
            b.StartObject(len(fields))
            for slot, (kind, value) in enumerate(fields):
                getattr(b, f"Prepend{kind}Slot")(slot, value, None)
            return b.EndObject()

        def vector(offsets):
            b.StartVector(4, len(offsets), 4)
            for offset in reversed(offsets):
                b.PrependUOffsetTRelative(offset)
            return "UOffsetTRelative", b.EndVector()

        def item(key, value):
            text = table(("UOffsetTRelative", b.CreateString(value)))
            return table(("UOffsetTRelative", b.CreateString(key)), ("Uint8", 9), ("UOffsetTRelative", text))

        objects = []
        for kind, data, keys in sections:
            items = vector([item(*pair) for pair in keys.items()])
            objects.append(table(items, ("Uint64", first), ("Uint64", first + len(data)), ("Uint8", kind)))
            first += len(data) + -len(data) % block
        system, listing = table(vector([])), table(vector(objects))
        b.Finish(table(("UOffsetTRelative", system), ("UOffsetTRelative", listing)))
        return bytes(b.Output())

    end = 32 + len(header(0))
    parts = [struct.pack("<8s3I4xQ", b"LITERTLM", *version, end) + header(end + -end % block)]
    parts += [data for _, data, _ in sections]
    return b"".join(part + bytes(-len(part) % block) for part in parts[:-1]) + parts[-1]
