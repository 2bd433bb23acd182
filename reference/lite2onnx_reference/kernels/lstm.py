"""The LSTM family, on real numbers. What `integer_lstm` does not compute exactly is rounded where LiteRT rounds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.model import Array, Op
from lite2onnx.model.operands import has_aux_weights
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels import integer_lstm
from lite2onnx_reference.kernels.activations import ACTIVATIONS, logistic
from lite2onnx_reference.kernels.convolution import add_bias
from lite2onnx_reference.kernels.dense import HYBRID
from lite2onnx_reference.kernels.operands import check_rank
from lite2onnx_reference.kernels.recurrent import by_time, project, qtype_of
from lite2onnx_reference.quantization import QuantizedType, signed_weights
from lite2onnx_reference.registry import Operands, kernel

_INPUT, _FORGET, _CELL, _OUTPUT = range(4)
_NORM_EPSILON = 1e-8
_INTEGER_INTERMEDIATES = 5


@dataclass(frozen=True)
class _Weights:
    """One direction's weights. Each sequence has an entry for each gate."""

    input: Sequence[Array | None]
    recurrent: Sequence[Array | None]
    peephole: Sequence[Array | None]
    bias: Sequence[Array | None]
    projection: Array | None
    projection_bias: Array | None
    norm: Sequence[Array | None]
    aux: Sequence[Array | None]

    @classmethod
    def of(
        cls, block: Sequence[Array | None], norm: Sequence[Array | None] = (), aux: Sequence[Array | None] = ()
    ) -> "_Weights":
        """From the 17 operands that every form of the operator has in the same order."""
        peephole = (block[8], block[9], None, block[10])
        return cls(
            input=block[:4],
            recurrent=block[4:8],
            peephole=peephole,
            bias=block[11:15],
            projection=block[15],
            projection_bias=block[16],
            norm=_fill(norm, 4),
            aux=_fill(aux, 4),
        )


@dataclass(frozen=True)
class _CellTypes:
    """Where LiteRT's integer kernel rounds and saturates."""

    sums: Sequence[QuantizedType | None] = (None,) * 4
    normalized: QuantizedType | None = None
    gate: QuantizedType | None = None
    cell: QuantizedType | None = None
    hidden: QuantizedType | None = None
    state: QuantizedType | None = None

    @classmethod
    def of(cls, call: Call, layer_norm: bool) -> "_CellTypes":
        if not call.operand(0).quantization:
            return cls()
        *sums, hidden = (qtype_of(call.graph.tensors[index]) for index in call.op.intermediates)
        q3_12 = QuantizedType.fixed_point(12)
        state = qtype_of(call.operand(18))
        cell = qtype_of(call.operand(19))
        require(hidden and state and cell, "its states and its hidden intermediate must be quantized")
        if not layer_norm:
            sums = [q3_12] * 4
        return cls(sums, normalized=q3_12, gate=QuantizedType.fixed_point(15), cell=cell, hidden=hidden, state=state)


@dataclass(frozen=True)
class _Cell:
    weights: _Weights
    qtypes: _CellTypes
    activation: str
    cell_clip: float
    proj_clip: float
    call: Call

    def scan(self, x: Array, aux: Array | None, state_at: int, operands: Sequence[Array | None]) -> Array:
        """The outputs for x of [time, batch, features]. The output state is operand `state_at`, the cell's the next."""
        state, cell = operands[state_at : state_at + 2]
        if state is None or cell is None:
            raise Malformed("a state is missing")
        batch = x.shape[1]
        state = state.reshape(batch, -1)
        cell = cell.reshape(batch, -1)
        gates = [gate for gate in range(4) if self.weights.input[gate] is not None]
        require({_FORGET, _CELL, _OUTPUT} <= set(gates), "only the input gate may lack weights")
        from_input = {gate: self._from_input(gate, x, aux) for gate in gates}
        fits = all(sums.shape[1:] == cell.shape for sums in from_input.values())
        require(fits, "its weights do not fit its cell state")

        outputs = self.call.full((len(x), *state.shape), 0, x.dtype)
        for time in range(len(x)):
            now = {gate: sums[time] for gate, sums in from_input.items()}
            state, cell = self._advance(now, state, cell)
            outputs[time] = state
        for position, value in enumerate((state, cell), state_at):
            self.call.updates[position] = value.reshape(np.shape(operands[position]))  # type: ignore[arg-type]
        return outputs

    def _from_input(self, gate: int, x: Array, aux: Array | None) -> Array:
        """What the inputs contribute to a gate, for all steps at once."""
        weights = self.weights.input[gate]
        aux_weights = self.weights.aux[gate]
        assert weights is not None
        total = project(x, weights, self.call)
        if aux is not None and aux_weights is not None:
            total += project(aux, aux_weights, self.call)
        if self.weights.norm[gate] is None:
            add_bias(total, self.weights.bias[gate])
        return self.call.snap(total, self.qtypes.sums[gate])

    def _from_state(self, gate: int, state: Array) -> Array:
        recurrent = self.weights.recurrent[gate]
        if recurrent is None:
            raise Malformed("a gate lacks its weights")
        if recurrent.ndim == 1:  # a diagonal matrix
            return np.asarray(state * recurrent)
        return project(state, recurrent, self.call)

    def _gate(self, gate: int, from_input: Array, state: Array, cell: Array) -> Array:
        snap = self.call.snap
        qtype = self.qtypes.sums[gate]
        total = snap(from_input + self._from_state(gate, state), qtype)
        if (peephole := self.weights.peephole[gate]) is not None:
            total = snap(total + cell * peephole.ravel(), qtype)
        if (norm := self.weights.norm[gate]) is not None:
            centred = total - total.mean(-1, keepdims=True)
            variance = np.square(centred).mean(-1, keepdims=True)
            total = centred / np.sqrt(variance + _NORM_EPSILON) * norm.ravel()
            total = snap(add_bias(total, self.weights.bias[gate]), self.qtypes.normalized)
        activation = self._squash if gate == _CELL else logistic
        return snap(activation(total), self.qtypes.gate)

    def _squash(self, x: Array) -> Array:
        """The integer kernel knows only tanh."""
        return ACTIVATIONS["TANH" if self.qtypes.cell else self.activation](x)

    def _advance(self, from_input: dict[int, Array], state: Array, cell: Array) -> tuple[Array, Array]:
        snap = self.call.snap
        qtypes = self.qtypes

        def gate(which: int, cell: Array) -> Array:
            return self._gate(which, from_input[which], state, cell)

        forget = gate(_FORGET, cell)
        candidate = gate(_CELL, cell)
        admit = gate(_INPUT, cell) if _INPUT in from_input else 1 - forget
        cell = snap(forget * cell, qtypes.cell) + snap(admit * candidate, qtypes.cell)
        cell = snap(_clip(cell, self.cell_clip, qtypes.cell), qtypes.cell)
        hidden = snap(gate(_OUTPUT, cell) * snap(self._squash(cell), qtypes.gate), qtypes.hidden)
        if self.weights.projection is None:
            return _relabel(hidden, qtypes.hidden, qtypes.state), cell
        projected = add_bias(project(hidden, self.weights.projection, self.call), self.weights.projection_bias)
        return snap(_clip(projected, self.proj_clip, qtypes.state), qtypes.state), cell


def _fill(operands: Sequence[Array | None], count: int) -> list[Array | None]:
    require(len(operands) <= count, f"it has {len(operands) - count} operands too many")
    return [*operands, *[None] * (count - len(operands))]


def _clip(x: Array, bound: float, qtype: QuantizedType | None) -> Array:
    """The integer kernel bounds the stored values, by a whole number of steps and with no regard to the zero point."""
    if qtype is None:
        return np.clip(x, -bound, bound) if bound > 0 else x
    steps = np.trunc(bound / qtype.scale)
    if steps <= 0:
        return x
    return np.clip(x, (-steps - qtype.zero_point) * qtype.scale, (steps - qtype.zero_point) * qtype.scale)


def _relabel(real: Array, old: QuantizedType | None, new: QuantizedType | None) -> Array:
    """What the integers for `real` mean once they are copied to a tensor with another scale."""
    if old is None or new is None:
        return real
    return np.asarray((real / old.scale + (old.zero_point - new.zero_point)) * new.scale)


def _refuses(op: Op, operands: Operands) -> str | None:
    if op.options.get("kernel_type") == "BASIC":
        plain = op.options["fused_activation_function"] == "TANH" and not op.explicit & {"cell_clip", "proj_clip"}
        return None if plain else "with the basic kernel and anything but an unclipped TANH"
    if operands and operands[0] and operands[0].quantization and len(op.intermediates) != _INTEGER_INTERMEDIATES:
        return f"on integers with {len(op.intermediates)} intermediates, not {_INTEGER_INTERMEDIATES}"
    return None


# Diagonal recurrent weights are known by their rank.
@kernel(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    reads=signed_weights,
    refuses=_refuses,
    ignores=(*HYBRID, "diagonal_recurrent_tensors"),
)
def sequence_lstm(
    x: Array, *others: Array | None, call: Call,
    fused_activation_function: str, cell_clip: float, proj_clip: float, time_major: bool,
) -> Array:  # fmt: skip
    operands = _fill((x, *others), 24)
    weights = _Weights.of(operands[1:18], norm=operands[20:])
    qtypes = _CellTypes.of(call, layer_norm=weights.norm[_FORGET] is not None)
    cell = _Cell(weights, qtypes, fused_activation_function, cell_clip, proj_clip, call)
    if integer_lstm.applies(call, operands):
        outputs = integer_lstm.scan(call, by_time(x, time_major), operands, cell_clip, proj_clip)
    else:
        outputs = cell.scan(by_time(x, time_major), None, 18, operands)
    return by_time(_relabel(outputs, qtypes.state, qtype_of(call.result())), time_major)


@kernel("LSTM", reads=signed_weights, refuses=_refuses, ignores=HYBRID)
def lstm(
    x: Array, *others: Array, call: Call,
    fused_activation_function: str, cell_clip: float, proj_clip: float, kernel_type: str,
) -> Array | tuple[Array, ...]:  # fmt: skip
    if kernel_type == "BASIC":
        return _basic_lstm(x, *others, call=call)
    check_rank(x, 2)
    outputs = sequence_lstm(
        x[None], *others, call=call,
        fused_activation_function=fused_activation_function, cell_clip=cell_clip, proj_clip=proj_clip, time_major=True,
    )  # fmt: skip
    return outputs.squeeze(0)


def _basic_lstm(x: Array, state: Array, weights: Array, bias: Array, cell: Array, *, call: Call) -> tuple[Array, ...]:
    """All four gates in one product. Its last two results are scratch space."""
    joined = np.concatenate([x, state], -1)
    sums = add_bias(project(joined, weights, call), bias)
    sums = call.snap(sums, QuantizedType.fixed_point(12) if call.operand(0).quantization else None)
    admit, candidate, forget, emit = np.split(sums, 4, -1)
    require(cell.shape == admit.shape, f"the cell state must be {list(admit.shape)}, not {list(cell.shape)}")
    cell = call.snap(logistic(admit) * np.tanh(candidate) + logistic(forget) * cell, qtype_of(call.result(1)))
    state = logistic(emit) * np.tanh(cell)
    call.updates.update({1: state, 4: cell})
    return state, cell, joined, sums


@kernel("BIDIRECTIONAL_SEQUENCE_LSTM", reads=signed_weights, refuses=_refuses, ignores=HYBRID)
def bidirectional_lstm(
    x: Array, *others: Array | None, call: Call,
    fused_activation_function: str, cell_clip: float, proj_clip: float, merge_outputs: bool, time_major: bool,
) -> tuple[Array, ...]:  # fmt: skip
    """An auxiliary input without weights of its own is the input of the backward direction."""
    operands = _fill((x, *others), 48)
    fw_weights = _Weights.of(operands[1:18], aux=operands[40:44])
    bw_weights = _Weights.of(operands[18:35], aux=operands[44:])
    is_weighted = has_aux_weights([*fw_weights.input, *bw_weights.input], operands[40:])

    def scan(weights: _Weights, x: Array, state_at: int, order: slice) -> Array:
        cell = _Cell(weights, _CellTypes(), fused_activation_function, cell_clip, proj_clip, call)
        ordered_aux = None if aux is None else by_time(aux, time_major)[order]
        outputs = cell.scan(by_time(x, time_major)[order], ordered_aux, state_at, operands)
        return by_time(outputs[order], time_major)

    aux = operands[39]
    bw_x = x if aux is None or is_weighted else aux
    both = scan(fw_weights, x, 35, np.s_[:]), scan(bw_weights, bw_x, 37, np.s_[::-1])
    return (np.concatenate(both, -1),) if merge_outputs else both
