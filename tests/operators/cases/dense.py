from dataclasses import replace

import numpy as np

from tests.operators.dtypes import F32, I8, QI8, QI16, QU8, U8, rescaled, weighted
from tests.operators.grid import ACTIVATIONS, B, H, W, const, exactly_quantizable, feed, grid, to
from tests.support.tflite_writer import Quantized


def quantized(x, stored, axis, shape=(B, 8), bias=True):
    weights, offsets = weighted(x, stored, 5, axis)
    return feed(*shape, of=x), const(5, 8, of=weights), const(5, of=offsets) if bias else None, to(rescaled(x, 3, 5))


def hybrid(stored, axis, units=5, depth=8):
    return exactly_quantizable(B, depth), const(units, depth, of=weighted(F32, stored, units, axis)[0]), const(units)


BLOCKWISE = Quantized("int4", np.linspace(0.02, 0.2, 8), block_size=32)
LEGACY_HYBRID = Quantized(U8, 1 / 127)
"""Old converters labelled signed weights as uint8."""


def matrices(a, b, adj_x, adj_y):
    """Operands, with their last two axes swapped where the operator will swap them back."""
    return tuple(
        replace(x, shape=(*x.shape[:-2], x.shape[-1], x.shape[-2])) if swap else x
        for x, swap in [(a, adj_x), (b, adj_y)]
    )


PRODUCTS = [
    (feed(B, 3, 4), feed(B, 4, 5)),
    (feed(B, H, W, 3), const(3, 5)),
    (feed(2, 1, 3, 4), feed(1, 6, 4, 5)),
    (const(3, 4), feed(2, 1, 2, 4, 5)),
]

CASES = [
    *grid(
        "FULLY_CONNECTED",
        [
            (feed(B, 8), const(5, 8), const(5)),
            (feed(B, 3, 8), const(5, 8), None),
            (feed(B, H, W, 3), const(5, 3), const(5)),
            (feed(8), const(5, 8)),
            (feed(2, 8), feed(5, 8), feed(5)),
        ],
        keep_num_dims=[False, True],
    ),
    *grid("FULLY_CONNECTED", [(feed(B, 4, 5, 3), const(6, depth), const(6)) for depth in (60, 15, 10)]),
    *grid("FULLY_CONNECTED", [(feed(2, 1, 1, 6), const(4, 6), const(4))]),
    *grid("FULLY_CONNECTED", [(feed(4, 8), const(5, 8), const(5))], fused_activation_function=ACTIVATIONS[1:]),
    *grid(
        "FULLY_CONNECTED",
        [
            *(quantized(*scheme) for scheme in [(QI8, I8, None), (QI8, I8, 0), (QU8, U8, None), (QI16, I8, None)]),
            *(quantized(*scheme) for scheme in [(QI16, I8, 0), (QI8, "int4", None), (QI8, "int4", 0)]),
            quantized(QI8, I8, None, bias=False),
            quantized(QI8, I8, 0, shape=(2, 2, 3, 4)),
        ],
        fused_activation_function=["NONE", "RELU"],
    ),
    *grid("FULLY_CONNECTED", [quantized(QI8, I8, 0, shape=(B, 3, 8))], keep_num_dims=True),
    *grid("FULLY_CONNECTED", [quantized(QI16, I8, None)], quantized_bias_type="INT64"),
    *grid("FULLY_CONNECTED", [hybrid(I8, None), hybrid(I8, 0)], asymmetric_quantize_inputs=[False, True]),
    *grid(
        "FULLY_CONNECTED",
        [
            hybrid("int4", None),
            hybrid("int4", 0, units=8, depth=32),
            (exactly_quantizable(B, 64), const(4, 64, of=BLOCKWISE), const(4)),
            (exactly_quantizable(2, 8), const(5, 8, of=LEGACY_HYBRID), const(5)),
        ],
        judge="optimized",
    ),
    *(
        case
        for adj_x in (False, True)
        for adj_y in (False, True)
        for case in grid(
            "BATCH_MATMUL",
            [
                *(matrices(a, b, adj_x, adj_y) for a, b in PRODUCTS[::2] + PRODUCTS[3:]),
                matrices(feed(2, 7, 8, 3), const(3, 5), adj_x, adj_y),
                (
                    *matrices(feed(2, 3, 4, of=QI8), feed(2, 4, 5, of=rescaled(QI8, 0.5, 20)), adj_x, adj_y),
                    to(rescaled(QI8, 6)),
                ),
            ],
            adj_x=adj_x,
            adj_y=adj_y,
        )
    ),
    *grid("BATCH_MATMUL", [PRODUCTS[1], (feed(2, 3, 4, of=QI16), const(4, 5, of=QI16), to(rescaled(QI16, 8)))]),
    *grid(
        "BATCH_MATMUL",
        [(exactly_quantizable(2, 3, 8), const(8, 5, of=Quantized(I8, 0.01)))],
        asymmetric_quantize_inputs=[False, True],
    ),
]
