"""Damaged models, each made from a seed and its number alone."""

import contextlib
import functools
import struct
import zipfile
from collections import defaultdict

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from lite2onnx.reader.custom_options import map_options
from lite2onnx.reader.lowering.attributes import attributes_of
from tests.operators.cases import CASES
from tests.operators.test_chains import CHAINS
from tests.reader import specimens
from tests.runtime.test_noise import noisy, sampler
from tests.support.flex import flex_options
from tests.support.tflite_writer import Quantized, model_object, pack, write

INTEGERS = (0, 1, 2, 3, 4, 5, 7, 8, 16, 127, 255, 1000, 65535, 2**20, 2**31 - 1, -1, -2, -5, -(2**31))
FLOATS = (0.0, -1.0, 1e-38, 1e-8, 0.5, 3e38, np.inf, -np.inf, np.nan)
WORDS = (
    "",
    "drop",
    "SAME",
    "VALID",
    "EXPLICIT",
    "NCHW",
    "NDHWC",
    "nearest",
    "box",
    "int4",
    "ab,bc->a",
    "...a->aa",
    "a...->",
)


def mutant(seed, number):
    """The bytes, and the generator for any further choice."""
    rng = np.random.default_rng([seed, number])
    if rng.random() < 0.08:
        return _bytes_changed(pick(rng, _containers()), rng), rng
    cases = CHAINS if rng.random() < 0.08 else pick(rng, _cases_by_operator())
    data = pick(rng, _unusual()) if rng.random() < 0.08 else pick(rng, cases).data
    return (_bytes_changed if rng.random() < 0.3 else _structure_changed)(data, rng), rng


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


@functools.cache
def _cases_by_operator():
    groups = defaultdict(list)
    for case in CASES:
        groups[case.operators[0]].append(case)
    return [groups[name] for name in sorted(groups)]


@functools.cache
def _unusual():
    first, second = specimens.conv_graph(), specimens.conv_graph("other")
    sparse = specimens.floats(4, 8) * (np.arange(8) > 3)
    return [
        write(first, second, signatures={"a": first, "b": second}),
        pack(specimens.block_sparse(sparse, (2, 4))),
        pack(specimens.block_sparse(sparse, (1, 2), "Uint8Vector")),
        specimens.with_metadata(model_object(first)),
        specimens.custom_model("Mine", text="abc", nested={"numbers": [1, 2.5, True]}),
        specimens.endless_loop(),
        pack(specimens.dense_in_blocks((2, 8))),
        specimens.through("bfloat16"),
        specimens.through(Quantized("int4", 0.2, 1)),
        *map(noisy, ("RANDOM_UNIFORM", "FlexTruncatedNormal")),
        sampler(),
    ]


@functools.cache
def _containers():
    """Forms that only byte-level changes keep."""
    model, labelled = specimens.conv_model(), specimens.with_metadata(model_object(specimens.conv_graph()))
    lean, weights = specimens.with_external_weights(model_object(specimens.conv_graph()), "tflite_weights")
    keys = {"model_type": "tf_lite_aux"}
    return [
        specimens.container([(5, b"metadata", {}), (3, lean, keys), (7, weights, keys)]),
        specimens.container([(3, specimens.custom_model("Mine"), {})] + [(1, b"", {"name": "empty"})] * 6),
        specimens.bundle({"a.tflite": lean, "tflite_weights": weights}),
        labelled,
        specimens.detached(model_object(specimens.conv_graph())),
        specimens.bundle({"a.tflite": model, "inner.task": specimens.bundle({"b.tflite": labelled})}),
        specimens.zipped({"folder/a.tflite": model, "notes.txt": b"hello"}, zipfile.ZIP_DEFLATED),
    ]


def _bytes_changed(data, rng):
    data = bytearray(data)
    for _ in range(pick(rng, (1, 1, 1, 2, 4))):
        if len(data) < 16:
            break
        at, source = rng.integers(len(data) // 4, size=2) * 4
        match rng.integers(16):
            case 0:
                del data[at + rng.integers(4) :]
            case 1:
                data[at : at + rng.integers(9)] = rng.bytes(int(rng.integers(9)))
            case 2 | 3:
                data[at : at + 4] = data[source : source + 4]
            case 4 | 5 | 6 | 7:
                struct.pack_into("<i", data, at, pick(rng, INTEGERS))
            case 8 | 9:
                data[at] = (data[at] + pick(rng, (-4, -1, 1, 4))) % 256
            case 10 | 11:
                data[at + rng.integers(4)] = rng.integers(256)
            case _:
                data[at + rng.integers(4)] ^= 1 << rng.integers(8)
    return bytes(data)


def _structure_changed(data, rng):
    """A well-formed flatbuffer with wrong contents, which gets past the parser."""
    while True:
        model = schema.ModelT.InitFromPackedBuf(data, 0)
        # A change may not apply to this model, or not fit its field.
        with contextlib.suppress(AttributeError, LookupError, OverflowError, TypeError, ValueError, struct.error):
            for _ in range(pick(rng, (1, 1, 1, 2, 3))):
                pick(rng, _CHANGES)(model, pick(rng, model.subgraphs), rng)
            if (changed := pack(model)) != data:
                return changed


def _varied(value, rng):
    if isinstance(value, bool | np.bool_):
        return not value
    if isinstance(value, int | np.integer):
        return pick(rng, INTEGERS) if rng.random() < 0.6 else int(value) + pick(rng, (-1, 1))
    if isinstance(value, float | np.floating):
        return pick(rng, FLOATS)
    if isinstance(value, str | bytes):
        return pick(rng, (None, "", "x", "image", "\x1b[2J\n", b"\xff\x00"))
    values = list(value)
    at = rng.integers(len(values) + 1)
    match rng.integers(6):
        case 0:
            values.insert(at, pick(rng, values) if values else 1)
        case 1:
            del values[at : at + pick(rng, (1, 1, 99))]
        case _:
            values[at] = _varied(values[at], rng)
    return values


def _any_field(table, rng):
    """Descends into nested tables."""
    name = pick(rng, [name for name, value in vars(table).items() if value is not None and not name.endswith("Type")])
    value = getattr(table, name)
    inner = pick(rng, value) if isinstance(value, list) and value and rng.random() < 0.8 else value
    if hasattr(inner, "Pack"):
        _any_field(inner, rng)
    else:
        setattr(table, name, _varied(value, rng))


def _option(model, graph, rng):
    op = pick(rng, graph.operators)
    if op.customOptions is None:
        _any_field(op.builtinOptions or op.builtinOptions2, rng)
    elif rng.random() < 0.7:
        op.customOptions = list(_custom_option_changed(model.operatorCodes[op.opcodeIndex], op.customOptions, rng))
    else:
        op.customOptions = list(_bytes_changed(op.customOptions.tobytes().ljust(16, b"\0"), rng))


def _custom_option_changed(code, raw, rng):
    """Well-formed options with one entry changed, dropped, or given the value of another."""
    name = code.customCode.decode()
    options = map_options(raw.tobytes())
    if name.startswith("Flex"):
        options = attributes_of(options)
    key = pick(rng, sorted(options.keys() - {"raw_options"}))
    value = _varied(options[key], rng) if rng.random() < 0.9 else pick(rng, list(options.values()))
    options[key] = pick(rng, WORDS) if isinstance(value, bytes | str | None) else value
    options = {
        key: tuple(value) if isinstance(value, list) else value for key, value in options.items() if value != "drop"
    }
    return flex_options(name.removeprefix("Flex"), options) if name.startswith("Flex") else flexbuffers.Dumps(options)


def _shape(model, graph, rng):
    tensor = pick(rng, graph.tensors)
    shape = [] if tensor.shape is None else tensor.shape
    match rng.integers(4):
        case 0:
            tensor.shapeSignature = [-1 if rng.random() < 0.5 else size for size in shape]
        case 1:
            tensor.shape = rng.permutation(shape).tolist()
        case _:
            tensor.shape = _varied(shape, rng)


def _type(model, graph, rng):
    old, new = pick(rng, graph.tensors).type, int(rng.integers(24))
    for tensor in graph.tensors if rng.random() < 0.5 else [pick(rng, graph.tensors)]:
        tensor.type = new if tensor.type == old else tensor.type


def _constant(model, graph, rng):
    tensor = pick(rng, [tensor for tensor in graph.tensors if tensor.buffer])
    dtype = {schema.TensorType.FLOAT32: "f4", schema.TensorType.INT64: "i8"}.get(tensor.type, "i4")
    values = model.buffers[tensor.buffer].data.copy().view(dtype)
    at = rng.integers(len(values))
    values[at] = _varied(values[at], rng)
    model.buffers[tensor.buffer].data = values.view(np.uint8)


def _operand(model, graph, rng):
    op = pick(rng, graph.operators)
    inputs, at = list(op.inputs), rng.integers(len(op.inputs))
    inputs[at : at + pick(rng, (0, 1, 1, 1))] = pick(rng, ([], [-1], [pick(rng, inputs)], [pick(rng, graph.inputs)]))
    op.inputs = inputs


def _role(model, graph, rng):
    """A constant becomes an input or a variable, or an input a constant."""
    index = int(rng.integers(len(graph.tensors)))
    tensor = graph.tensors[index]
    if not tensor.buffer:
        tensor.buffer, graph.inputs = pick(rng, graph.tensors).buffer, [i for i in graph.inputs if i != index]
    elif rng.random() < 0.7:
        tensor.buffer, graph.inputs = 0, [*graph.inputs, index]
    else:
        tensor.buffer, tensor.isVariable = 0, True


def _operator(model, graph, rng):
    op = pick(rng, graph.operators)
    code = model.operatorCodes[op.opcodeIndex]
    code.builtinCode, code.deprecatedBuiltinCode = int(rng.integers(163)), 0
    op.builtinOptionsType, op.builtinOptions = 0, None


def _quantization(model, graph, rng):
    tensor = pick(rng, graph.tensors)
    if tensor.quantization and rng.random() < 0.7:
        _any_field(tensor.quantization, rng)
    elif tensor.quantization:
        tensor.quantization = None
    else:
        tensor.quantization, count = schema.QuantizationParametersT(), min(pick(rng, [1, *tensor.shape[:1]]), 99)
        tensor.quantization.scale, tensor.quantization.zeroPoint = [0.1] * count, [0] * count


def _anything(model, graph, rng):
    _any_field(pick(rng, (model, graph, pick(rng, graph.tensors), pick(rng, graph.operators))), rng)


_CHANGES = (*(_option, _shape, _constant, _anything) * 2, _type, _operand, _role, _operator, _quantization)
