"""Finding a known formula among a subgraph's operators.

A pattern describes how a tensor is computed. One that is used twice means the same tensor both times:

    x, slope = Wildcard(), Constant()
    leaky_relu = ResultOf("MAXIMUM", x, x * slope)

    if found := match(editor, leaky_relu, op.outputs[0]):
        editor.add("PRELU", (found[x], found[slope]), op.outputs[0])

Others may read what lies inside a match. That is safe, since a rewrite drops only operators that nothing reads.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from lite2onnx.model import ACTIVATION, Op, Tensor
from lite2onnx.model.editor import Editor

_COMMUTATIVE = frozenset({"ADD", "LOGICAL_AND", "LOGICAL_OR", "MAXIMUM", "MINIMUM", "MUL", "SQUARED_DIFFERENCE"})


Match: TypeAlias = Mapping["Pattern", int]
"""The tensor that each part of a pattern turned out to be. An alternative that was not taken is missing."""


def match(editor: Editor, pattern: Pattern, index: int) -> Match | None:
    """The first way in which a tensor fits."""
    return next(pattern.matches(editor, index, {}), None)


class Pattern:
    """`+`, `-`, `*` and `/` stand for ADD, SUB, MUL and DIV, and `a | b` for either, with `a` tried first."""

    def matches(self, editor: Editor, index: int, found: Match) -> Iterator[Match]:
        """Each way to extend `found`, so that the tensor `index` fits this pattern."""
        if self in found:
            if found[self] == index:
                yield found
            return
        for extended in self._fits(editor, index, found):
            yield {**extended, self: index}

    def _fits(self, editor: Editor, index: int, found: Match) -> Iterator[Match]:
        raise NotImplementedError

    def where(self, condition: Callable[[Editor, Match], bool]) -> Pattern:
        """This pattern, if the condition holds of what has been matched up to and including it."""
        return _Conditional(self, condition)

    def __or__(self, other: Pattern) -> Pattern:
        return _Either(self, other)

    def __add__(self, other: Operand) -> ResultOf:
        return ResultOf("ADD", self, other)

    def __sub__(self, other: Operand) -> ResultOf:
        return ResultOf("SUB", self, other)

    def __rsub__(self, other: Operand) -> ResultOf:
        return ResultOf("SUB", other, self)

    def __mul__(self, other: Operand) -> ResultOf:
        return ResultOf("MUL", self, other)

    def __truediv__(self, other: Operand) -> ResultOf:
        return ResultOf("DIV", self, other)

    def __rtruediv__(self, other: Operand) -> ResultOf:
        return ResultOf("DIV", other, self)


Operand: TypeAlias = Pattern | float
"""A number stands for `Constant(number)`."""


class Wildcard(Pattern):
    """Any tensor, or any for which `where` holds."""

    def __init__(self, where: Callable[[Tensor], bool] = lambda _: True) -> None:
        self._where = where

    def _fits(self, editor: Editor, index: int, found: Match) -> Iterator[Match]:
        if self._where(editor.tensors[index]):
            yield found


class Constant(Pattern):
    """Any constant, or an unquantized one whose every element is `value`, to the precision of float32."""

    def __init__(self, value: float | None = None) -> None:
        self._value = value

    def _fits(self, editor: Editor, index: int, found: Match) -> Iterator[Match]:
        if editor.tensors[index].data is None:
            return
        values = editor.values(index)
        if self._value is None or (values is not None and np.allclose(values, self._value, rtol=2e-7, atol=0)):
            yield found


class ResultOf(Pattern):
    """The first result of a builtin operator with this name, or one of these names.

    Options that are not given may be anything, but for the fused activation, which must then be NONE. The operands of
    ADD, MUL and the like may come in either order.
    """

    def __init__(self, names: str | Collection[str], *operands: Operand, **options: Any) -> None:
        self._names = {names} if isinstance(names, str) else set(names)
        self._operands = [x if isinstance(x, Pattern) else Constant(x) for x in operands]
        self._options = options

    def _fits(self, editor: Editor, index: int, found: Match) -> Iterator[Match]:
        op = editor.producers.get(index)
        if op is None or op.outputs[0] != index or not self._accepts(op):
            return
        yield from _all_match(editor, self._operands, op.operands, found)
        if op.name in _COMMUTATIVE:
            yield from _all_match(editor, self._operands, op.operands[::-1], found)

    def _accepts(self, op: Op) -> bool:
        if op.is_custom or op.name not in self._names:
            return False
        if len(op.operands) != len(self._operands) or None in op.inputs[: len(op.operands)]:
            return False
        actual = {ACTIVATION: "NONE", **op.options}
        wanted = {ACTIVATION: "NONE", **self._options}
        return all(actual.get(name) == value for name, value in wanted.items())


class _Either(Pattern):
    def __init__(self, *alternatives: Pattern) -> None:
        self._alternatives = alternatives

    def _fits(self, editor: Editor, index: int, found: Match) -> Iterator[Match]:
        for alternative in self._alternatives:
            yield from alternative.matches(editor, index, found)


class _Conditional(Pattern):
    def __init__(self, pattern: Pattern, condition: Callable[[Editor, Match], bool]) -> None:
        self._pattern = pattern
        self._condition = condition

    def _fits(self, editor: Editor, index: int, found: Match) -> Iterator[Match]:
        for extended in self._pattern.matches(editor, index, found):
            if self._condition(editor, extended):
                yield extended


def _all_match(editor: Editor, patterns: Sequence[Pattern], indices: Sequence[int], found: Match) -> Iterator[Match]:
    if not patterns:
        yield found
        return
    for extended in patterns[0].matches(editor, indices[0], found):
        yield from _all_match(editor, patterns[1:], indices[1:], extended)
