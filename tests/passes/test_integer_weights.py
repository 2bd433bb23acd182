"""`precision="int8"`, and embeddings, against exact arithmetic on the same weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lite2onnx import Runner, convert
from lite2onnx.options import Options
from lite2onnx.program import load
from lite2onnx.targets.cpu.integer_weights import gains_from_int8
from tests.support.graphs import node_counts, run_onnx
from tests.support.networks import noise
from tests.support.tflite_writer import Graph, Quantized, write

UNITS = 24
# The type, the depth, the size of a block, and whether there are zero points.
FORMS = {
    "int8": ("int8", 256, 0, False),
    "int8, a depth that fills no block": ("int8", 257, 0, False),
    "int8 with zero points": ("int8", 96, 0, True),
    "int8 in blocks": ("int8", 128, 32, False),
    "int4": ("int4", 200, 0, False),
    "int4 with zero points": ("int4", 96, 0, True),
    "int4 in blocks": ("int4", 96, 32, False),
    "int4 in long blocks": ("int4", 512, 256, False),
}


def weights(g, dtype, depth, block_size, has_zero_points):
    """The constant, and its real values."""
    rng = np.random.default_rng(depth)
    top = 8 if dtype == "int4" else 128
    stored = rng.integers(-top, top, (UNITS, depth))
    scale = (rng.integers(8, 16, (UNITS, depth // (block_size or depth))) / (128 * top)).astype(np.float32)
    zero_point = rng.integers(-3, 4, UNITS) * has_zero_points
    real = (stored - zero_point[:, None]) * scale.repeat(block_size or depth, axis=1)
    if block_size:
        return g.constant(stored, Quantized(dtype, scale, block_size=block_size)), real
    return g.constant(stored, Quantized(dtype, scale.ravel(), zero_point)), real


def assert_within_rounding(model, x, real, bias=0):
    """Each element of x may move by half a step of its own row."""
    (y,) = run_onnx(model, x)
    half_step = np.abs(x).max(axis=-1, keepdims=True) / 254
    assert (np.abs(y - (x @ real.T + bias)) <= 4 * half_step * np.linalg.norm(real, axis=1) + 1e-6).all()


def float_elements(model):
    return sum(np.prod(tensor.dims) for tensor in model.graph.initializer if tensor.data_type == tensor.FLOAT)


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize("form", FORMS)
def test_a_product_keeps_its_integers_and_is_right_to_the_rounding_of_each_row(form, rows):
    g = Graph()
    constant, real = weights(g, *FORMS[form])
    x = noise(1, rows, real.shape[1]) * np.float32([1, 1e3, 1e-3, 0, 1])[:rows, None]
    data = write(g.output(g.op("FULLY_CONNECTED", g.input(x.shape), constant, noise(UNITS), keep_num_dims=True)))
    model = convert(data, target="cpu", precision="int8")
    assert float_elements(model) < real.size / 8
    assert_within_rounding(model, x, real, noise(UNITS))


@pytest.mark.parametrize("rows", [1, 5])
def test_the_largest_integers_do_not_saturate(rows):
    g = Graph()
    constant = g.constant(np.full((UNITS, 256), 127), Quantized("int8", 1 / 127))
    data = write(g.output(g.op("FULLY_CONNECTED", g.input((rows, 256)), constant, None)))
    with Runner(data, device="cpu", precision="int8") as runner:
        assert "tuned graph" in runner.attempts[-1].detail
        (y,) = runner.run(np.ones((rows, 256), np.float32)).values()
    assert_allclose(y, 256, rtol=1e-5)


@pytest.mark.parametrize("adj_y", [False, True])
def test_a_matrix_product_with_dequantized_weights(adj_y):
    g = Graph()
    stored = np.random.default_rng(0).integers(-127, 128, (UNITS, 64))
    scale = np.linspace(0.001, 0.002, UNITS)
    constant = g.constant(stored if adj_y else stored.T, Quantized("int8", scale, axis=int(not adj_y)))
    real = g.op("DEQUANTIZE", constant, dtype="float32")
    data = write(g.output(g.op("BATCH_MATMUL", g.input((2, 3, 64)), real, adj_y=adj_y)))
    model = convert(data, target="cpu", precision="int8")
    assert "MatMulIntegerToFloat" in node_counts(model)
    assert_within_rounding(model, noise(2, 3, 64), stored * scale[:, None])


def stack(rows=1):
    """Three layers, of which two share their weights."""
    g = Graph()
    constant = g.constant(np.random.default_rng(0).integers(-127, 128, (64, 64)), Quantized("int8", 1 / 500))
    x = g.input((rows, 64))
    for _ in range(2):
        x = g.op("FULLY_CONNECTED", x, constant, noise(64), fused_activation_function="RELU")
    return write(g.output(g.op("FULLY_CONNECTED", x, weights(g, "int4", 64, 32, False)[0], None)))


def test_shared_weights_are_stored_once():
    model = convert(stack(), target="cpu", precision="int8")
    assert len({node.input[1] for node in model.graph.node if "MatMul" in node.op_type}) == 2


def test_the_rows_of_an_open_batch_are_rounded_apart():
    g = Graph()
    constant, real = weights(g, *FORMS["int8"])
    data = write(g.output(g.op("FULLY_CONNECTED", g.input((1, 256)), constant, None)))
    x = noise(3, 256) * np.float32([[1], [1e3], [1e-3]])
    for options in ({"shapes": {"t1": (None, 256)}}, {"shapes": {"t1": (3, 256)}}, {"batch": 3}):
        assert_within_rounding(convert(data, target="cpu", precision="int8", **options), x, real)


def test_it_is_advised_only_for_large_weights():
    g = Graph()
    constant = g.constant(np.ones((512, 512)), Quantized("int8", 1 / 127))
    large = write(g.output(g.op("FULLY_CONNECTED", g.input((1, 512)), constant, None)))
    assert gains_from_int8(load(large, Options()))
    assert not gains_from_int8(load(large, Options(precision="int8")))
    assert not gains_from_int8(load(stack(), Options()))


def test_activations_stay_float_by_default():
    assert node_counts(convert(stack(), target="cpu")).keys() == {"Gemm", "Relu"}


@pytest.mark.parametrize(("rows", "options"), [(1, {}), (4, {}), (1, {"batch": 3})])
def test_a_runner_verifies_each_product(rows, options):
    with Runner(stack(rows), device="cpu", precision="int8", **options) as runner:
        assert runner.attempts[-1].detail == "tuned graph, checked operator by operator"


@pytest.mark.parametrize("operator", ["EMBEDDING_LOOKUP", "GATHER"])
@pytest.mark.parametrize("form", ["int8", "int8 with zero points", "int4 in blocks"])
def test_an_embedding_dequantizes_only_the_rows_that_it_reads(form, operator):
    g = Graph()
    table, real = weights(g, *FORMS[form])
    ids = g.input((4,), "int32")
    operands = (g.op("DEQUANTIZE", table, dtype="float32"), ids) if operator == "GATHER" else (ids, table)
    model = convert(write(g.output(g.op(operator, *operands, dtype="float32"))), target="cpu")
    assert float_elements(model) < real.size / 8
    assert_allclose(run_onnx(model, np.int32([3, 0, 23, 3]))[0], real[[3, 0, 23, 3]], rtol=1e-6)
