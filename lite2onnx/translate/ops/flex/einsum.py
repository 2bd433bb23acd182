"""Einsum as sums and one product of matrices, which every runtime has and has made fast."""

import re
from dataclasses import dataclass

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import arange, matmul, product, take
from lite2onnx.translate.ops import integers
from lite2onnx.translate.registry import translates

_TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"


@dataclass(frozen=True)
class _Factor:
    x: Value
    labels: str
    """One character for each axis. The axes under an ellipsis get characters beyond ASCII, counted from its end."""

    def arranged(self, labels: str) -> Value:
        return self.x.transposed([self.labels.index(label) for label in labels])

    def without_repeats(self) -> "_Factor":
        """A label that comes twice takes the diagonal."""
        label = next((label for label in self.labels if self.labels.count(label) > 1), None)
        if label is None:
            return self
        g = self.x.g
        first, second = self.labels.index(label), self.labels.rindex(label)
        others = [axis for axis in range(self.x.rank) if axis not in (first, second)]
        x = self.x.transposed([*others, first, second])
        if None not in x.shape[-2:] and x.shape[-2] != x.shape[-1]:
            raise Malformed(f"the label {label} has two sizes")
        size = x.dim(-1)
        diagonal = take(g, g.reshape(x, [*x.dims()[:-2], size * size]), arange(g, size) * (size + 1), -1)
        return _Factor(diagonal, "".join(self.labels[axis] for axis in others) + label).without_repeats()

    def summed_but_for(self, needed: str) -> "_Factor":
        axes = [axis for axis, label in enumerate(self.labels) if label not in needed]
        kept = "".join(label for label in self.labels if label in needed)
        return _Factor(integers.reduce(self.x.g, "ReduceSum", self.x, axes), kept)


def _spelled_out(term: str, rank: int) -> str:
    count = rank - len(term.replace("...", ""))
    if count < 0 or (count and "..." not in term):
        raise Malformed(f"the term {term!r} does not fit an operand of rank {rank}")
    return term.replace("...", _ellipsis(count))


def _ellipsis(count: int) -> str:
    return "".join(chr(0x100 + place) for place in reversed(range(count)))


@translates("FlexEinsum", custom=True)
def einsum(g: Builder, *operands: Value, equation: str) -> Value:
    if not re.fullmatch(f"{','.join([_TERM] * len(operands))}->{_TERM}", equation):
        raise Malformed(f"the equation {equation!r:.60} does not fit {len(operands)} operands")
    *terms, result = re.split(",|->", equation)
    factors = [_Factor(x, _spelled_out(term, x.rank)) for x, term in zip(operands, terms, strict=True)]
    broadcast = max(sum(not label.isascii() for label in factor.labels) for factor in factors)
    result = _spelled_out(result, len(result.replace("...", "")) + broadcast)
    if len(set(result)) < len(result):
        raise UnsupportedError("an equation that repeats a label in its result")
    if not set(result) <= {label for factor in factors for label in factor.labels}:
        raise Malformed("its result has a label that no operand has")
    a, *others = (factor.without_repeats() for factor in factors)
    if not others:
        return a.summed_but_for(result).arranged(result)
    (b,) = others
    return _product(g, a.summed_but_for(result + b.labels), b.summed_but_for(result + a.labels), result)


def _product(g: Builder, a: _Factor, b: _Factor, result: str) -> Value:
    batch = "".join(label for label in result if label in a.labels and label in b.labels)
    rows = "".join(label for label in result if label not in b.labels)
    columns = "".join(label for label in result if label not in a.labels)
    depth = "".join(label for label in a.labels if label not in result)

    def as_matrices(factor: _Factor, first: str, second: str) -> Value:
        x = factor.arranged(batch + first + second)
        dims = x.dims()
        middle = len(batch + first)
        return g.reshape(x, [*dims[: len(batch)], product(dims[len(batch) : middle]), product(dims[middle:])])

    y = matmul(g, as_matrices(a, rows, depth), as_matrices(b, depth, columns))
    sizes = [factor.x.dim(factor.labels.index(label)) for factor, own in ((a, rows), (b, columns)) for label in own]
    return _Factor(g.reshape(y, [*y.dims()[:-2], *sizes]), batch + rows + columns).arranged(result)
