"""Which channels go, and that the results stay LiteRT's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lite2onnx import convert, verify
from lite2onnx.conversion import translate
from lite2onnx.options import Options
from lite2onnx.program import load
from lite2onnx.targets import Target
from tests.support.environment import shared
from tests.support.graphs import change_constant, nodes, run_onnx
from tests.support.litert import run_litert
from tests.support.networks import POOL, conv, depthwise, noise, quantized_conv
from tests.support.tflite_writer import Graph, Quantized, write

DEAD = np.arange(48) % 3 > 0
IMAGE = noise(1, 6, 5, 4)
RELU6 = {"fused_activation_function": "RELU6"}


def zeroed(g, result, where, operand=1):
    """Clear some weights of the operator that was added last."""
    constant = g.operators[-1].inputs[operand]
    constant.data = constant.data.copy()
    constant.data[where] = 0
    return result


def expand(g, x, **options):
    """48 channels, of which 32 are constant."""
    return zeroed(g, conv(g, x, 4, 48, size=1, **options), DEAD)


def dead_depthwise(g, x):
    return zeroed(g, depthwise(g, x, 48, **RELU6), (..., DEAD))


def project(g, x, size=1, **options):
    return conv(g, x, 48, 5, size=size, **options)


def dense(g, x):
    return g.op("FULLY_CONNECTED", x, noise(5, 48) / 7, None)


def squeeze_and_excite(g, x):
    pooled = g.op("MEAN", x, [1, 2], keep_dims=True)
    gate = g.op("LOGISTIC", conv(g, conv(g, pooled, 48, 8, size=1), 8, 48, size=1))
    return g.op("MUL", x, gate)


def unread(g, x):
    return zeroed(g, project(g, x, size=3), (..., DEAD))


def padded(g, x):
    return g.op("PAD", x, [[0, 0], [1, 1], [1, 1], [0, 0]])


# Each is a network, and the filters that are left in its first convolution.
NETWORKS = {
    "inverted residual": (lambda g, x: project(g, dead_depthwise(g, expand(g, x, **RELU6))), 16),
    "unread": (lambda g, x: unread(g, g.op("TANH", depthwise(g, conv(g, x, 4, 48), 48))), 16),
    "zero, then padded": (lambda g, x: project(g, zeroed(g, expand(g, x), DEAD, operand=2), size=3), 16),
    "constant, not padded": (lambda g, x: project(g, depthwise(g, expand(g, x), 48, padding="VALID")), 16),
    "prelu and pool": (
        lambda g, x: project(g, g.op("MAX_POOL_2D", g.op("PRELU", expand(g, x), noise(48)), **POOL)),
        16,
    ),
    "sum": (lambda g, x: project(g, g.op("ADD", expand(g, x), g.op("HARD_SWISH", expand(g, x)), **RELU6)), 16),
    "mean and dense": (lambda g, x: dense(g, g.op("MEAN", expand(g, x), [1, 2])), 16),
    "reshape and dense": (lambda g, x: dense(g, g.op("RESHAPE", expand(g, x), [-1, 48])), 16),
    "gated": (lambda g, x: unread(g, squeeze_and_excite(g, expand(g, x))), 16),
    "constant, then padded": (lambda g, x: project(g, expand(g, x), size=3), 48),
    "constant, then a PAD": (lambda g, x: project(g, padded(g, expand(g, x)), padding="VALID"), 48),
    "padded by a depthwise one": (lambda g, x: project(g, depthwise(g, expand(g, x), 48)), 48),
    "added to live ones": (lambda g, x: project(g, g.op("ADD", expand(g, x), conv(g, x, 4, 48))), 48),
    "normalised": (lambda g, x: unread(g, g.op("SOFTMAX", expand(g, x), beta=1.0)), 48),
    "flattened": (lambda g, x: g.op("FULLY_CONNECTED", expand(g, x), noise(5, 30 * 48) / 40, None), 48),
    "grouped": (lambda g, x: conv(g, expand(g, x), 24, 6, size=1), 48),
    "an output": (expand, 48),
}


def filters(model):
    sizes = {tensor.name: tensor.dims[0] for tensor in model.graph.initializer if tensor.dims}
    return [sizes[node.input[1]] for node in nodes(model, "Conv")]


@pytest.mark.parametrize("name", NETWORKS)
def test_only_dead_channels_go(name):
    layers, count = NETWORKS[name]
    g = Graph()
    data = write(g.output(layers(g, g.input(IMAGE.shape))))
    model = convert(data)
    assert filters(model)[0] == count
    assert_allclose(run_onnx(model, IMAGE), run_litert(data, IMAGE), atol=2e-5)


def quantized_block():
    g = Graph()
    x = g.input(IMAGE.shape, Quantized("int8", 1 / 64, 5))
    x = zeroed(g, quantized_conv(g, x, 4, 48), DEAD)
    x = zeroed(g, quantized_conv(g, x, 48, 48, size=3, is_depthwise=True), (..., DEAD))
    return write(g.output(quantized_conv(g, x, 48, 16)))


@pytest.mark.parametrize("target", ["plain", "cpu"])
def test_quantized_layers_give_the_same_integers_and_are_still_verified(target):
    data = quantized_block()
    image = np.random.default_rng(0).integers(-128, 128, IMAGE.shape, np.int8)
    model = convert(data, target=target)
    assert [16, 1, 3, 3] in [list(tensor.dims) for tensor in model.graph.initializer]
    assert_array_equal(
        run_onnx(model, image), run_onnx(translate(load(data, Options()), Target(name="no passes")), image)
    )
    assert verify(data, model).ok


def test_a_fault_among_the_remaining_channels_is_found():
    data = quantized_block()
    model = convert(data)
    kernel = nodes(model, "Conv")[1].input[1]
    dequantize = next(node for node in model.graph.node if kernel in node.output)
    change_constant(model, dequantize, 0, lambda weights: weights[::-1])
    assert verify(data, model).divergence.operator == "DEPTHWISE_CONV_2D"


def test_without_rounding_quantized_channels_stay():
    assert filters(convert(quantized_block(), dequantize=True)) == [48, 48, 16]


def test_the_hand_model_loses_half_of_its_last_channels():
    assert max(filters(convert(shared("corpus/mediapipe/hand_landmark_full.tflite")))) <= 672
