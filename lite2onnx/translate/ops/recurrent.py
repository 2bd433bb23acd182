"""The fused LSTM, RNN and SVDF operators: which operand is which."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from lite2onnx.errors import Malformed
from lite2onnx.model.operands import has_aux_weights
from lite2onnx.translate.builder import Builder, Value, qdq
from lite2onnx.translate.builder.arrays import END, Span, concat, moved_axis, reduce, sliced, split
from lite2onnx.translate.driver import Stateful
from lite2onnx.translate.ops.cells import (
    EXCITATION,
    CellTypes,
    Gates,
    LstmCell,
    RnnCell,
    project,
    reinterpreted,
    snapped,
)
from lite2onnx.translate.ops.integer_lstm import IntegerLstmCell, is_exact
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site
from lite2onnx.translate.tensors import activate, qtype_of

Present = TypeVar("Present", Value, Value | None)

_REVERSED = {0: Span(-1, -END, -1)}


@translates("UNIDIRECTIONAL_SEQUENCE_LSTM")
def sequence_lstm(
    g: Builder, x: Value, *rest: Value | None, fused_activation_function: str, cell_clip: float, proj_clip: float,
    time_major: bool, diagonal_recurrent_tensors: bool, site: Site,
) -> Stateful:  # fmt: skip
    del diagonal_recurrent_tensors  # the weights' rank says so
    operands = _present(rest, 23)
    states = _states(operands[17:19])
    output, cell = filter(None, site.inputs[18:20])
    qtypes = CellTypes.of(output, cell, site.intermediates)
    activation = "TANH" if qtypes.cell else fused_activation_function  # the integer kernel has tanh built in
    lstm = _lstm_cell(g, operands[:17], activation, cell_clip, proj_clip)
    lstm = replace(lstm, norms=_gates(g, "ifco", operands[19:]), qtypes=qtypes)
    exact = IntegerLstmCell(g, site, cell_clip, proj_clip) if is_exact(g, site) else None
    (outputs,), updates = _run(g, exact or lstm, x, states, time_major)
    return Stateful([reinterpreted(outputs, qtypes.output, qtype_of(site.outputs[0]))], updates)


@translates("LSTM")
def lstm(
    g: Builder, x: Value, *rest: Value | None,
    fused_activation_function: str, cell_clip: float, proj_clip: float, kernel_type: str, site: Site,
) -> Stateful:  # fmt: skip
    if kernel_type == "FULL":
        return sequence_lstm(
            g, x, *rest, fused_activation_function=fused_activation_function, cell_clip=cell_clip,
            proj_clip=proj_clip, time_major=True, diagonal_recurrent_tensors=False, site=site,
        )  # fmt: skip
    operands = [operand for operand in rest if operand is not None]
    if len(operands) != 4 or len(site.outputs) != 4:
        raise Malformed("the basic kernel has 5 operands and 4 results")
    return _basic_lstm(g, x, operands, site)


def _basic_lstm(g: Builder, x: Value, operands: Sequence[Value], site: Site) -> Stateful:
    """All four gates in one product. Its last two results are scratch space."""
    old_output, weights, bias, old_cell = operands
    output_type, cell_type = map(qtype_of, site.outputs[:2])
    both = concat(g, [x, old_output], -1)
    excitation = snapped(g, project(g, both, weights) + bias, EXCITATION if output_type else None)
    admit, candidate, forget, reveal = split(g, excitation, [old_cell.dim(-1)] * 4, -1)
    cell = g.map("Sigmoid", admit) * g.map("Tanh", candidate) + g.map("Sigmoid", forget) * old_cell
    cell = snapped(g, cell, cell_type)
    output = snapped(g, g.map("Sigmoid", reveal) * g.map("Tanh", cell), output_type)
    return Stateful([output, cell, both, excitation], {old_output: output, old_cell: cell})


@translates("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(
    g: Builder, x: Value, *rest: Value | None, fused_activation_function: str, cell_clip: float, proj_clip: float,
    time_major: bool, merge_outputs: bool,
) -> Stateful:  # fmt: skip
    operands = _present(rest, 47)
    aux = operands[38]
    is_weighted = has_aux_weights([*operands[:4], *operands[17:21]], operands[39:47]) and aux is not None

    def cell(own: Sequence[Value | None], aux_weights: Sequence[Value | None]) -> LstmCell:
        if is_weighted:
            own = [*(_side_by_side(g, *pair) for pair in zip(own, aux_weights, strict=False)), *own[4:]]
        return _lstm_cell(g, own, fused_activation_function, cell_clip, proj_clip)

    fw_x, bw_x = _inputs(g, x, aux, is_weighted)
    fw_cell = cell(operands[:17], operands[39:43])
    bw_cell = cell(operands[17:34], operands[43:47])
    forward = _run(g, fw_cell, fw_x, _states(operands[34:36]), time_major)
    backward = _run(g, bw_cell, bw_x, _states(operands[36:38]), time_major, backwards=True)
    return _both_ways(g, forward, backward, merge_outputs)


@translates("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(
    g: Builder, x: Value, weights: Value, recurrent: Value, bias: Value, state: Value, *,
    fused_activation_function: str, time_major: bool = True,
) -> Stateful:  # fmt: skip
    return _run(g, _rnn_cell(g, [weights, recurrent, bias], fused_activation_function), x, [state], time_major)


@translates("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(
    g: Builder, x: Value, *rest: Value, fused_activation_function: str, time_major: bool, merge_outputs: bool
) -> Stateful:
    aux, fw_aux_weights, bw_aux_weights = _present(rest[8:], 3)
    is_weighted = has_aux_weights([rest[0], rest[4]], [fw_aux_weights, bw_aux_weights]) and aux is not None

    def cell(own: Sequence[Value], aux_weights: Value | None) -> RnnCell:
        plain = _rnn_cell(g, own, fused_activation_function)
        if is_weighted:
            return replace(plain, weights=_side_by_side(g, plain.weights, aux_weights))
        return plain

    fw_x, bw_x = _inputs(g, x, aux, is_weighted)
    forward = _run(g, cell(rest[:3], fw_aux_weights), fw_x, [rest[3]], time_major)
    backward = _run(g, cell(rest[4:7], bw_aux_weights), bw_x, [rest[7]], time_major, backwards=True)
    return _both_ways(g, forward, backward, merge_outputs)


@translates("SVDF")
def svdf(
    g: Builder, x: Value, feature_weights: Value, time_weights: Value, bias: Value | None, state: Value, *,
    rank: int, fused_activation_function: str, site: Site,
) -> Stateful:  # fmt: skip
    """Each filter remembers its latest responses, and `rank` filters add up to a unit."""
    filters, memory = time_weights.dims()
    if rank < 1:
        raise Malformed(f"its rank is {rank}")
    qtype = qtype_of(site.inputs[4]) if site.inputs[4] else None
    newest = snapped(g, project(g, x, feature_weights), qtype)
    older = sliced(g, g.reshape(state, [x.dim(0), filters, memory]), {2: Span(1)})
    history = concat(g, [older, g.unsqueeze(newest, [2])], 2)
    products = g.reshape(history * time_weights, [x.dim(0), filters // rank, rank * memory])
    y = reduce(g, "ReduceSum", products, [2])
    if bias is not None:
        y += bias
    # The integer kernel demands RELU, and then leaves it to the output's range.
    y = activate(g, y, "NONE" if qtype else fused_activation_function)
    return Stateful([y], {state: g.reshape(history, state.dims())})


def _run(
    g: Builder,
    cell: IntegerLstmCell | LstmCell | RnnCell,
    x: Value,
    states: Sequence[Value],
    time_major: bool,
    backwards: bool = False,
) -> Stateful:
    if x.rank == 2:  # a single step
        (outputs,), updates = _run(g, cell, g.unsqueeze(x, [0]), states, time_major=True)
        return Stateful([g.squeeze(outputs, [0])], updates)
    if x.rank != 3:
        raise Malformed(f"its input has rank {x.rank}")

    time_axis = 0 if time_major else 1
    x = qdq.to_float(g, moved_axis(x, time_axis, 0))
    first = [qdq.to_float(g, state if state.rank == 2 else g.reshape(state, [x.dim(1), -1])) for state in states]
    if any(x.shape[1] not in (None, state.shape[0]) for state in first):
        raise Malformed(f"its state is for a batch of {first[0].shape[0]}, and its input has {x.shape[1]}")

    direction = _REVERSED if backwards else {}
    outputs, last = cell.run(sliced(g, x, direction), first)
    outputs = moved_axis(sliced(g, outputs, direction), 0, time_axis)
    return Stateful([outputs], {old: g.reshape(new, old.dims()) for old, new in zip(states, last, strict=True)})


def _both_ways(g: Builder, forward: Stateful, backward: Stateful, merge_outputs: bool) -> Stateful:
    outputs = [*forward.results, *backward.results]
    if merge_outputs:
        outputs = [concat(g, outputs, -1)]
    return Stateful(outputs, forward.updates | backward.updates)


def _inputs(g: Builder, x: Value, aux: Value | None, is_weighted: bool) -> tuple[Value, Value]:
    """Each direction's. An auxiliary input without weights of its own is the backward one's."""
    if is_weighted:
        both = _side_by_side(g, x, aux)
        return both, both
    return x, x if aux is None else aux


def _side_by_side(g: Builder, own: Present, aux: Value | None) -> Present:
    """x W + aux V is [x, aux] times [W, V]."""
    if own is None or aux is None:
        return own
    return concat(g, [qdq.to_float(g, own), qdq.to_float(g, aux)], -1)


def _rnn_cell(g: Builder, operands: Sequence[Value], activation: str) -> RnnCell:
    weights, recurrent, bias = (qdq.to_float(g, operand) for operand in operands)
    return RnnCell(g, weights, recurrent, g.reshape(bias, [-1]), activation)


def _lstm_cell(
    g: Builder, operands: Sequence[Value | None], activation: str, cell_clip: float, projection_clip: float
) -> LstmCell:
    """From the 17 operands that every form of the operator has in the same order."""
    return LstmCell(
        g,
        weights=_gates(g, "ifco", operands[:4]),
        recurrent=_gates(g, "ifco", operands[4:8]),
        peepholes=_gates(g, "ifo", operands[8:11]),
        biases=_gates(g, "ifco", operands[11:15]),
        projection=operands[15],
        projection_bias=operands[16],
        activation=activation,
        cell_clip=cell_clip,
        projection_clip=projection_clip,
    )


def _gates(g: Builder, names: str, operands: Sequence[Value | None]) -> Gates:
    return {name: qdq.to_float(g, x) for name, x in zip(names, operands, strict=True) if x is not None}


def _states(operands: Sequence[Value | None]) -> list[Value]:
    states = [state for state in operands if state is not None]
    if len(states) < len(operands):
        raise Malformed("it has no state")
    return states


def _present(operands: Sequence[Value | None], count: int) -> list[Value | None]:
    """Old files give an empty tensor for an operand left out."""
    given = [None if x is None or x.size == 0 else x for x in operands]
    return given + [None] * (count - len(given))
