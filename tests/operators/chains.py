"""Random networks: convolutions, with operators between them that care about the order of axes."""

import math

import numpy as np

from tests.operators.harness import Example
from tests.support.tflite_writer import Graph, Quantized

_CHANNELS = (1, 3, 4, 5, 8, 11, 16)
_LARGEST = 6000
"""The number of elements above which a tensor stops growing."""


class Chain:
    """Each layer takes a tensor of rank 4 and returns another, whose values are again of about unit size."""

    def __init__(self, rng, quantized):
        self.rng, self.quantized, self.graph = rng, quantized, Graph()

    def example(self):
        rng = self.rng
        shape = (self.pick(1, 1, 2), self.pick(6, 8, 9), self.pick(7, 10, 12), self.pick(*_CHANNELS))
        x = source = self.graph.input(shape, self.new_type())
        seen = []
        for _ in range(rng.integers(1, 3 if self.quantized else 5)):
            x = self.pick(self.conv, self.conv, self.depthwise)(x)
            for _ in range(rng.integers(1, 4)):
                seen.append(x)
                x = self.pick(*self.layers(x))(x)
        # A tensor that is also an output, or is read twice, must not be fused away.
        self.graph.output(self.conv(x), *([self.pick(*seen)] if self.pick(False, True) else []))
        values = rng.normal(size=shape).astype(np.float32)
        if self.quantized:
            values = (values / source.dtype.scale + source.dtype.zero_point).clip(-128, 127).astype(np.int8)
        return Example((self.graph,), [[[values]]])

    def layers(self, x):
        keeping = [self.transpose, self.reshape, self.reverse, self.crop, self.pool, self.space_and_depth]
        keeping += [self.split_and_swap, self.residual, self.excite, self.prelu, self.activation, self.affine]
        growing = [self.pad, self.padded_shortcut, self.resize, self.branches, self.gather]
        floats = [self.softmax, self.tokens, self.centre, self.upsample]
        return keeping + growing * (math.prod(x.shape) < _LARGEST) + floats * (not self.quantized)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def new_type(self):
        if not self.quantized:
            return "float32"
        return Quantized("int8", self.rng.uniform(0.03, 0.05), int(self.rng.integers(-20, 20)))

    def op(self, name, *operands, shape, **options):
        return self.graph.op(name, *operands, shape=[int(size) for size in shape], **options)

    def constant(self, real):
        if not self.quantized:
            return self.graph.constant(real, "float32")
        scale = np.abs(real).max() / 127
        return self.graph.constant(np.round(real / scale), Quantized("int8", scale))

    def parameters(self, x, shape, axis):
        """Weights with their filters along `axis`, and a bias."""
        count = shape[axis]
        weights, bias = self.rng.normal(size=shape) * (count / math.prod(shape)) ** 0.5, self.rng.normal(0, 0.3, count)
        if not self.quantized:
            return self.constant(weights), self.constant(bias)
        peaks = np.abs(weights).max(tuple({*range(len(shape))} - {axis}), keepdims=True)
        scales = np.float32(peaks / 127)
        bias_scales = np.float32(x.dtype.scale) * scales.ravel()
        return (
            self.graph.constant(np.round(weights / scales), Quantized("int8", scales, axis=axis)),
            self.graph.constant(np.round(bias / bias_scales), Quantized("int32", bias_scales)),
        )

    def window(self, x, stride=None):
        """A window's size, its options, and the height and width of the result."""
        taps = [min(self.pick(1, 2, 3, 3), size) for size in x.shape[1:3]]
        padding, stride = ("SAME", stride) if stride else (self.pick("SAME", "SAME", "VALID"), self.pick(1, 1, 2))
        spans = taps if padding == "VALID" else (1, 1)
        sizes = [(size - span) // stride + 1 for size, span in zip(x.shape[1:3], spans, strict=True)]
        return taps, {"padding": padding, "stride_h": stride, "stride_w": stride}, sizes

    def fused(self):
        return {"fused_activation_function": self.pick("NONE", "NONE", "RELU", "RELU6"), "dtype": self.new_type()}

    def conv(self, x, filters=None, stride=None, **overrides):
        (taps, options, sizes), filters = self.window(x, stride), filters or self.pick(*_CHANNELS)
        parameters = self.parameters(x, (filters, *taps, x.shape[3]), 0)
        options |= self.fused() | overrides
        return self.op("CONV_2D", x, *parameters, shape=(x.shape[0], *sizes, filters), **options)

    def depthwise(self, x, stride=None):
        taps, options, sizes = self.window(x, stride)
        multiplier = 1 if stride else self.pick(1, 1, 2)
        shape = (x.shape[0], *sizes, x.shape[3] * multiplier)
        options |= self.fused() | {"depth_multiplier": multiplier}
        return self.op("DEPTHWISE_CONV_2D", x, *self.parameters(x, (1, *taps, shape[3]), 3), shape=shape, **options)

    def upsample(self, x):
        shape = (x.shape[0], 2 * x.shape[1], x.shape[2], self.pick(*_CHANNELS))
        weights, bias = self.parameters(x, (shape[3], 3, 2, x.shape[3]), 0)
        options = {"padding": "SAME", "stride_h": 2, "stride_w": 1}
        return self.op("TRANSPOSE_CONV", shape, weights, x, bias, shape=shape, **options)

    def pool(self, x):
        (height, width), options, sizes = self.window(x)
        name, shape = self.pick("MAX_POOL_2D", "AVERAGE_POOL_2D"), (x.shape[0], *sizes, x.shape[3])
        return self.op(name, x, shape=shape, filter_height=height, filter_width=width, **options)

    def resize(self, x):
        size = [2 * n if self.quantized else self.pick(2 * n, n + 3) for n in x.shape[1:3]]
        name, shape = self.pick("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), (x.shape[0], *size, x.shape[3])
        return self.op(name, x, size, shape=shape, half_pixel_centers=self.pick(False, True))

    def transpose(self, x):
        order = self.pick([0, 3, 1, 2], [0, 2, 3, 1], [0, 2, 1, 3], [0, 1, 3, 2], [1, 0, 2, 3])
        return self.op("TRANSPOSE", x, order, shape=[x.shape[axis] for axis in order])

    def reshape(self, x):
        n, h, w, c = x.shape
        shape = self.pick((n, w, h, c), (n, h, c, w), (n, 1, h * w, c), (1, n * h, w, c), (n, c, h, w))
        between = self.pick(None, (n, h * w, c), (n, h * w * c))
        return self.op("RESHAPE", self.op("RESHAPE", x, between, shape=between) if between else x, shape, shape=shape)

    def reverse(self, x):
        return self.op("REVERSE_V2", x, [self.pick(1, 2, 3)], shape=x.shape)

    def crop(self, x):
        begin = [0, *(int(self.rng.integers((size + 2) // 3)) for size in x.shape[1:])]
        strides = [1, self.pick(1, 2), 1, self.pick(1, 2)]
        shape = [len(range(*each)) for each in zip(begin, x.shape, strides, strict=True)]
        if max(strides) == 1:
            return self.op("SLICE", x, begin, shape, shape=shape)
        return self.op("STRIDED_SLICE", x, begin, x.shape, strides, shape=shape)

    def gather(self, x):
        axis = self.pick(1, 2, 3)
        indices = self.rng.integers(x.shape[axis], size=5).tolist()
        return self.op("GATHER", x, indices, shape=_with(x.shape, axis, 5), axis=axis)

    def pad(self, x, amounts=None):
        spatial, channels = [[0, 0], [1, 2], [0, 1], [0, 0]], [[0, 0], [0, 0], [0, 0], [self.pick(0, 1), 3]]
        amounts = amounts or self.pick(spatial, channels)
        return self.op("PAD", x, amounts, shape=np.add(x.shape, np.sum(amounts, 1)))

    def space_and_depth(self, x):
        n, h, w, c = x.shape
        if c % 4 == 0:
            return self.op("DEPTH_TO_SPACE", x, shape=(n, 2 * h, 2 * w, c // 4), block_size=2)
        if h % 2 or w % 2:
            x = self.pad(x, [[0, 0], [0, h % 2], [w % 2, 0], [0, 0]])
        return self.op("SPACE_TO_DEPTH", x, shape=(n, x.shape[1] // 2, x.shape[2] // 2, 4 * c), block_size=2)

    def concatenate(self, axis, *parts):
        shape = _with(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
        return self.op("CONCATENATION", *parts, shape=shape, axis=axis)

    def split_and_swap(self, x):
        axis = self.pick(1, 2, 3, 3)
        if x.shape[axis] == 1:
            return self.concatenate(axis, x, x)
        sizes = [x.shape[axis] // 2, (x.shape[axis] + 1) // 2]
        halves = [self.graph.tensor(_with(x.shape, axis, size), x.dtype) for size in sizes]
        self.graph.multi("SPLIT_V", x, sizes, axis, results=halves, num_splits=2)
        return self.concatenate(axis, *halves[::-1])

    def branches(self, x):
        return self.concatenate(3, self.conv(x, stride=1, dtype=x.dtype), self.reverse(x))

    def combine(self, name, a, b, **overrides):
        shape = np.broadcast_shapes(a.shape, b.shape)
        return self.op(name, *self.pick((a, b), (b, a)), shape=shape, **self.fused() | overrides)

    def residual(self, x):
        return self.combine(self.pick("ADD", "ADD", "SUB"), x, self.conv(self.depthwise(x, 1), x.shape[3], 1))

    def padded_shortcut(self, x):
        """MediaPipe's block, whose shortcut gains channels of zeros."""
        shortcut = self.pad(x, [[0, 0], [0, 0], [0, 0], [0, self.pick(1, 4, 5)]])
        return self.prelu(self.combine("ADD", shortcut, self.conv(self.depthwise(x, 1), shortcut.shape[3], 1)))

    def excite(self, x):
        mean = self.op("MEAN", x, [1, 2], shape=(x.shape[0], 1, 1, x.shape[3]), keep_dims=True)
        unit = Quantized("int8", 1 / 256, -128) if self.quantized else "float32"
        return self.combine("MUL", x, self.op("LOGISTIC", self.conv(mean, x.shape[3]), shape=mean.shape, dtype=unit))

    def prelu(self, x):
        alpha = self.constant(self.rng.uniform(-0.5, 1.3, (1, 1, x.shape[3])))
        return self.op("PRELU", x, alpha, shape=x.shape, dtype=self.new_type())

    def activation(self, x):
        name, options = self.pick(("RELU", {}), ("RELU6", {}), ("HARD_SWISH", {}), ("LEAKY_RELU", {"alpha": 0.2}))
        return self.op(name, x, shape=x.shape, **options)

    def affine(self, x):
        shape = self.pick(x.shape[3:], (x.shape[2], 1), (1, x.shape[1], 1, 1), ())
        return self.combine(self.pick("ADD", "MUL", "SUB"), x, self.constant(self.rng.uniform(-1.2, 1.2, shape)))

    def softmax(self, x):
        return self.op("SOFTMAX", x, shape=x.shape, beta=self.pick(1.0, 0.5))

    def centre(self, x):
        axis, keep = self.pick(1, 2, 3), self.pick(False, True)
        shape = _with(x.shape, axis, 1)
        middle = self.op(
            self.pick("MEAN", "REDUCE_MAX"), x, [axis], shape=shape if keep else np.delete(shape, axis), keep_dims=keep
        )
        return self.combine("SUB", x, middle if keep else self.op("EXPAND_DIMS", middle, axis, shape=shape))

    def tokens(self, x):
        shape = _with(x.shape, 3, self.pick(*_CHANNELS))
        parameters = self.parameters(x, (shape[3], x.shape[3]), 0)
        return self.op("FULLY_CONNECTED", x, *parameters, shape=shape, keep_num_dims=True)


def _with(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])
