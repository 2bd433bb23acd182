"""StableHLO's elementwise operators, the reduction bodies that they make up, and its CASE."""

import operator

import numpy as np

from lite2onnx.errors import UnsupportedError
from lite2onnx.model import Subgraph
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import clipped, combine, take
from lite2onnx.translate.ops.bits import as_int64, bit_by_bit
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site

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
    if _is_one_plain_operator(body) and body.ops[0].name in known:
        return known[body.ops[0].name]
    found = ", ".join(op.name for op in body.ops[:4]) or "no operator"
    raise UnsupportedError(
        f"its body ({found}) is not one plain sum, product, maximum or minimum of its two {x.dtype} arguments"
    )


def _is_one_plain_operator(body: Subgraph) -> bool:
    """Whether `body` is one operator, from its two arguments straight to its result."""
    if len(body.ops) != 1 or len(body.outputs) != 1 or not len(set(body.inputs)) == len(body.inputs) == 2:
        return False
    (op,) = body.ops
    is_wired = op.inputs in (body.inputs, body.inputs[::-1]) and op.outputs == body.outputs
    return is_wired and op.activation == "NONE"


def _elementwise(name: str) -> None:
    @translates(name)
    def elementwise(g: Builder, a: Value, b: Value, *, site: Site) -> Value:
        refuse_quantized(site)
        op_types = _LOGIC if a.dtype == np.bool_ else _ARITHMETIC
        return combine(op_types[name], a, b)


for _name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"):
    _elementwise(f"STABLEHLO_{_name}")


@translates("STABLEHLO_AND")
def and_(g: Builder, a: Value, b: Value, *, site: Site) -> Value:
    refuse_quantized(site)
    return a & b if a.dtype == np.bool_ else bit_by_bit(g, a, b, operator.mul)


@translates("STABLEHLO_SHIFT_LEFT")
def shift_left(g: Builder, x: Value, shift: Value, *, site: Site) -> Value:
    refuse_quantized(site)
    width = 8 * x.dtype.itemsize
    wide, shift = as_int64(g, x, shift)
    # The last factor, which -1 picks too, is for shifts that leave no bit.
    factors = np.append(1 << np.arange(width, dtype=np.int64), 0)
    return g.cast(wide * take(g, g.const(factors), clipped(shift, -1, width)), x.dtype)
