"""The fused LSTM, RNN and SVDF operators: which operand is which."""

from collections.abc import Sequence
from dataclasses import replace

from lite2onnx.errors import Malformed
from lite2onnx.translate import qdq
from lite2onnx.translate.arrays import Span, concat, moved_axis, reduce, sliced, split
from lite2onnx.translate.builder import Builder
from lite2onnx.translate.driver import Stateful
from lite2onnx.translate.ops.cells import (
    EXCITATION,
    Grids,
    LstmCell,
    Step,
    joined,
    on_grid,
    over_time,
    project,
    regridded,
)
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site
from lite2onnx.translate.tensors import activate, encoding_of
from lite2onnx.translate.value import Value


def _run(
    g: Builder, step: Step, projected: Value, state: Sequence[Value | None], time_major: bool, backwards: bool = False
) -> Stateful:
    """An input of rank 2 is a single step."""
    old = [part for part in state if part is not None]
    time_axis = 0 if time_major or projected.rank == 2 else 1
    sequence = g.unsqueeze(projected, [0]) if projected.rank == 2 else moved_axis(projected, time_axis, 0)
    start = [qdq.to_float(g, part if part.rank == 2 else g.reshape(part, [sequence.dim(1), -1])) for part in old]
    if any(sequence.shape[1] not in (None, part.shape[0]) for part in start):
        raise Malformed(f"its state is for a batch of {start[0].shape[0]}, and its input has {sequence.shape[1]}")
    outputs, new = over_time(g, step, sequence, start, backwards)
    outputs = g.squeeze(outputs, [0]) if projected.rank == 2 else moved_axis(outputs, 0, time_axis)
    return Stateful([outputs], {a: g.reshape(b, a.dims()) for a, b in zip(old, new, strict=True)})


def _both_ways(g: Builder, forward: Stateful, backward: Stateful, merge_outputs: bool) -> Stateful:
    outputs = [*forward.results, *backward.results]
    return Stateful([concat(g, outputs, -1)] if merge_outputs else outputs, forward.updates | backward.updates)


def _projections(
    g: Builder, x: Value, aux: Value | None, weights: Sequence[Value], aux_weights: Sequence[Value | None]
) -> list[Value]:
    """Each direction's input times its weights. An auxiliary input without weights is the backward one's input."""
    forward = project(g, x, weights[0])
    if aux is None or aux.size == 0:
        return [forward, project(g, x, weights[1])]
    if aux_weights[0] is None or aux_weights[1] is None:
        return [forward, project(g, aux, weights[1])]
    return [forward + project(g, aux, aux_weights[0]), project(g, x, weights[1]) + project(g, aux, aux_weights[1])]


def _present(operands: Sequence[Value | None], count: int) -> list[Value | None]:
    """Old files give an empty tensor for an operand left out."""
    return [x if x is not None and x.size != 0 else None for x in operands] + [None] * (count - len(operands))


@translates("UNIDIRECTIONAL_SEQUENCE_LSTM")
def sequence_lstm(
    g: Builder, x: Value, *rest: Value | None, fused_activation_function: str, cell_clip: float, proj_clip: float,
    time_major: bool, diagonal_recurrent_tensors: bool, site: Site,
) -> Stateful:  # fmt: skip
    del diagonal_recurrent_tensors  # the weights' rank says so
    operands, (output, cell) = _present(rest, 23), site.inputs[18:20]
    if output is None or cell is None:
        raise Malformed("it has no state")
    lstm = LstmCell.unpack(g, operands[4:17], fused_activation_function, cell_clip, proj_clip)
    grids = Grids.of(output, cell, site.intermediates, layer_norm=operands[20] is not None)
    # The integer kernel has tanh built in.
    lstm = replace(lstm, norms=operands[19:23], grids=grids, activation="TANH" if grids.cell else lstm.activation)
    (outputs,), updates = _run(g, lstm.step, project(g, x, joined(g, operands[:4])), operands[17:19], time_major)
    return Stateful([regridded(outputs, grids.output, encoding_of(site.outputs[0]))], updates)


@translates("LSTM")
def lstm(
    g: Builder, x: Value, *rest: Value,
    fused_activation_function: str, cell_clip: float, proj_clip: float, kernel_type: str, site: Site,
) -> Stateful:  # fmt: skip
    if kernel_type == "FULL":
        return sequence_lstm(
            g, x, *rest, fused_activation_function=fused_activation_function, cell_clip=cell_clip,
            proj_clip=proj_clip, time_major=True, diagonal_recurrent_tensors=False, site=site,
        )  # fmt: skip
    old_output, weights, bias, old_cell = rest
    both = concat(g, [x, old_output], -1)
    excitation = on_grid(g, project(g, both, weights) + bias, EXCITATION if site.outputs[0].quantization else None)
    admit, candidate, forget, reveal = split(g, excitation, [old_cell.dim(-1)] * 4, -1)
    cell = g.map("Sigmoid", admit) * g.map("Tanh", candidate) + g.map("Sigmoid", forget) * old_cell
    cell = on_grid(g, cell, encoding_of(site.outputs[1]))
    output = on_grid(g, g.map("Sigmoid", reveal) * g.map("Tanh", cell), encoding_of(site.outputs[0]))
    return Stateful([output, cell, both, excitation], {old_output: output, old_cell: cell})


@translates("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(
    g: Builder, x: Value, *rest: Value | None, fused_activation_function: str, cell_clip: float, proj_clip: float,
    time_major: bool, merge_outputs: bool,
) -> Stateful:  # fmt: skip
    operands = _present(rest, 47)
    own, states, aux_gates = (
        (operands[:17], operands[17:34]),
        (operands[34:36], operands[36:38]),
        (operands[39:43], operands[43:47]),
    )
    aux_weights = [joined(g, gates) if any(gate is not None for gate in gates) else None for gates in aux_gates]
    projected = _projections(g, x, operands[38], [joined(g, part[:4]) for part in own], aux_weights)
    cells = [LstmCell.unpack(g, part[4:], fused_activation_function, cell_clip, proj_clip) for part in own]
    forward, backward = (_run(g, cells[i].step, projected[i], states[i], time_major, backwards=i == 1) for i in (0, 1))
    return _both_ways(g, forward, backward, merge_outputs)


def _rnn_step(g: Builder, recurrent: Value, bias: Value, activation: str) -> Step:
    return lambda projected, state: [activate(g, projected + bias + project(g, state[0], recurrent), activation)]


@translates("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(
    g: Builder, x: Value, weights: Value, recurrent: Value, bias: Value, state: Value, *,
    fused_activation_function: str, time_major: bool = True,
) -> Stateful:  # fmt: skip
    return _run(
        g, _rnn_step(g, recurrent, bias, fused_activation_function), project(g, x, weights), [state], time_major
    )


@translates("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(
    g: Builder, x: Value, *rest: Value, fused_activation_function: str, time_major: bool, merge_outputs: bool
) -> Stateful:
    weights, recurrent, biases, states = (rest[first:8:4] for first in range(4))
    aux, *aux_weights = _present(rest[8:], 3)
    projected = _projections(g, x, aux, weights, aux_weights)
    steps = [_rnn_step(g, recurrent[i], biases[i], fused_activation_function) for i in (0, 1)]
    forward, backward = (_run(g, steps[i], projected[i], [states[i]], time_major, backwards=i == 1) for i in (0, 1))
    return _both_ways(g, forward, backward, merge_outputs)


@translates("SVDF")
def svdf(
    g: Builder, x: Value, feature_weights: Value, time_weights: Value, bias: Value | None, state: Value, *,
    rank: int, fused_activation_function: str, site: Site,
) -> Stateful:  # fmt: skip
    filters, memory = time_weights.dims()
    grid = encoding_of(site.inputs[4]) if site.inputs[4] else None
    newest = on_grid(g, project(g, x, feature_weights), grid)
    older = sliced(g, g.reshape(state, [x.dim(0), filters, memory]), {2: Span(1)})
    history = concat(g, [older, g.unsqueeze(newest, [2])], 2)
    y = reduce(g, "ReduceSum", g.reshape(history * time_weights, [x.dim(0), filters // rank, rank * memory]), [2])
    # The integer kernel demands RELU, and then leaves it to the output's range.
    y = activate(g, y if bias is None else y + bias, "NONE" if grid else fused_activation_function)
    return Stateful([y], {state: g.reshape(history, state.dims())})
