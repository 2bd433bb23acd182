"""Layer norm and RMS norm, which converters spell out, as the one kernel that ONNX Runtime has for each."""

import math

import numpy as np

from lite2onnx.model import Op, Shape, Subgraph, Tensor
from lite2onnx.model.editor import Editor
from lite2onnx.model.operators import Facts, declare
from lite2onnx.passes.patterns import Constant, Match, Pattern, ResultOf, Wildcard, match
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import reduce
from lite2onnx.translate.registry import translates


def _has_rows(tensor: Tensor) -> bool:
    return tensor.dtype == np.float32 and bool(tensor.shape) and bool(tensor.shape[-1])


def _broadcasts_as(shape: Shape, wanted: Shape) -> bool:
    return (1,) * (len(wanted) - len(shape)) + shape == wanted


_X = Wildcard(_has_rows)
_EPSILON = Wildcard(lambda tensor: tensor.data is not None and tensor.data.size == 1 and tensor.dtype == np.float32)


def _scalar(editor: Editor, index: int) -> float | None:
    values = editor.values(index)
    return values.item() if values is not None and values.size == 1 else None


def _reshaped(pattern: Pattern) -> Pattern:
    return ResultOf(("EXPAND_DIMS", "RESHAPE"), pattern, Wildcard()) | pattern


def _row() -> Pattern:
    """One number for each place in a row of x. It need not be a constant, since a composite takes it as an argument."""
    row = Wildcard(_has_rows)

    def fits(editor: Editor, found: Match) -> bool:
        shape = editor.shape(found[_X])
        return _broadcasts_as(editor.shape(found[row]), (1,) * (len(shape) - 1) + shape[-1:])

    return row.where(fits)


def _column(statistic: Pattern) -> Pattern:
    """One number for each row of x, shaped to broadcast along it."""
    column = _reshaped(statistic)

    def fits(editor: Editor, found: Match) -> bool:
        return _broadcasts_as(editor.shape(found[column]), (*editor.shape(found[_X])[:-1], 1))

    return column.where(fits)


def _mean(of: Pattern) -> Pattern:
    """Along the last axis."""
    axes = Constant()
    divisor = Constant()
    factor = Constant()
    total = _reshaped(ResultOf("SUM", of, axes))

    def fits(editor: Editor, found: Match) -> bool:
        shape = editor.shape(found[_X])
        length = editor.channels(found[_X])
        if editor.shape(found[of]) != shape or _scalar(editor, found[axes]) not in (-1, len(shape) - 1):
            return False
        if divisor in found:
            return _scalar(editor, found[divisor]) == length
        if factor in found:
            return math.isclose(_scalar(editor, found[factor]) or 0, 1 / length, rel_tol=2e-7)
        return True

    return _reshaped((ResultOf("MEAN", of, axes) | total / divisor | total * factor).where(fits))


def _square(of: Pattern) -> Pattern:
    return of * of | ResultOf("SQUARE", of) | ResultOf("POW", of, 2)


def _centred() -> Pattern:
    return _X - _column(_mean(_X))


def _variance() -> Pattern:
    squared_distances = _square(_centred()) | ResultOf("SQUARED_DIFFERENCE", _X, _column(_mean(_X)))
    of_distances = _mean(squared_distances)

    def less_square(minuend: Pattern, mean: Pattern) -> Pattern:
        """Rounding may leave this below zero, which some clamp."""
        difference = minuend - _square(mean)
        clamped = ResultOf("SUB", minuend, _square(mean), fused_activation_function="RELU")
        return difference | clamped | ResultOf("MAXIMUM", difference, 0) | ResultOf("RELU", difference)

    return of_distances | less_square(of_distances, _mean(_centred())) | less_square(_mean(_square(_X)), _mean(_X))


def _root(mean_square: Pattern) -> Pattern:
    return ResultOf("SQRT", _reshaped(mean_square + _EPSILON))


def _inverse_root(mean_square: Pattern) -> Pattern:
    total = _reshaped(mean_square + _EPSILON)
    return _column(ResultOf("RSQRT", total) | ResultOf("POW", total, -0.5) | 1 / _root(mean_square))


_GAMMA = _row()
_BETA = _row()


def _scaled(numerator: Pattern, mean_square: Pattern) -> Pattern:
    """numerator / sqrt(mean_square + epsilon), perhaps times gamma."""
    inverse = _inverse_root(mean_square)
    normal = numerator * inverse | numerator / _column(_root(mean_square))
    return normal * _GAMMA | numerator * (inverse * _GAMMA) | normal


def _layer_norm() -> Pattern:
    scaled = _scaled(_centred(), _variance())
    # Keras multiplies out: x * factor + (beta - mean * factor).
    inverse = _inverse_root(_variance())
    factor = inverse * _GAMMA | inverse
    shift = _column(_mean(_X)) * factor
    negated_shift = _column(ResultOf("NEG", _mean(_X))) * factor
    offset = (_BETA - shift) | (negated_shift + _BETA) | negated_shift
    return (scaled + _BETA) | scaled | (_X * factor + offset) | (_X * factor - shift)


_NORMS = {"INTERNAL_LAYER_NORM": _layer_norm(), "INTERNAL_RMS_NORM": _scaled(_X, _mean(_square(_X)))}


def fuse_norms(graph: Subgraph) -> Subgraph:
    """
    before: (x - MEAN(x)) * RSQRT(MEAN(SQUARED_DIFFERENCE(x, MEAN(x))) + epsilon) * gamma + beta
    after:  INTERNAL_LAYER_NORM(x, gamma, beta)

    before: x * RSQRT(MEAN(x * x) + epsilon) * gamma
    after:  INTERNAL_RMS_NORM(x, gamma)
    """
    has_a_root = any(op.name in ("POW", "RSQRT", "SQRT") for op in graph.ops)
    return _fuse(graph) if has_a_root else graph


@Editor.rewrites("ADD", "DIV", "MUL", "SUB")
def _fuse(editor: Editor, op: Op) -> bool:
    y = op.outputs[0]
    for name, pattern in _NORMS.items():
        if found := match(editor, pattern, y):
            x = found[_X]
            gamma = found[_GAMMA] if _GAMMA in found else editor.constant(np.ones(editor.channels(x)))
            editor.add(name, (x, gamma, found.get(_BETA)), y, epsilon=_scalar(editor, found[_EPSILON]))
            return True
    return False


declare("INTERNAL_LAYER_NORM", Facts("rows", least_rank=2, work="results"))
declare("INTERNAL_RMS_NORM", Facts("rows", least_rank=2, work="results"))


@translates("INTERNAL_LAYER_NORM", internal=True)
def layer_norm(g: Builder, x: Value, gamma: Value, beta: Value | None = None, *, epsilon: float) -> Value:
    beta = None if beta is None else g.reshape(beta, [-1])
    if g.target.opset >= 17:
        return g.emit("LayerNormalization", x, g.reshape(gamma, [-1]), beta, axis=-1, epsilon=epsilon)
    x = g.view(x)
    y = rms_norm(g, x - reduce(g, "ReduceMean", x, [-1], keep_dims=True), gamma, epsilon=epsilon)
    return y if beta is None else y + beta


@translates("INTERNAL_RMS_NORM", internal=True)
def rms_norm(g: Builder, x: Value, gamma: Value, *, epsilon: float) -> Value:
    """Opset 17 has no RMS norm, so it is spelled in just the way that ONNX Runtime's optimizer recognises."""
    x = g.view(x)
    if (own := "SimplifiedLayerNormalization") in g.target.extras and x.size != 0:
        inputs = [g.name_of(x), g.name_of(g.reshape(gamma, [-1]))]
        (name,) = g.graph.add(own, inputs, 1, {"axis": -1, "epsilon": epsilon})
        return g.placeholder(name, x.dtype, x.shape)
    mean_square = g.emit("ReduceMean", g.map("Pow", x, 2), axes=[-1])
    normal = g.map("Div", x, g.map("Sqrt", mean_square + epsilon))
    return normal * g.reshape(gamma, [-1])
