from tests.operators.dtypes import (
    BOOL,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    QI8,
    QI16,
    QU8,
    QUANTIZED,
    U8,
    U16,
    U32,
    rescaled,
)
from tests.operators.grid import B, H, W, const, feed, given, grid, to
from tests.support.tflite_writer import Quantized

PLAIN = (F32, F16, F64, I8, U8, I16, U16, I32, U32, I64, BOOL)
PER_AXIS = Quantized(I8, (0.02, 0.05, 0.11), (0, 3, -7), axis=1)

CASES = [
    *grid("CAST", [(feed(B, 5, within=(0, 9)), to(t)) for t in PLAIN]),
    *grid("CAST", [(feed(B, 5, of=t), to(F32)) for t in PLAIN[1:]]),
    *grid("CAST", [(feed(B, H, W, 3), to(t)) for t in (I32, F16, BOOL)]),
    *grid("CAST", [(given([-2.7, -0.5, 0, 0.5, 2.7]), to(t)) for t in (I8, I32, I64, BOOL)]),
    *grid("CAST", [(feed(20, of=I32, within=(-70000, 70000)), to(t)) for t in (I8, U8, I16, I64, U32, BOOL)]),
    *grid(
        "CAST",
        [(feed(9, of=a), to(b)) for a, b in [(I64, I32), (BOOL, I32), (QU8, F32), (QI8, I32)]],
    ),
    *grid("CAST", [(feed(9, of=I64), to(I32))], in_data_type="INT64", out_data_type="INT32"),
    *grid(
        "BITCAST",
        [
            (feed(B, 3), to(I32)),
            (feed(2, 3, of=I32, within=(2**29, 2**30)), to(F32)),
            (feed(2, 3, of=I32), to(U32)),
            (feed(5, of=I8), to(U8)),
            (feed(B, 3, of=U32, within=(0, 2**32 - 1)), to(I16)),
            (feed(3), to(U8)),
            (feed(B, 3, 2, of=I16), to(U32)),
            (feed(3, 2, of=I32), to(I64)),
        ],
    ),
    *grid("QUANTIZE", [(feed(B, H, W, 3, within=(-5, 5)), to(q)) for q in QUANTIZED]),
    *grid("QUANTIZE", [(feed(2, 3, 4), to(PER_AXIS)), (feed(), to(QI8))]),
    *grid("QUANTIZE", [(feed(2, 5, 4, 3, of=a), to(rescaled(b, 0.8, 6))) for a in (QI8, QU8) for b in (QI8, QU8)]),
    *grid("QUANTIZE", [(feed(40, of=a), to(b)) for a, b in [(QI16, QI8), (QI8, QI16), (QI16, rescaled(QI16, 1.7))]]),
    *grid("QUANTIZE", [(feed(40, of=QI16), to(Quantized(I32, 1e-5))), (feed(40, of=Quantized(I32, 1e-3)), to(QI8))]),
    *grid("QUANTIZE", [(feed(40, of=Quantized(U8, 0.1, 128)), to(Quantized(I8, 0.1)))], steps=0),
    *grid("DEQUANTIZE", [(feed(B, H, W, 3, of=q), to(F32)) for q in (*QUANTIZED, F16)]),
    *grid("DEQUANTIZE", [(feed(2, 3, 4, of=PER_AXIS), to(F32))]),
    *grid("DEQUANTIZE", [(const(2, 3, 5, of=q), to(F32)) for q in (F16, QI8, PER_AXIS, Quantized("int4", 0.3))]),
    *grid("FAKE_QUANT", [(feed(B, H, W, 3),)], min=[-1.03, 0.2], max=2.1, num_bits=[8, 4]),
    *grid("FAKE_QUANT", [(given([-9, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 999]),)], min=-4.0, max=251.0, num_bits=8),
    *grid("FAKE_QUANT", [(feed(30),)], min=-2.0, max=[-0.5, 2.0], num_bits=16),
    # LiteRT leaves a narrow range to the converter.
    *grid("FAKE_QUANT", [(feed(30),)], min=-1.03, max=2.1, num_bits=4, narrow_range=True, judge="ours"),
]
