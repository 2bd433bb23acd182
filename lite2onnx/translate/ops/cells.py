"""The cells of the fused LSTM and RNN operators: as one of ONNX's layers where that computes the same, else by steps.

ONNX's LSTM has no cell clip, projection or layer normalisation. A quantized cell comes here only where
`integer_lstm.py` cannot be exact, and is then rounded where LiteRT rounds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.model import Tensor
from lite2onnx.passes.loops.cells import Activation
from lite2onnx.translate.builder import Builder, Value, qdq, scopes
from lite2onnx.translate.builder.arrays import Span, concat, matmul, reduce, sliced, split
from lite2onnx.translate.builder.qtype import QuantizedType
from lite2onnx.translate.ops.layers import Run, has_layer, layer
from lite2onnx.translate.tensors import activate, qtype_of

Gates: TypeAlias = dict[str, Value]
"""By i (input), f (forget), c (cell) and o (output), in that order. Without i, the input gate is 1 - f."""

EXCITATION = QuantizedType(np.dtype(np.int16), (2.0**-12,), (0,))
_SQUASHED = QuantizedType(np.dtype(np.int16), (2.0**-15,), (0,))
_NORM_EPSILON = 1e-8
_ACTIVATIONS = {
    "NONE": Activation("Affine", 1.0, 0.0),
    "RELU": Activation("Relu"),
    "SIGMOID": Activation("Sigmoid"),
    "TANH": Activation("Tanh"),
}


def project(g: Builder, x: Value, weights: Value) -> Value:
    """x times the transposed weights, in float: an integer kernel would round the result to 8 bits."""
    return matmul(g, qdq.to_float(g, x), qdq.to_float(g, weights).transposed((1, 0)))


def snapped(g: Builder, x: Value, qtype: QuantizedType | None) -> Value:
    """The real number that an integer kernel would keep of `x`."""
    if qtype is None:
        return x
    if g.rounding:
        # Halves round away from zero, and scales that are powers of two make many.
        steps = x / qtype.scale[0]
        x = g.map("Sign", steps) * g.map("Floor", g.map("Abs", steps) + 0.5) * qtype.scale[0]
    return qdq.clamp(g, x, qtype)


def reinterpreted(x: Value, old: QuantizedType | None, new: QuantizedType | None) -> Value:
    """What the integers of `x` mean once they are copied to a tensor of another scale."""
    if old is None or new is None or old == new:
        return x
    return (x / old.scale[0] + (old.zero_point[0] - new.zero_point[0])) * new.scale[0]


@dataclass(frozen=True)
class RnnCell:
    g: Builder
    weights: Value
    recurrent: Value
    bias: Value
    activation: str

    def run(self, x: Value, states: Sequence[Value]) -> Run:
        """For x of [time, batch, features]."""
        g = self.g
        activation = _ACTIVATIONS.get(self.activation)
        if activation and has_layer(g, "RNN", [activation]) and None not in self.recurrent.shape:
            parameters = self.weights, self.recurrent, _both_biases(g, self.bias)
            return layer(g, "RNN", x, states, parameters, [activation])

        def step(_: Value, states: list[Value], rows: list[Value]) -> tuple[list[Value], list[Value]]:
            output = activate(g, project(g, states[0], self.recurrent) + rows[0], self.activation)
            return [output], [output]

        last, (outputs,) = scopes.scan(g, step, x.dim(0), states, [project(g, x, self.weights) + self.bias])
        return outputs, last


@dataclass(frozen=True)
class CellTypes:
    """Where LiteRT's integer LSTM rounds. A float LSTM has none of them."""

    excitation: QuantizedType | None = None
    before_norm: dict[str, QuantizedType | None] = field(default_factory=dict)
    squashed: QuantizedType | None = None
    cell: QuantizedType | None = None
    hidden: QuantizedType | None = None
    output: QuantizedType | None = None

    @classmethod
    def of(cls, output: Tensor, cell: Tensor, intermediates: Sequence[Tensor]) -> "CellTypes":
        if cell.quantization is None:
            return cls()
        if len(intermediates) != 5:
            raise Malformed(f"it has {len(intermediates)} intermediates, and the integer kernel needs 5")
        *gates, hidden = map(qtype_of, intermediates)
        before_norm = dict(zip("ifco", gates, strict=True))
        return cls(EXCITATION, before_norm, _SQUASHED, qtype_of(cell), hidden, qtype_of(output))


@dataclass(frozen=True)
class LstmCell:
    g: Builder
    weights: Gates
    recurrent: Gates
    """Matrices, or their diagonals."""
    peepholes: Gates
    biases: Gates
    projection: Value | None
    projection_bias: Value | None
    activation: str
    cell_clip: float
    projection_clip: float
    norms: Gates = field(default_factory=dict)
    qtypes: CellTypes = field(default_factory=CellTypes)

    def __post_init__(self) -> None:
        gates = self.weights.keys()
        operands = [self.weights, self.recurrent, self.biases, self.norms or self.weights]
        if not gates >= set("fco") or any(each.keys() != gates for each in operands):
            raise Malformed("its gates do not all have the same operands")
        for each in (self.weights, self.biases, self.peepholes):
            if len({x.shape for x in each.values()}) > 1 or any(not x.rank for x in each.values()):
                raise Malformed("its gates do not all have operands of the same shape")
        if len({x.shape for x in self.recurrent.values() if x.rank != 1}) > 1:
            raise Malformed("its gates do not all have operands of the same shape")

    def run(self, x: Value, states: Sequence[Value]) -> Run:
        """For x of [time, batch, features], and the states (output, cell)."""
        if not self._fits_a_layer():
            return self._by_steps(x, states)
        if self.cell_clip <= 0:
            return self._as_layer(x, states)
        if self.activation != "TANH" or self.peepholes or "If" in self.g.target.lacks or x.shape[0] == 1:
            return self._by_steps(x, states)
        shared = replace(self, weights=self._stored_once(self.weights), recurrent=self._stored_once(self.recurrent))
        return shared._as_layer_unless_clipped(x, states)

    def _stored_once(self, gates: Gates) -> Gates:
        """Each use arranges them in its own way. Nodes do that when the file is loaded, so that it holds no copies."""
        return {name: scopes.unfolded(self.g, x) for name, x in gates.items()}

    def _fits_a_layer(self) -> bool:
        if self.qtypes.cell or self.norms or self.projection is not None or self.activation not in _ACTIVATIONS:
            return False
        if any(matrix.rank != 2 or matrix.size is None for matrix in self.recurrent.values()):
            return False
        if self.peepholes and not (self.g.target.any_cell and self.peepholes.keys() == self.weights.keys() - {"c"}):
            return False
        return has_layer(self.g, "LSTM", self._activations())

    def _activations(self) -> list[Activation]:
        return [_ACTIVATIONS[name] for name in ("SIGMOID", self.activation, self.activation)]

    def _as_layer(self, x: Value, states: Sequence[Value]) -> Run:
        g = self.g

        def joined(gates: Gates, order: str = "iofc") -> Value:
            # 1 - sigmoid(a) is sigmoid(-a).
            return concat(g, [gates[name] if name in gates else -gates["f"] for name in order], 0)

        parameters = joined(self.weights), joined(self.recurrent), _both_biases(g, joined(self.biases))
        peepholes = [joined(self.peepholes, "iof")] if self.peepholes else []
        return layer(g, "LSTM", x, states, parameters, self._activations(), peepholes)

    def _as_layer_unless_clipped(self, x: Value, states: Sequence[Value]) -> Run:
        """Keras sets a clip of 10, which trained cells can reach. Run the layer, and start over if one may have."""
        g = self.g
        outputs, last = self._as_layer(x, states)

        def keep() -> list[Value]:
            return [outputs, *last]

        def start_over() -> list[Value]:
            exact, states_after = self._by_steps(x, states)
            return [exact, *states_after]

        def check() -> list[Value]:
            return scopes.branch(g, self._stayed_below_clip(x, states[0], outputs), keep, start_over)

        # A cell grows by less than 1 in a step, which may spare a short sequence the check.
        headroom = self.cell_clip - (x.shape[0] or math.inf)
        if headroom >= 0:
            largest = reduce(g, "ReduceMax", g.map("Abs", states[1]), [0, 1])
            results = scopes.branch(g, largest <= headroom, keep, check)
        else:
            results = check()
        return results[0], results[1:]

    def _stayed_below_clip(self, x: Value, first: Value, outputs: Value) -> Value:
        """The layer hides its cells, but output = gate * tanh(cell), and that gate is cheap to compute again."""
        g = self.g
        previous = sliced(g, concat(g, [g.unsqueeze(first, [0]), outputs], 0), {0: Span(0, -1)})
        excitation = project(g, x, self.weights["o"]) + project(g, previous, self.recurrent["o"]) + self.biases["o"]
        # The margins cover rounding in both computations. With a clip of 10, cells pass up to about 5.
        bound = g.map("Sigmoid", excitation) * (math.tanh(self.cell_clip) * (1 - 1e-4))
        return reduce(g, "ReduceMin", bound - g.map("Abs", outputs), [0, 1, 2]) > 1e-6

    def _by_steps(self, x: Value, states: Sequence[Value]) -> Run:
        g = self.g
        from_input = project(g, x, self._joined(self.weights))
        if not self.norms:
            from_input = snapped(g, from_input + self._joined(self.biases), self.qtypes.excitation)
        # Joined once, so that unrolled steps share the constant.
        is_dense = all(gate.rank == 2 for gate in self.recurrent.values())
        recurrent = [self._joined(self.recurrent)] if is_dense else list(self.recurrent.values())

        def step(_: Value, states: list[Value], rows: list[Value]) -> tuple[list[Value], list[Value]]:
            output, cell = states
            parts = [output * weights if weights.rank == 1 else project(g, output, weights) for weights in recurrent]
            output, cell = self._step(self._sums(rows[0], concat(g, parts, 1), cell), cell)
            return [output, cell], [output]

        last, (outputs,) = scopes.scan(g, step, x.dim(0), states, [from_input])
        return outputs, last

    def _joined(self, gates: Gates) -> Value:
        return concat(self.g, list(gates.values()), 0)

    def _sums(self, from_input: Value, from_output: Value, cell: Value) -> Gates:
        g = self.g

        def by_gate(x: Value) -> Gates:
            return dict(zip(self.weights, split(g, x, [cell.dim(1)] * len(self.weights), 1), strict=True))

        if not (self.norms and self.qtypes.cell):
            return by_gate(snapped(g, from_output + from_input, self.qtypes.excitation))
        sums = by_gate(from_output)
        for name, part in by_gate(from_input).items():
            qtype = self.qtypes.before_norm[name]
            sums[name] = snapped(g, snapped(g, part, qtype) + sums[name], qtype)
        return sums

    def _step(self, sums: Gates, cell: Value) -> tuple[Value, Value]:
        g = self.g
        qtypes = self.qtypes

        def squash(x: Value, activation: str) -> Value:
            return snapped(g, activate(g, x, activation), qtypes.squashed)

        def gate(name: str, activation: str, cell: Value) -> Value:
            return squash(self._excitation(name, sums[name], cell), activation)

        forget = gate("f", "SIGMOID", cell)
        admit = gate("i", "SIGMOID", cell) if "i" in sums else 1 - forget
        candidate = gate("c", self.activation, cell)
        cell = snapped(g, forget * cell, qtypes.cell) + snapped(g, admit * candidate, qtypes.cell)
        cell = snapped(g, _clipped(g, cell, self.cell_clip, qtypes.cell), qtypes.cell)
        hidden = snapped(g, gate("o", "SIGMOID", cell) * squash(cell, self.activation), qtypes.hidden)
        if self.projection is None:
            return reinterpreted(hidden, qtypes.hidden, qtypes.output), cell
        output = project(g, hidden, self.projection)
        if self.projection_bias is not None:
            output += self.projection_bias
        return snapped(g, _clipped(g, output, self.projection_clip, qtypes.output), qtypes.output), cell

    def _excitation(self, name: str, total: Value, cell: Value) -> Value:
        g = self.g
        if name in self.peepholes:
            qtype = self.qtypes.before_norm.get(name) if self.norms else self.qtypes.excitation
            total = snapped(g, total + cell * self.peepholes[name], qtype)
        if not self.norms:
            return total
        centred = total - reduce(g, "ReduceMean", total, [1], keep_dims=True)
        variance = reduce(g, "ReduceMean", centred * centred, [1], keep_dims=True)
        normalised = centred / g.map("Sqrt", variance + _NORM_EPSILON)
        return snapped(g, normalised * self.norms[name] + self.biases[name], self.qtypes.excitation)


def _both_biases(g: Builder, bias: Value) -> Value:
    """ONNX has one for the input and one for the state."""
    return concat(g, [bias, g.const(np.zeros(bias.fixed(0), bias.dtype))], 0)


def _clipped(g: Builder, x: Value, limit: float, qtype: QuantizedType | None) -> Value:
    """The integer kernel clips the stored numbers, to whole steps and heedless of the zero point."""
    centre = 0.0
    if qtype and limit > 0:
        limit = int(min(limit / qtype.scale[0], 2**31)) * qtype.scale[0]
        centre = -qtype.zero_point[0] * qtype.scale[0]
    return g.map("Clip", x, centre - limit, centre + limit) if limit > 0 else x
