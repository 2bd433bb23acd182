"""Narrow layers that compute both halves of a picture in one block of channels."""

import numpy as np
import pytest

from lite2onnx import targets
from lite2onnx.conversion import translate
from lite2onnx.options import Options
from lite2onnx.program import load
from tests.support.graphs import node_counts, run_onnx
from tests.support.litert import LiteRT
from tests.support.tflite_writer import Graph, write

RNG = np.random.default_rng(0)
SAME = {"padding": "SAME", "stride_h": 1, "stride_w": 1}


def floats(*shape):
    return RNG.uniform(-0.4, 0.4, shape).astype(np.float32)


def mask_head(height=64, factor=2, window=(3, 3), channels=8, batch=1, half_pixel_centers=True, shows_middle=False):
    """An upsampling with a shortcut from outside, residual blocks, and a last filter."""
    g = Graph()
    x = g.input((batch, height, 48, channels))
    shortcut = g.input((batch, factor * height, 96, channels))
    x = g.op("RESIZE_BILINEAR", x, [factor * height, 96], half_pixel_centers=half_pixel_centers)
    x = g.op("ADD", x, shortcut)
    middle = []
    for _ in range(3):
        y = g.op("DEPTHWISE_CONV_2D", x, floats(1, *window, channels), floats(channels), depth_multiplier=1, **SAME)
        y = g.op("CONV_2D", y, floats(channels, 1, 1, channels), floats(channels), **SAME)
        middle.append(x := g.op("ADD", x, y, fused_activation_function="RELU6"))
    mask = g.op("CONV_2D", x, floats(1, 3, 3, channels), floats(1), **SAME)
    return write(g.output(mask, *middle[1:2] * shows_middle)), [(batch, height, 48, channels), shortcut.shape]


@pytest.mark.parametrize(
    ("options", "is_stacked"),
    [
        ({}, True),
        ({"factor": 3, "batch": 2}, True),
        ({"window": (4, 1), "channels": 5}, True),
        ({"half_pixel_centers": False}, True),
        ({"height": 63}, False),
        ({"window": (9, 1), "height": 32}, False),
        ({"channels": 9}, False),
        ({"shows_middle": True}, False),
    ],
    ids=str,
)
def test_the_result_is_that_of_the_whole_picture(options, is_stacked):
    data, shapes = mask_head(**options)
    model = translate(load(data, Options()), targets.for_cpu(16))
    assert ("Concat" in node_counts(model)) == is_stacked
    inputs = [floats(*shape) for shape in shapes]
    for actual, expected in zip(run_onnx(model, *inputs), LiteRT(data)(*inputs), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)
