"""ONNX's own LSTM, GRU and RNN, which run a whole sequence in one node."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from lite2onnx.passes.loops.cells import Activation
from lite2onnx.translate.builder import Builder, Value, each_present
from lite2onnx.translate.builder.arrays import Span, larger, padded, sliced, where

Run: TypeAlias = tuple[Value, list[Value]]
"""Each step's output, and the last states."""

_DEFAULT_ACTIVATIONS = {"LSTM": ["Sigmoid", "Tanh", "Tanh"], "GRU": ["Sigmoid", "Tanh"], "RNN": ["Tanh"]}


def has_layer(g: Builder, kind: str, activations: Sequence[Activation], linear_before_reset: bool = False) -> bool:
    """Whether the target runs such a node. cuDNN and OpenCV 4 know only the GRU that resets after its product."""
    is_usual = _are_default(kind, activations) and linear_before_reset == (kind == "GRU")
    return kind not in g.target.lacks and (g.target.any_cell or is_usual)


def layer(
    g: Builder,
    kind: str,
    x: Value,
    states: Sequence[Value],
    parameters: Sequence[Value],
    activations: Sequence[Activation],
    peepholes: Sequence[Value] = (),
    **attributes: Any,
) -> Run:
    """For x of [time, batch, features].

    `parameters` are ONNX's W, R and B. Like the states, they come without the axis for the direction.
    """
    if not _are_default(kind, activations):
        attributes["activations"] = [each.name for each in activations]
    if alphas := [each.alpha for each in activations if each.alpha is not None]:
        attributes["activation_alpha"] = alphas
    if betas := [each.beta for each in activations if each.beta is not None]:
        attributes["activation_beta"] = betas

    def run(x: Value, states: Sequence[Value]) -> Run:
        lengths = None
        operands = each_present(lambda operand: g.unsqueeze(operand, [0]), [*parameters, lengths, *states, *peepholes])
        units = parameters[1].fixed(1)
        shapes = [None] * (1 + len(states))
        outputs, *last = g.emit_many(kind, x, *operands, shapes=shapes, hidden_size=units, **attributes)
        return g.squeeze(outputs, [1]), [g.squeeze(state, [0]) for state in last]

    return _never_empty(g, run, x, states)


def _never_empty(g: Builder, run: Callable[[Value, Sequence[Value]], Run], x: Value, states: Sequence[Value]) -> Run:
    """Given no samples or no steps, ONNX Runtime's layers lose the state or abort the process."""
    if x.shape[0] and x.shape[1]:
        return run(x, states)
    time, batch = x.dims()[:2]
    more_time, more_batch = ((0, larger(1 - size, 0)) for size in (time, batch))
    outputs, last = run(padded(g, x, {0: more_time, 1: more_batch}), [padded(g, h, {0: more_batch}) for h in states])
    outputs = sliced(g, outputs, {0: Span(0, time), 1: Span(0, batch)})
    last = [sliced(g, h, {0: Span(0, batch)}) for h in last]
    if not x.shape[0]:
        last = [where(g.scalar(time) > 0, new, old) for new, old in zip(last, states, strict=True)]
    return outputs, last


def _are_default(kind: str, activations: Sequence[Activation]) -> bool:
    return [each.name for each in activations] == _DEFAULT_ACTIVATIONS[kind]
