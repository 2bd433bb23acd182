"""RFFT2D and the operators on complex numbers. ONNX Runtime has no complex inputs or outputs, so both ends are real."""

import functools

import numpy as np

from tests.operators.dtypes import C64, F32
from tests.operators.grid import B, feed
from tests.operators.harness import Case, Example
from tests.support.tflite_writer import Graph

READERS = ("REAL", "IMAG", "COMPLEX_ABS")


def build(signal, make_complex, is_open, rng):
    g = Graph()
    z = make_complex(g, g.input([None if is_open and size is B else int(size) for size in signal.shape]), rng)
    g.output(*(g.op(name, z, dtype=F32) for name in READERS))
    return Example((g,), [[[signal.draw(rng, resized)]] for resized in sorted({False, is_open})])


def cases(name, operators, signal, make_complex):
    for is_open in sorted({False, any(size is B for size in signal.shape)}):
        builder = functools.partial(build, signal, make_complex, is_open)
        yield Case(f"{operators[0]}-{name}" + "-open" * is_open, (*operators, *READERS), builder)


def spectrum(*lengths):
    return lambda g, x, rng: g.op("RFFT2D", x, lengths, dtype=C64)


def after_a_convolution(g, x, rng):
    weights, bias = rng.uniform(-1, 1, (5, 1, 2, 3)).astype(np.float32), np.zeros(5, np.float32)
    return spectrum(4, 4)(g, g.op("CONV_2D", x, weights, bias, padding="SAME", stride_h=1, stride_w=1), rng)


def squeezed(g, x, rng):
    """How TensorFlow's converter writes a transform of one axis."""
    return g.op("SQUEEZE", spectrum(1, 16)(g, g.op("EXPAND_DIMS", x, -2), rng), squeeze_dims=(-2,))


def filtered(g, x, rng):
    response = rng.uniform(-1, 1, 10).astype(np.float32).view(np.complex64)
    return g.op("MUL", spectrum(4, 8)(g, x, rng), response)


def squared(g, x, rng):
    z = spectrum(4, 8)(g, x, rng)
    return g.op("MUL", z, z)


def through_a_float(g, x, rng):
    return g.op("CAST", g.op("CAST", spectrum(4, 8)(g, x, rng), dtype=F32), dtype=C64)


CASES = [
    *cases("exact", ["RFFT2D"], feed(B, 4, 8), spectrum(4, 8)),
    *cases("padded", ["RFFT2D"], feed(3, 5), spectrum(4, 8)),
    *cases("cropped", ["RFFT2D"], feed(2, 3, 6, 9), spectrum(2, 4)),
    *cases("conv", ["RFFT2D"], feed(B, 2, 6, 3), after_a_convolution),
    *cases("one_axis", ["RFFT2D"], feed(B, 12), squeezed),
    *cases("complex_by_constant", ["MUL"], feed(B, 4, 8), filtered),
    *cases("complex_squared", ["MUL"], feed(4, 8), squared),
    *cases("complex_to_float_and_back", ["CAST"], feed(4, 8), through_a_float),
]
