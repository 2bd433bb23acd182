"""Small networks that several tests share."""

import numpy as np

from tests.support.tflite_writer import Graph, Quantized, write

POOL = {"padding": "SAME", "stride_h": 2, "stride_w": 2, "filter_height": 2, "filter_width": 2}


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def conv(g, x, depth, filters, size=3, stride=1, **options):
    kernel = noise(filters, size, size, depth, seed=len(g.operators)) / np.float32(size * depth**0.5)
    options = {"padding": "SAME", "stride_h": stride, "stride_w": stride} | options
    return g.op("CONV_2D", x, kernel, noise(filters), **options)


def depthwise(g, x, channels, stride=1, **options):
    options = {"padding": "SAME", "stride_h": stride, "stride_w": stride, "depth_multiplier": 1} | options
    return g.op("DEPTHWISE_CONV_2D", x, noise(1, 3, 3, channels) / 3, noise(channels), **options)


def detector(shape=(1, 12, 10, 3)):
    """A BlazeFace-like block with two heads of one shape, "boxes" and "scores"."""
    g = Graph()
    image = g.input(shape, name="image")
    x = g.op("PRELU", conv(g, image, 3, 8, stride=2), noise(1, 1, 8))
    shortcut = g.op("PAD", g.op("MAX_POOL_2D", x, **POOL), [[0, 0], [0, 0], [0, 0], [0, 12]])
    x = g.op("ADD", conv(g, depthwise(g, x, 8, stride=2), 8, 20, size=1), shortcut)
    heads = {name: g.op("RESHAPE", conv(g, x, 20, 4, size=1), [1, -1, 2]) for name in ("boxes", "scores")}
    return write(g.output(*heads.values()), signatures={"serving_default": (g, {"image": image}, heads)})


def unary(name, shape=(2, 5), dtype="float32", **options):
    g = Graph()
    return write(g.output(g.op(name, g.input(shape, dtype, "x"), **options)))


def accumulator():
    """An RNN whose output is the sum of its inputs so far."""
    g, identity = Graph(), np.eye(3, dtype=np.float32)
    x, state = g.input((1, 3), name="x"), g.variable((1, 3))
    return write(g.output(g.op("RNN", x, identity, identity, np.zeros(3, np.float32), state)))


def quantized_conv(g, x, depth, filters, size=1, stride=1, is_depthwise=False, **options):
    """int8 with a scale for each channel, at a gain near 1, so that a deep stack neither dies nor saturates."""
    rng = np.random.default_rng(len(g.operators))
    shape = (1, size, size, filters) if is_depthwise else (filters, size, size, depth)
    scales = rng.uniform(0.6, 1.4, filters) / (73 * size * (1 if is_depthwise else depth**0.5))
    kernel = g.constant(rng.integers(-127, 128, shape), Quantized("int8", scales, axis=3 if is_depthwise else 0))
    bias = g.constant(
        rng.normal(0, 0.3, filters) / (x.dtype.scale * scales), Quantized("int32", x.dtype.scale * scales)
    )
    options = {"padding": "SAME", "stride_h": stride, "stride_w": stride} | options
    result = Quantized("int8", rng.uniform(0.03, 0.04), int(rng.integers(-20, 20)))
    return g.op("DEPTHWISE_CONV_2D" if is_depthwise else "CONV_2D", x, kernel, bias, dtype=result, **options)


def quantized_network(blocks=10, width=32):
    """A MobileNet-like stack with residual sums."""
    g = Graph()
    x = quantized_conv(g, g.input((1, 24, width, 3), Quantized("int8", 1 / 64, 5), "image"), 3, 16, size=3, stride=2)
    for _ in range(blocks):
        y = quantized_conv(g, quantized_conv(g, x, 16, 16, size=3, is_depthwise=True), 16, 16)
        x = g.op("ADD", x, y, dtype=Quantized("int8", 1.2 * x.dtype.scale, -3), fused_activation_function="NONE")
    return write(g.output(x))
