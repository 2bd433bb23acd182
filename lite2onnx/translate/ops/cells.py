"""Recurrent cells, one step each, and the loop that runs one over time.

ONNX's own LSTM has no cell clip, projection or layer normalisation, and Keras sets the first by default.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from lite2onnx.model import Tensor
from lite2onnx.translate import qdq, scopes
from lite2onnx.translate.arrays import Span, concat, pick, reduce, sliced, split
from lite2onnx.translate.builder import Builder
from lite2onnx.translate.encoding import Encoding
from lite2onnx.translate.tensors import activate, encoding_of
from lite2onnx.translate.value import Value

Step: TypeAlias = Callable[[Value, list[Value]], list[Value]]
"""(one time step's projected input, state) -> state, of which the first is the output."""
Gates: TypeAlias = Sequence[Value | None]
"""Input, forget, cell and output. Without the first, the input gate is one minus the forget gate."""

EXCITATION = Encoding(np.dtype(np.int16), (2.0**-12,), (0,))
_SQUASHED = Encoding(np.dtype(np.int16), (2.0**-15,), (0,))


def project(g: Builder, x: Value, weights: Value) -> Value:
    """x times the transposed weights, in float: an integer kernel would round the result to 8 bits."""
    return g.emit("MatMul", qdq.to_float(g, x), qdq.to_float(g, weights).transposed((1, 0)))


def on_grid(g: Builder, x: Value, encoding: Encoding | None) -> Value:
    """The real number that an integer kernel would keep of `x`."""
    if encoding is None:
        return x
    if g.rounding:
        # Halves round away from zero, and scales that are powers of two make many.
        steps = x / encoding.scale[0]
        x = g.map("Sign", steps) * g.map("Floor", g.map("Abs", steps) + 0.5) * encoding.scale[0]
    return qdq.clamp(g, x, encoding)


def over_time(g: Builder, step: Step, x: Value, state: list[Value], backwards: bool) -> tuple[Value, list[Value]]:
    """Run `step` along the first axis of `x`. Returns each step's output, and the last state."""
    if x.shape[0] == 1:
        state = step(g.squeeze(x, [0]), state)
        return g.unsqueeze(state[0], [0]), state
    reverse = {0: Span(-1, -(1 << 62), -1)} if backwards else {}
    x = g.view(sliced(g, x, reverse))

    def body(time: Value, carried: list[Value]) -> tuple[None, list[Value], list[Value]]:
        carried = step(pick(g, x, time), carried)
        return None, carried, carried[:1]

    state, (outputs,) = scopes.loop(g, body, state, trips=x.dim(0))
    return sliced(g, outputs, reverse), state


def joined(g: Builder, gates: Gates) -> Value:
    return concat(g, [qdq.to_float(g, gate) for gate in gates if gate is not None], 0)


@dataclass(frozen=True)
class Grids:
    """Where LiteRT's integer LSTM rounds. A float LSTM has none of them."""

    gates: Sequence[Encoding | None] = (None,) * 4
    normalised: Encoding | None = None
    hidden: Encoding | None = None
    output: Encoding | None = None
    cell: Encoding | None = None
    squashed: Encoding | None = None

    @classmethod
    def of(cls, output: Tensor, cell: Tensor, intermediates: Sequence[Tensor], layer_norm: bool) -> "Grids":
        if cell.quantization is None:
            return cls()
        gates = [encoding_of(tensor) for tensor in intermediates[:4]] if layer_norm else [EXCITATION] * 4
        return cls(gates, EXCITATION, encoding_of(intermediates[4]), encoding_of(output), encoding_of(cell), _SQUASHED)


@dataclass(frozen=True)
class LstmCell:
    g: Builder
    recurrent: Gates
    peepholes: Gates
    biases: Gates
    projection: Value | None
    projection_bias: Value | None
    activation: str
    cell_clip: float
    projection_clip: float
    norms: Gates = (None,) * 4
    grids: Grids = field(default_factory=Grids)

    @classmethod
    def unpack(
        cls, g: Builder, operands: Sequence[Value | None], activation: str, cell_clip: float, projection_clip: float
    ) -> "LstmCell":
        """From the 13 operands that follow the input weights."""
        peepholes = (operands[4], operands[5], None, operands[6])
        return cls(
            g,
            operands[:4],
            peepholes,
            operands[7:11],
            operands[11],
            operands[12],
            activation,
            cell_clip,
            projection_clip,
        )

    def step(self, projected: Value, state: list[Value]) -> list[Value]:
        g, (output, cell) = self.g, state
        present = [gate for gate, weights in enumerate(self.recurrent) if weights is not None]
        sizes = [cell.dim(1)] * len(present)
        from_input = dict(zip(present, split(g, projected, sizes, 1), strict=True))
        from_output = dict(zip(present, self._recur(output, sizes), strict=True))

        def squash(x: Value, activation: str) -> Value:
            return on_grid(g, activate(g, x, activation), self.grids.squashed)

        def gate(index: int, activation: str, cell: Value) -> Value:
            return squash(self._excitation(index, from_input[index], from_output[index], cell), activation)

        forget = gate(1, "SIGMOID", cell)
        admit = gate(0, "SIGMOID", cell) if 0 in present else 1 - forget
        candidate = gate(2, self.activation, cell)
        cell = on_grid(g, forget * cell, self.grids.cell) + on_grid(g, admit * candidate, self.grids.cell)
        cell = on_grid(g, _clipped(g, cell, self.cell_clip, self.grids.cell), self.grids.cell)
        hidden = on_grid(g, gate(3, "SIGMOID", cell) * squash(cell, self.activation), self.grids.hidden)
        if self.projection is None:
            return [regridded(hidden, self.grids.hidden, self.grids.output), cell]
        output = project(g, hidden, self.projection)
        output = output if self.projection_bias is None else output + self.projection_bias
        return [on_grid(g, _clipped(g, output, self.projection_clip, self.grids.output), self.grids.output), cell]

    def _recur(self, output: Value, sizes: Sequence[int | Value]) -> list[Value]:
        weights = [gate for gate in self.recurrent if gate is not None]
        if all(gate.rank == 2 for gate in weights):
            return split(self.g, project(self.g, output, joined(self.g, weights)), sizes, 1)
        return [output * gate if gate.rank == 1 else project(self.g, output, gate) for gate in weights]

    def _excitation(self, index: int, from_input: Value, from_output: Value, cell: Value) -> Value:
        g, grid, bias, norm = self.g, self.grids.gates[index], self.biases[index], self.norms[index]
        total = on_grid(g, from_input + bias if bias is not None and norm is None else from_input, grid)
        total = on_grid(g, total + from_output, grid)
        if (peephole := self.peepholes[index]) is not None:
            total = on_grid(g, total + cell * peephole, grid)
        if norm is None:
            return total
        centred = total - reduce(g, "ReduceMean", total, [1], keep_dims=True)
        total = centred / g.map("Sqrt", reduce(g, "ReduceMean", centred * centred, [1], keep_dims=True) + 1e-8) * norm
        return on_grid(g, total if bias is None else total + bias, self.grids.normalised)


def _clipped(g: Builder, x: Value, limit: float, grid: Encoding | None) -> Value:
    """The integer kernel clips the stored numbers, to whole steps and heedless of the zero point."""
    centre = 0.0
    if grid:
        limit, centre = int(limit / grid.scale[0]) * grid.scale[0], -grid.zero_point[0] * grid.scale[0]
    return g.map("Clip", x, centre - limit, centre + limit) if limit > 0 else x


def regridded(x: Value, old: Encoding | None, new: Encoding | None) -> Value:
    """What the integers of `x` mean once they are copied to a tensor of another grid."""
    if old is None or new is None or old == new:
        return x
    return (x / old.scale[0] + (old.zero_point[0] - new.zero_point[0])) * new.scale[0]
