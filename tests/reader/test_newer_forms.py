"""Blocks of any shape, narrow activations, and what other converters write. The reader is shared, so LiteRT judges."""

import ml_dtypes
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import lite2onnx
from tests.reader.specimens import dense_in_blocks, floats, in_blocks, through
from tests.support.graphs import run_onnx
from tests.support.litert import run_litert
from tests.support.tflite_writer import Graph, Quantized, model_object, pack, write


def results(model, *inputs, **options):
    """The reference's, and the graph's."""
    return [*lite2onnx.Reference(model).run(*inputs).values(), *run_onnx(lite2onnx.convert(model, **options), *inputs)]


def assert_as_in_litert(model, *inputs, atol=1e-5, **options):
    (expected,) = run_litert(model, *inputs)
    for found in results(model, *inputs, **options):
        np.testing.assert_allclose(found, expected, atol=atol, rtol=0)


def decoded(shape, block, **how):
    g = Graph()
    weights = g.constant(np.random.default_rng(1).integers(-8, 8, shape), "int8")
    g.output(g.op("ADD", g.input((1,)), g.op("DEQUANTIZE", weights, dtype="float32", shape=shape), shape=shape))
    return in_blocks(g, weights, block, **how), g


def by_definition(g, block, zero_points):
    weights, scales, offsets = (tensor.data for tensor in g.tensors if tensor.data is not None)
    at = tuple(indices // length for indices, length in zip(np.indices(weights.shape), block, strict=True))
    return (weights - offsets[at] * zero_points) * scales[at].astype(np.float32)


@pytest.mark.parametrize(
    ("shape", "block"),
    [((4, 8), (2, 4)), ((4, 8), (4, 1)), ((4, 8), (4, 8)), ((5, 10), (2, 4)), ((2, 4, 6), (1, 2, 9)), ((6,), (2,))],
)
@pytest.mark.parametrize("zero_points", [False, True])
@pytest.mark.parametrize("options", [{}, {"compact": True}])
def test_blocks_of_any_shape(shape, block, zero_points, options):
    model, g = decoded(shape, block, zero_points=zero_points)
    for found in results(pack(model), np.zeros(1, np.float32), **options):
        np.testing.assert_allclose(found, by_definition(g, block, zero_points), atol=1e-6)


def test_a_scale_for_each_index_of_several_axes():
    model, g = decoded((2, 3, 4), (1, 3, 1))
    table = next(tensor.quantization for tensor in model.subgraphs[0].tensors if tensor.quantization)
    details = schema.MultiAxisQuantizationT(table.details.scales, -1, 0, [0, 2])
    table.detailsType, table.details = schema.QuantizationDetails.MultiAxisQuantization, details
    for found in results(pack(model), np.zeros(1, np.float32)):
        np.testing.assert_allclose(found, by_definition(g, (1, 3, 1), False), atol=1e-6)
    details.blockSize = 2
    with pytest.raises(lite2onnx.UnsupportedError, match="multi-axis quantization in blocks"):
        lite2onnx.convert(pack(model))


@pytest.mark.parametrize("block", [[4], [0, 4], [2, 2]])
def test_blocks_that_do_not_fit(block):
    model, _ = decoded((4, 8), (2, 4))
    next(tensor.quantization for tensor in model.subgraphs[0].tensors if tensor.quantization).details.blockShape = block
    with pytest.raises(lite2onnx.InvalidModelError, match="block"):
        lite2onnx.convert(pack(model))


@pytest.mark.parametrize(
    ("block", "dtype", "shape", "options"),
    [
        ((1, 32), "int4", (3, 32), {}),
        ((2, 8), "int4", (3, 32), {"asymmetric_quantize_inputs": True}),
        ((4, 16), "int8", (3, 2, 32), {"keep_num_dims": True, "fused_activation_function": "RELU"}),
        ((8, 2), "int8", (3, 2, 16), {"asymmetric_quantize_inputs": True}),
    ],
)
@pytest.mark.parametrize("target", ["plain", "cpu", "gpu", "portable"])
def test_a_product_with_such_weights_rounds_its_input_as_litert_does(block, dtype, shape, options, target):
    model = pack(dense_in_blocks(block, dtype, shape, **options))
    x = floats(*shape)
    x[1] = 0
    x[2] = np.abs(x[2])
    assert_as_in_litert(model, x, target=target)
    assert lite2onnx.verify(model, target=target).ok


@pytest.mark.parametrize("target", ["plain", "cpu", "gpu", "portable"])
def test_rounding_to_bfloat16_at_and_beside_every_tie(target):
    upper = np.arange(1 << 16, dtype=np.uint32)[:, None] << 16
    x = (upper | np.uint32([0, 0x7FFF, 0x8000, 0x8001])).view(np.float32)
    x = x[np.isfinite(x).all(axis=1)]
    x = np.concatenate([x, np.float32([[0, np.inf, -np.inf, np.nan]])])
    expected = x.astype(ml_dtypes.bfloat16).astype(np.float32)
    for found in results(through("bfloat16", x.shape), x, target=target):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("target", ["plain", "cpu", "gpu"])
def test_arithmetic_in_bfloat16_rounds_after_each_operator(target):
    g = Graph()
    x, y = (g.op("CAST", g.input((4, 6)), dtype="bfloat16", shape=(4, 6)) for _ in range(2))
    z = g.op("MUL", g.op("ADD", x, y, shape=(4, 6)), y, shape=(4, 6))
    model = write(g.output(g.op("CAST", g.op("RESHAPE", z, [24], shape=(24,)), dtype="float32", shape=(24,))))
    inputs = floats(4, 6), floats(4, 6, seed=1)
    a, b = (each.astype(ml_dtypes.bfloat16) for each in inputs)  # LiteRT has no such ADD
    for found in results(model, *inputs, target=target):
        np.testing.assert_array_equal(found, ((a + b) * b).ravel().astype(np.float32))
    assert lite2onnx.verify(model, target=target).ok


def test_bfloat16_inputs_and_outputs_are_float32():
    g = Graph()
    model = write(g.output(g.op("NEG", g.input((2,), "bfloat16"))))
    for found in results(model, np.float32([1.001, 257])):
        assert (found.dtype, found.tolist()) == (np.float32, [-1, -256])


@pytest.mark.parametrize("zero_point", [0, -3])
@pytest.mark.parametrize("target", ["plain", "cpu", "gpu"])
def test_int4_activations_keep_to_their_range(zero_point, target):
    model = through(Quantized("int4", 0.2, zero_point), (40,))
    assert_as_in_litert(model, np.linspace(-3, 3, 40, dtype=np.float32), target=target)
    assert lite2onnx.verify(model, target=target).ok


@pytest.mark.parametrize(("dtype", "low", "high"), [("int4", -8, 7), ("uint4", 0, 15), ("int2", -2, 1)])
def test_without_rounding_they_keep_their_range(dtype, low, high):
    model = through(Quantized(dtype, 0.5), (3,))
    (y,) = lite2onnx.Runner(model, "cpu", dequantize=True).run(np.float32([-99, 0.3, 99])).values()
    np.testing.assert_allclose(y, [low / 2, 0.3, high / 2])


def test_narrow_integers_without_a_scale_are_refused():
    with pytest.raises(lite2onnx.UnsupportedError, match="INT4 that does not have one scale"):
        lite2onnx.convert(through("int4"))


def test_a_computed_tensor_that_also_has_a_value():
    g = Graph()
    stale = g.constant(np.full(3, 9, np.float32))
    g.multi("NEG", g.input((3,)), results=[stale])
    for found in results(write(g.output(g.op("ADD", stale, 1.0))), np.float32([1, 2, 3])):
        assert found.tolist() == [0, -1, -2]


@pytest.mark.parametrize("name", ["ethos-u", "NeutronGraph"])
def test_a_model_for_an_accelerator_with_scratch_memory(name):
    g = Graph()
    x = g.input((1, 4), "int8")
    g.output(g.op(name, np.zeros(8, np.uint8), g.tensor((64,), "uint8"), x, dtype="int8", shape=(1, 2)))
    model = pack(model_object(g))
    with pytest.raises(lite2onnx.UnsupportedError, match="compiled for an accelerator"):
        lite2onnx.convert(model)
    assert len(lite2onnx.summarize(model).unsupported) == 1


def test_an_int16_product_whose_steps_are_finer_than_float32_resolves():
    g = Graph()
    a, b = g.input((128, 256), Quantized("int16", 2e-5)), g.input((512, 256), Quantized("int16", 5e-4))
    model = write(g.output(g.op("BATCH_MATMUL", a, b, adj_y=True, dtype=Quantized("int16", 3e-9))))
    assert lite2onnx.verify(model).ok
