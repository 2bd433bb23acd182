from tests.operators.dtypes import I8, QI8, QU8, U8
from tests.operators.grid import B, H, W, feed, given, grid, to
from tests.support.tflite_writer import Quantized

CASES = [
    *grid(
        "L2_NORMALIZATION",
        [(feed(B, H, W, 3),), (feed(B, 5),), (feed(6),), (given([[0, 0], [3e-7, 4e-7], [3e-4, 4e-4]]),)],
    ),
    *grid(
        "L2_NORMALIZATION",
        [(feed(2, 3, 4, 5, of=QI8), to(Quantized(I8, 1 / 128))), (feed(3, 5, of=QU8), to(Quantized(U8, 1 / 128, 128)))],
    ),
    # LiteRT refuses the activation that the schema allows here.
    *grid("L2_NORMALIZATION", [(feed(3, 5),)], fused_activation_function="RELU", judge="ours"),
    # LiteRT's reference kernel leaves the last channel out of the window. Its optimized one follows TensorFlow.
    *grid(
        "LOCAL_RESPONSE_NORMALIZATION",
        [(feed(B, H, W, 6),)],
        radius=[0, 2, 9],
        bias=1.5,
        alpha=0.3,
        beta=[0.5, 0.75],
        judge="optimized",
    ),
]
