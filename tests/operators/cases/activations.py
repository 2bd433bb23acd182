from tests.operators.dtypes import I8, I16, QI8, QI16, QU8, QUANTIZED, U8, rescaled
from tests.operators.grid import B, H, W, const, feed, given, grid, to
from tests.support.tflite_writer import Quantized

IMAGE = (B, H, W, 3)
FLOATS = [(feed(*IMAGE, within=(-8, 8)),), (feed(5),), (feed(),)]
EXTREMES = [(given([-100, -20, -3, -1, -0.0, 0, 1, 3, 6, 20, 100]),)]
UNIT = {QI8: Quantized(I8, 1 / 256, -128), QU8: Quantized(U8, 1 / 256), QI16: Quantized(I16, 2**-15)}
SIGNED_UNIT = {QI8: Quantized(I8, 1 / 128), QU8: Quantized(U8, 1 / 128, 128), QI16: Quantized(I16, 2**-15)}
LOGARITHM = {QI8: Quantized(I8, 1 / 16, 127), QU8: Quantized(U8, 1 / 16, 255)}


def requantizing(*types):
    return [(feed(2, 5, 4, 3, of=q), to(rescaled(q, 0.7, -40))) for q in types]


def onto(ranges, *types):
    return [(feed(2, 3, 4, 5, of=q), to(ranges[q])) for q in types]


CASES = [
    *grid("RELU", FLOATS + EXTREMES + requantizing(*QUANTIZED)),
    *grid("RELU6", [*FLOATS, *EXTREMES, *((feed(40, of=rescaled(q, 3)),) for q in QUANTIZED)]),
    *grid("RELU_N1_TO_1", FLOATS + EXTREMES + requantizing(QI8, QU8)),
    *grid("RELU_0_TO_1", FLOATS + EXTREMES + requantizing(QI8, QU8)),
    *grid("LEAKY_RELU", FLOATS[:1] + requantizing(*QUANTIZED), alpha=[0.2, 1.5]),
    *grid("LEAKY_RELU", EXTREMES, alpha=[0.0, -0.5]),
    *grid("ELU", FLOATS + EXTREMES + requantizing(QI8)),
    *grid("HARD_SWISH", FLOATS + EXTREMES + requantizing(QI8, QU8)),
    *grid("GELU", FLOATS + EXTREMES + requantizing(QI8, QU8), approximate=[False, True]),
    *grid("LOGISTIC", FLOATS + EXTREMES + onto(UNIT, *QUANTIZED)),
    *grid("TANH", FLOATS + EXTREMES + onto(SIGNED_UNIT, QI8, QU8)),
    # On 16 bits LiteRT interpolates in tables of a few hundred entries, which costs it a step.
    *grid("TANH", onto(SIGNED_UNIT, QI16), steps=2),
    *grid("SOFTMAX", onto(UNIT, QI16), beta=1.0, steps=2),
    *grid("SOFTMAX", [*FLOATS[:2], (feed(B, 6),), (feed(2, 3, 4),), *EXTREMES], beta=[1.0, 0.4]),
    *grid(
        "SOFTMAX", [*onto(UNIT, QI8, QU8), (feed(3, 5, of=QI8), to(Quantized(I16, 2**-16, -32768)))], beta=[1.0, 2.0]
    ),
    *grid("LOG_SOFTMAX", [*FLOATS[:2], (feed(B, 6),), *EXTREMES, *onto(LOGARITHM, QI8, QU8)]),
    *grid(
        "PRELU",
        [
            *((feed(*IMAGE), const(*shape, within=(-2, 2))) for shape in [(3,), (1, 1, 3), (1, 1, 1, 3), (1,), ()]),
            *((feed(2, 7, 8, 3), const(*shape)) for shape in [(7, 8, 3), (7, 1, 1), (8, 1)]),
            (feed(2, 7, 8, 3), feed(1, 1, 3)),
            (feed(B, 5), const(5)),
            (feed(2, 4, 5), const(1, 5)),
            *(
                (feed(2, 5, 4, 3, of=q), const(1, 1, 3, of=rescaled(q, 0.25)), to(rescaled(q, 1.2, 5)))
                for q in (QI8, QU8)
            ),
        ],
    ),
]
