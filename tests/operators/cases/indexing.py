import functools

import numpy as np

from tests.operators.dtypes import BOOL, F32, I8, I16, I32, I64, QUANTIZED, U8
from tests.operators.grid import B, H, Open, W, const, feed, fixed, given, grid, param, to
from tests.support.tflite_writer import Quantized

IMAGE = feed(B, H, W, 3)
TYPES = (I32, I64, BOOL, *QUANTIZED)
exact = functools.partial(grid, steps=0)


def indices(*shape, below, of=I32):
    return feed(*shape, of=of, within=(0, below - 1))


def table(dtype, width=4):
    return indices(Open(5, 2), below=6), const(6, width, of=dtype), to(F32)


CASES = [
    *exact("GATHER", [(IMAGE, each) for each in (fixed([2, 0, 0, 1]), fixed(1), indices(2, 3, below=3))], axis=[1, -1]),
    *exact("GATHER", [(const(5, 4), indices(B, 3, below=5, of=t), to(F32)) for t in (I16, I32, I64)]),
    *exact("GATHER", [(feed(4, 5, of=t), indices(3, below=4)) for t in TYPES] + [(feed(4, 5), fixed([]))]),
    *exact("GATHER", [(feed(B, 4, 5, 3), indices(B, 6, below=3))], axis=[1, 3], batch_dims=[1, -1]),
    *exact(
        "GATHER", [(feed(2, 3, 5, 4), indices(2, 3, *rest, below=5)) for rest in ((), (2, 2))], axis=2, batch_dims=2
    ),
    *exact(
        "GATHER_ND",
        [
            *((feed(3, H, W, 3), indices(Open(4, 2), depth, below=3)) for depth in (1, 2, 4)),
            (feed(4, 5), fixed([3, 1])),
            (feed(4, 5, 2), indices(2, 3, 2, below=4, of=I64)),
            (feed(4, 5), indices(3, 1, below=4, of=I16)),
            *((feed(4, 5, of=t), indices(3, 2, below=4)) for t in TYPES),
        ],
    ),
    *exact(
        "SCATTER_ND",
        [
            (indices(Open(6, 3), 1, below=3), feed(Open(6, 3), 4, 5, 2), param([3, 4, 5, 2]), to(F32)),
            (indices(2, 5, 2, below=3), feed(2, 5), param([3, 4]), to(F32)),
            *((indices(6, 1, below=3), feed(6, 2, of=t), fixed([4, 2]), to(t)) for t in (I8, U8, I32, I64, BOOL)),
        ],
    ),
    *exact(
        "SPARSE_TO_DENSE",
        [
            (given([[0, 1], [2, 0], [2, 3]], I32), param([3, 4]), feed(3), feed(), to(F32)),
            (given(2, I32), fixed([5]), feed(), fixed(0, F32), to(F32)),
            *((given([1, 4], I64), fixed([6], I64), feed(of=t), const(of=t), to(t)) for t in (I8, U8, I32, I64)),
        ],
        validate_indices=[False, True],
    ),
    *grid(
        "WHERE",
        [
            (feed(B, H, W, 3, among=(0, 0, 1.5)), to(I64)),
            (given([False, False], BOOL), to(I64)),
            *((feed(4, 5, of=t, among=(0, 1)), to(I64)) for t in (BOOL, I8, U8, I32, I64)),
        ],
        open_results=True,
    ),
    *exact(
        "EMBEDDING_LOOKUP",
        [
            table(F32),
            (indices(3, below=6), feed(6, 2, 4, 3), to(F32)),
            table(Quantized(I8, 0.02)),
            table(Quantized(U8, 0.02)),
            table(Quantized(I8, np.linspace(0.01, 0.05, 6))),
            table(Quantized("int4", np.linspace(0.1, 0.5, 6))),
            table(Quantized("int4", np.linspace(0.1, 0.5, 12), block_size=32), width=64),
            (indices(3, below=6), const(6, 4, of=Quantized(I8, 0.02)), to(Quantized(I8, 0.02))),
        ],
    ),
    *exact(
        "HASHTABLE_LOOKUP",
        [
            (given([12, -5, 3, 99, 0, 12, -7], I32), param([-5, 0, 12, 40]), const(*shape, of=t), to(t, U8))
            for shape, t in [((4, 3), F32), ((4,), I32)]
        ],
    ),
]
