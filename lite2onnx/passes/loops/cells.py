"""Recognising the step of a scan as an LSTM, a GRU or a plain RNN, by the formulas that ONNX gives for them.

LSTM    c' = f(.) * c + f(.) * g(.)         h' = f(.) * g(c')
GRU     z = f(.)                            h' = z * h + (1 - z) * g(x W + f(.) * (h R + b))
                                            or  = z * h + (1 - z) * g(x W + (f(.) * h) R)
RNN     h' = f(.)

Each dot is an affine function of the input x and the state h.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from lite2onnx.model import ACTIVATION, Array, Op, Subgraph
from lite2onnx.model.editor import Editor
from lite2onnx.passes.loops.affine import Affine, affine_tensors
from lite2onnx.passes.patterns import Match, Pattern, ResultOf, Wildcard, match


class Activation(NamedTuple):
    """As ONNX's recurrent operators name it."""

    name: str
    alpha: float | None = None
    beta: float | None = None


@dataclass(frozen=True)
class RecurrentLayer:
    """The constants of an ONNX LSTM, GRU or RNN that runs forwards, with the gates in ONNX's order."""

    kind: Literal["LSTM", "GRU", "RNN"]
    weights: Array
    recurrent: Array
    bias: Array
    """The input's, then the state's."""
    activations: tuple[Activation, ...]
    states: tuple[int, ...] = (0,)
    """Where h, and an LSTM's c, are among the scan's states."""
    linear_before_reset: bool = False


class _Gate(NamedTuple):
    activation: Activation
    excitation: Affine


_X = Wildcard()
_LEAKY_RELU = ResultOf("LEAKY_RELU", _X)
_ACTIVATIONS: dict[Pattern, Activation] = {
    ResultOf("LOGISTIC", _X): Activation("Sigmoid"),
    ResultOf("TANH", _X): Activation("Tanh"),
    ResultOf("RELU", _X): Activation("Relu"),
    ResultOf("ELU", _X): Activation("Elu", 1.0),
    ResultOf("RELU6", _X + 3) * (1 / 6): Activation("HardSigmoid", 1 / 6, 0.5),
    ResultOf("RELU6", _X) * (1 / 6): Activation("HardSigmoid", 1 / 6, 0.0),
    ResultOf("RELU_0_TO_1", _X * 0.2 + 0.5): Activation("HardSigmoid", 0.2, 0.5),
    ResultOf("LOG", ResultOf("EXP", _X) + 1): Activation("Softplus"),
    _X / (ResultOf("ABS", _X) + 1): Activation("Softsign"),
}
_IDENTITY = Activation("Affine", 1.0, 0.0)


def as_layer(step: Subgraph, state_count: int, sequence_count: int) -> RecurrentLayer | None:
    """`step` is as in `Scan`. It must read one sequence, and collect nothing but h."""
    if sequence_count != 1 or state_count not in (1, 2):
        return None
    states = step.inputs[1 : 1 + state_count]
    x = step.inputs[1 + state_count]
    tensors = [step.tensors[index] for index in (x, *states)]
    if any(tensor.dtype != np.float32 or len(tensor.shape) != 2 for tensor in tensors):
        return None
    if len({tensor.shape for tensor in tensors[1:]}) > 1 or tensors[0].shape[0] != tensors[1].shape[0]:
        return None

    editor = Editor(_with_activations_apart(step))
    for position, h in enumerate(states):
        next_h = step.outputs[position]
        if any(row != next_h for row in step.outputs[state_count:]):
            continue
        cell = _Cell(editor, x, h)
        if state_count == 1:
            return next(cell.as_gru(next_h), None) or next(cell.as_rnn(next_h), None)
        other = 1 - position
        if layer := next(cell.as_lstm(next_h, states[other], step.outputs[other]), None):
            return replace(layer, states=(position, other))
    return None


def _with_activations_apart(graph: Subgraph) -> Subgraph:
    """ADD(a, b, activation=RELU) -> RELU(ADD(a, b))"""
    editor = Editor(graph)

    def separate(op: Op) -> bool:
        if op.activation not in ("RELU", "RELU6", "TANH") or len(op.outputs) != 1:
            return False
        (result,) = op.outputs
        linear = editor.copy(result, editor.shape(result))
        editor.ops.append(replace(op, outputs=(linear,), options={**op.options, ACTIVATION: "NONE"}))
        editor.add(op.activation, [linear], result)
        return True

    return editor.rewrite(separate)


class _Cell:
    """Each `as_` method yields every reading of the step as its kind of cell."""

    def __init__(self, editor: Editor, x: int, h: int) -> None:
        self._editor = editor
        self._x = x
        self._h = h
        self._affine = affine_tensors(editor)

    def as_rnn(self, next_h: int) -> Iterator[RecurrentLayer]:
        if gate := self._gate(next_h):
            yield self._layer("RNN", [gate.excitation], [gate.activation])

    def as_lstm(self, next_h: int, c: int, next_c: int) -> Iterator[RecurrentLayer]:
        forget, old, admit, candidate, reveal, shown = (Wildcard() for _ in range(6))
        for update in self._matches(forget * old + admit * candidate, next_c):
            for output in self._matches(reveal * shown, next_h):
                i, f, g = (self._gate(update[part]) for part in (admit, forget, candidate))
                o = self._gate(output[reveal])
                squashes = [activation for activation, of in self._activations(output[shown]) if of == next_c]
                if update[old] != c or not (i and o and f and g and squashes):
                    continue
                if i.activation == o.activation == f.activation:
                    excitations = [gate.excitation for gate in (i, o, f, g)]
                    yield self._layer("LSTM", excitations, [i.activation, g.activation, squashes[0]])

    def as_gru(self, next_h: int) -> Iterator[RecurrentLayer]:
        keep, old, candidate = (Wildcard() for _ in range(3))
        for found in self._matches(keep * old + (1 - keep) * candidate, next_h):
            z = self._gate(found[keep])
            if z and found[old] == self._h:
                for activation, excitation in self._activations(found[candidate]):
                    yield from self._reset_after_product(z, activation, excitation)
                    yield from self._reset_before_product(z, activation, excitation)

    def _reset_after_product(self, z: _Gate, activation: Activation, excitation: int) -> Iterator[RecurrentLayer]:
        """x W + r * (h R + b)"""
        of_input, reset, of_state = (Wildcard() for _ in range(3))
        for found in self._matches(of_input + reset * of_state, excitation):
            r = self._gate(found[reset])
            from_x = self._affine_in(found[of_input], self._x)
            from_h = self._affine_in(found[of_state], self._h)
            if r and from_x and from_h and r.activation == z.activation:
                candidate = Affine(from_x.matrices | from_h.matrices, from_x.bias)
                layer = self._layer("GRU", [z.excitation, r.excitation, candidate], [z.activation, activation])
                bias = np.concatenate([layer.bias[: -from_h.width], from_h.bias])
                yield replace(layer, bias=bias, linear_before_reset=True)

    def _reset_before_product(self, z: _Gate, activation: Activation, excitation: int) -> Iterator[RecurrentLayer]:
        """x W + (r * h) R"""
        reset, old = Wildcard(), Wildcard()
        for gated in self._affine[excitation].matrices if excitation in self._affine else ():
            for found in self._matches(reset * old, gated):
                r = self._gate(found[reset])
                total = self._affine_in(excitation, self._x, gated)
                if r and total and r.activation == z.activation and found[old] == self._h:
                    candidate = Affine({self._x: total.matrices[self._x], self._h: total.matrices[gated]}, total.bias)
                    yield self._layer("GRU", [z.excitation, r.excitation, candidate], [z.activation, activation])

    def _matches(self, pattern: Pattern, index: int) -> Iterator[Match]:
        return pattern.matches(self._editor, index, {})

    def _activations(self, index: int) -> Iterator[tuple[Activation, int]]:
        """Each way to see a tensor as an activation of another."""
        for pattern, activation in _ACTIVATIONS.items():
            if found := match(self._editor, pattern, index):
                yield activation, found[_X]
        if found := match(self._editor, _LEAKY_RELU, index):
            yield Activation("LeakyRelu", self._editor.producers[index].options["alpha"]), found[_X]
        yield _IDENTITY, index

    def _gate(self, index: int) -> _Gate | None:
        for activation, operand in self._activations(index):
            if excitation := self._affine_in(operand, self._x, self._h):
                return _Gate(activation, excitation)
        return None

    def _affine_in(self, index: int, *operands: int) -> Affine | None:
        """A tensor that is as wide as the state, and is affine in exactly these."""
        found = self._affine.get(index)
        if found and found.matrices.keys() == set(operands) and found.width == self._editor.shape(self._h)[1]:
            return found
        return None

    def _layer(
        self, kind: Literal["LSTM", "GRU", "RNN"], gates: Sequence[Affine], activations: Sequence[Activation]
    ) -> RecurrentLayer:
        weights = np.concatenate([gate.matrices[self._x] for gate in gates])
        recurrent = np.concatenate([gate.matrices[self._h] for gate in gates])
        bias = np.concatenate([gate.bias for gate in gates])
        return RecurrentLayer(kind, weights, recurrent, np.concatenate([bias, np.zeros_like(bias)]), tuple(activations))
