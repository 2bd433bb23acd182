"""StableHLO's elementwise operators, the reduction bodies that they make up, and its CASE."""

import numpy as np

from lite2onnx.errors import UnsupportedError
from lite2onnx.model import Subgraph
from lite2onnx.translate.arrays import reduce, take
from lite2onnx.translate.builder import Builder
from lite2onnx.translate.registry import ACTIVATION, translates
from lite2onnx.translate.site import Site
from lite2onnx.translate.value import Value

_ARITHMETIC = {
    **dict.fromkeys(["ADD", "STABLEHLO_ADD"], "Add"),
    **dict.fromkeys(["MUL", "STABLEHLO_MULTIPLY"], "Mul"),
    **dict.fromkeys(["MAXIMUM", "STABLEHLO_MAXIMUM"], "Max"),
    **dict.fromkeys(["MINIMUM", "STABLEHLO_MINIMUM"], "Min"),
}
_LOGIC = {
    **dict.fromkeys(["LOGICAL_OR", "STABLEHLO_ADD", "STABLEHLO_MAXIMUM"], "Max"),
    **dict.fromkeys(["LOGICAL_AND", "STABLEHLO_AND", "STABLEHLO_MULTIPLY", "STABLEHLO_MINIMUM"], "Min"),
}


def refuse_quantized(site: Site) -> None:
    if any(tensor and tensor.quantization for tensor in site.inputs + site.outputs):
        raise UnsupportedError("quantized operands, whose scales LiteRT's kernel disregards")


def combiner_of(body: Subgraph, x: Value) -> str:
    """The ONNX operator by which `body` combines two elements of `x`."""
    known = _LOGIC if x.dtype == np.bool_ else _ARITHMETIC
    if len(body.ops) == 1 and (op := body.ops[0]).name in known and op.options.get(ACTIVATION, "NONE") == "NONE":
        is_wired = op.inputs in (body.inputs, body.inputs[::-1]) and op.outputs == body.outputs
        if is_wired and len(set(body.inputs)) == len(body.inputs) == 2 and len(body.outputs) == 1:
            return known[op.name]
    found = ", ".join(op.name for op in body.ops[:4]) or "no operator"
    raise UnsupportedError(
        f"its body ({found}) is not one plain sum, product, maximum or minimum of its two {x.dtype} arguments"
    )


def _elementwise(name: str) -> None:
    @translates(name)
    def elementwise(g: Builder, a: Value, b: Value, *, site: Site) -> Value:
        refuse_quantized(site)
        return g.map((_LOGIC if a.dtype == np.bool_ else _ARITHMETIC)[name], a, b)


for _name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
    _elementwise(f"STABLEHLO_{_name}")


def _as_int64(g: Builder, a: Value, b: Value) -> tuple[Value, Value]:
    if a.dtype != b.dtype or a.dtype.kind not in "iu":
        raise ValueError(f"it needs integers of one type, and gets {a.dtype} and {b.dtype}")
    return g.cast(a, np.int64), g.cast(b, np.int64)


@translates("STABLEHLO_AND")
def and_(g: Builder, a: Value, b: Value, *, site: Site) -> Value:
    refuse_quantized(site)
    if a.dtype == np.bool_:
        return a & b
    # At most 32 bits at a time, since ReduceSum may sum in double precision.
    places = 1 << np.arange(min(8 * a.dtype.itemsize, 32), dtype=np.int64)

    def low_bits(p: Value, q: Value) -> Value:
        return reduce(
            g, "ReduceSum", g.unsqueeze(p, [-1]) // places * (g.unsqueeze(q, [-1]) // places) % 2 * places, [-1]
        )

    p, q = _as_int64(g, a, b)
    both = low_bits(p, q)
    if a.dtype.itemsize == 8:
        both += low_bits(p // 2**32, q // 2**32) * 2**32
    return g.cast(both, a.dtype)


@translates("STABLEHLO_SHIFT_LEFT")
def shift_left(g: Builder, x: Value, shift: Value, *, site: Site) -> Value:
    refuse_quantized(site)
    width, (wide, shift) = 8 * x.dtype.itemsize, _as_int64(g, x, shift)
    # The last factor, which -1 picks too, is for shifts that leave no bit.
    factors = np.append(1 << np.arange(width, dtype=np.int64), 0)
    return g.cast(wide * take(g, g.const(factors), g.map("Clip", shift, -1, width)), x.dtype)
