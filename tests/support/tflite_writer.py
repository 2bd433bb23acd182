"""Write small TFLite models for tests, through LiteRT's object API.

    g = Graph()
    x = g.input((1, None, None, 3), name="image")                      # None is a dimension left open
    y = g.op("CONV_2D", x, weights, bias, padding="SAME", stride_h=1, stride_w=1, fused_activation_function="RELU")
    q = g.op("QUANTIZE", y, dtype=Quantized("int8", 0.1, zero_point=-3))
    g.output(*g.multi("SPLIT", 3, q, results=2, num_splits=2))
    data = write(g)

An operand is a `Tensor`, None, or anything that NumPy makes an array of, which becomes a constant (Python numbers
as int32 and float32). Options are in snake case, with enums by name. Called subgraphs are `write(main, cond, body)`.
"""

import struct

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from tests.support.flex import flex_options
from tests.support.tflite_graph import Graph, Quantized, Tensor, storage, type_name

__all__ = ["Graph", "Quantized", "Tensor", "model_object", "pack", "storage", "type_name", "write"]

_OPTION_TABLES = {
    name.upper().removesuffix("OPTIONS"): (name, union)
    for union in (schema.BuiltinOptions, schema.BuiltinOptions2)
    for name in vars(union)
    if name.endswith("Options")
}
_SHARED_TABLES = {
    **dict.fromkeys(["AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"], "POOL2D"),
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"], "REDUCER"),
    **dict.fromkeys(["MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM"], "RANDOM"),
    "CONV_3D_TRANSPOSE": "CONV3D",
    "L2_NORMALIZATION": "L2NORM",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SEQUENCERNN",
}
_ENUMS = {
    "combiner": schema.CombinerType,
    "fused_activation_function": schema.ActivationFunctionType,
    "kernel_type": schema.LSTMKernelType,
    "mode": schema.MirrorPadMode,
    "padding": schema.Padding,
    "reduce_function": schema.ReduceWindowFunction,
    "weights_format": schema.FullyConnectedOptionsWeightsFormat,
}
_STRUCT_OPTIONS = {"Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D"}


def write(*graphs, signatures=None):
    """The file's bytes. `signatures` maps a key to a graph, whose inputs and outputs go by their tensors' names,
    or to `(graph, {name: input}, {name: output})`."""
    return pack(model_object(*graphs, signatures=signatures))


def pack(model):
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def model_object(*graphs, signatures=None):
    """LiteRT's `ModelT`, for tests that tamper with it before they `pack` it."""
    model = _table("Model", version=3, buffers=[schema.BufferT()], operatorCodes=[])
    codes = list(dict.fromkeys((op.name, op.version) for graph in graphs for op in graph.operators))
    model.operatorCodes = [_operator_code(*code) for code in codes]
    model.subgraphs = [_subgraph(graph, codes, model.buffers) for graph in graphs]
    model.signatureDefs = [_signature(key, entry, graphs) for key, entry in (signatures or {}).items()]
    return model


def _table(kind, /, **fields):
    table = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(table, name), f"{kind} has no field {name}"
        setattr(table, name, value)
    return table


def _indices(tensors):
    return [-1 if tensor is None else tensor.index for tensor in tensors]


def _subgraph(graph, codes, buffers):
    block_scales = []
    tensors = [_tensor(tensor, buffers, block_scales, len(graph.tensors)) for tensor in graph.tensors]
    return _table(
        "SubGraph",
        name=graph.name,
        tensors=tensors + [_tensor(tensor, buffers, [], 0) for tensor in block_scales],
        inputs=_indices(graph.inputs),
        outputs=_indices(graph.outputs),
        operators=[_operator(op, codes.index((op.name, op.version))) for op in graph.operators],
    )


def _tensor(tensor, buffers, block_scales, first_spare_index):
    kind = getattr(schema.TensorType, type_name(tensor.dtype))
    table = _table("Tensor", name=tensor.name, type=kind, isVariable=tensor.is_variable, shape=[])
    if tensor.shape is not None:
        table.hasRank = True
        table.shape = [1 if size is None else int(size) for size in tensor.shape]
        if None in tensor.shape:
            table.shapeSignature = [-1 if size is None else int(size) for size in tensor.shape]
    if tensor.data is not None:
        table.sparsity = _compressed_rows(tensor.data) if tensor.sparse else None
        raw = np.frombuffer(_bytes_of(tensor.data[tensor.data != 0] if tensor.sparse else tensor.data), np.uint8)
        if kind == schema.TensorType.INT4:
            nibbles = np.pad(raw & 15, (0, raw.size % 2))
            raw = nibbles[::2] | nibbles[1::2] << 4
        table.buffer = len(buffers)
        buffers.append(_AlignedBuffer(raw))
    if isinstance(q := tensor.dtype, Quantized) and q.block_size:
        scales = np.asarray(q.scale, np.float16).reshape(*tensor.shape[:-1], -1)
        index = first_spare_index + len(block_scales)
        block_scales.append(Tensor(index, f"{tensor.name}_scales", "float16", scales.shape, scales))
        details = _table("BlockwiseQuantization", scales=index, zeroPoints=-1, blockSize=q.block_size)
        kind = schema.QuantizationDetails.BlockwiseQuantization
        table.quantization = _table("QuantizationParameters", detailsType=kind, details=details)
    elif isinstance(q, Quantized):
        scale = np.asarray(q.scale, np.float32).ravel()
        zero_point = np.broadcast_to(q.zero_point, scale.shape).astype(np.int64)
        table.quantization = _table(
            "QuantizationParameters", scale=scale, zeroPoint=zero_point, quantizedDimension=q.axis
        )
    return table


def _bytes_of(data):
    if data.dtype != object:
        return data.tobytes()
    strings = [text if isinstance(text, bytes) else text.encode() for text in data.flat]
    offsets = np.cumsum([4 * (len(strings) + 2), *map(len, strings)])
    return np.array([len(strings), *offsets], "<i4").tobytes() + b"".join(strings)


def _compressed_rows(data):
    rows, integers = data.reshape(-1, data.shape[-1]) != 0, schema.SparseIndexVector.Int32Vector
    last = _table(
        "DimensionMetadata",
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=integers,
        arraySegments=_table("Int32Vector", values=[0, *rows.sum(1).cumsum().tolist()]),
        arrayIndicesType=integers,
        arrayIndices=_table("Int32Vector", values=rows.nonzero()[1].tolist()),
    )
    dense = [_table("DimensionMetadata", denseSize=size) for size in data.shape[:-1]]
    return _table("SparsityParameters", traversalOrder=list(range(data.ndim)), dimMetadata=[*dense, last])


class _AlignedBuffer(schema.BufferT):
    """The object API ignores the schema's alignment of 16, which LiteRT's kernels rely on."""

    def __init__(self, data):
        super().__init__()
        self.data = data

    def Pack(self, builder):
        builder.Prep(16, len(self.data))
        return super().Pack(builder)


def _operator_code(name, version):
    code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
    custom = name if code == schema.BuiltinOperator.CUSTOM else None
    return _table(
        "OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127), customCode=custom, version=version
    )


def _operator(op, code):
    table = _table(
        "Operator",
        opcodeIndex=code,
        inputs=_indices(op.inputs),
        outputs=_indices(op.outputs),
        intermediates=_indices(op.intermediates) or None,
    )
    if not hasattr(schema.BuiltinOperator, op.name):
        table.customOptions = np.frombuffer(_custom_options(op.name, op.options), np.uint8)
    elif (key := _SHARED_TABLES.get(op.name, op.name.replace("_", ""))) in _OPTION_TABLES:
        kind, union = _OPTION_TABLES[key]
        options = _table(kind, **dict(map(_option, op.options.items())))
        slot = "builtinOptions" if union is schema.BuiltinOptions else "builtinOptions2"
        setattr(table, slot, options)
        setattr(table, f"{slot}Type", getattr(union, kind))
    else:
        assert not op.options, f"{op.name} has no options"
    return table


def _option(item):
    name, value = item
    if isinstance(value, str) and (name in _ENUMS or name.endswith("_type")):
        value = getattr(_ENUMS.get(name, schema.TensorType), value)
    first, *others = name.split("_")
    return first + "".join(word.title() for word in others), list(value) if isinstance(value, tuple) else value


def _custom_options(name, options):
    if "raw_options" in options:
        return options["raw_options"]
    if name.startswith("Flex"):
        return flex_options(name.removeprefix("Flex"), options)
    if name in _STRUCT_OPTIONS:
        numbers = [options.get(key, 0) for key in ("stride_w", "stride_h", "filter_width", "filter_height")]
        activation = getattr(schema.ActivationFunctionType, options.get("fused_activation_function", "NONE"))
        fields = [{"SAME": 1, "VALID": 2}[options["padding"]], *numbers, activation, 0, 0, 0, 0]
        return struct.pack("<10i", *fields)[: 12 if name == "Convolution2DTransposeBias" else None]
    return bytes(flexbuffers.Dumps(options)) if options else b""


def _signature(key, entry, graphs):
    if isinstance(entry, Graph):
        entry = entry, *({tensor.name: tensor for tensor in side} for side in (entry.inputs, entry.outputs))
    graph, *sides = entry
    inputs, outputs = (
        [_table("TensorMap", name=name, tensorIndex=tensor.index) for name, tensor in side.items()] for side in sides
    )
    position = next(index for index, each in enumerate(graphs) if each is graph)
    return _table("SignatureDef", signatureKey=key, subgraphIndex=position, inputs=inputs, outputs=outputs)
