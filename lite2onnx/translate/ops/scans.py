"""The operators that take the place of a WHILE that counts: see `passes/loops/`."""

from collections.abc import Sequence

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.model.operators import declare
from lite2onnx.model.operators.forms import ANYTHING, ONE_INTEGER
from lite2onnx.model.operators.record import FREE, row
from lite2onnx.passes.loops.cells import RecurrentLayer
from lite2onnx.translate.builder import Builder, Value, known, scopes
from lite2onnx.translate.builder.arrays import Span, arange, concat, larger, sliced, take
from lite2onnx.translate.driver import AnyValue, Driver
from lite2onnx.translate.ops import layers
from lite2onnx.translate.ops.carried import flatten, unflatten, with_item_shapes
from lite2onnx.translate.ops.lists import list_of, rows_of
from lite2onnx.translate.registry import translates
from lite2onnx.translate.tensor_list import TensorList

declare("INTERNAL_IDENTITY", FREE)
declare("INTERNAL_OVERWRITE_ROWS", FREE)
row("INTERNAL_LEADING_ROWS", FREE, ANYTHING, ONE_INTEGER)
row("INTERNAL_SCAN", FREE, ONE_INTEGER, rest=ANYTHING, results=None)


@translates("INTERNAL_SCAN", kind="calls", internal=True)
def scan(
    driver: Driver, trips: Value, *operands: AnyValue,
    body_subgraph_index: int, state_count: int, sequence_count: int, layer: RecurrentLayer | None,
) -> Sequence[AnyValue]:  # fmt: skip
    g = driver.g
    states: Sequence[AnyValue] = operands[:state_count]
    sequences = flatten(operands[state_count:][:sequence_count])
    arguments = operands[state_count + sequence_count :]
    (length,) = g.elements(trips)
    if layer and layers.has_layer(g, layer.kind, layer.activations, layer.linear_before_reset):
        collected = len(driver.model.subgraphs[body_subgraph_index].outputs) - state_count
        outputs, last = _as_layer(g, layer, sequences[0], flatten(states))
        return last + [outputs] * collected

    def call(trip: Value, states: Sequence[AnyValue], rows: Sequence[Value]) -> list[AnyValue]:
        return driver.call(body_subgraph_index, [g.cast(trip, trips.dtype), *states, *rows, *arguments])

    def any_trip(states: Sequence[AnyValue]) -> list[AnyValue]:
        trip, *rows = scopes.unknown_like(g, [trips, *(scopes.row_like(x) for x in sequences)])
        return call(trip, states, rows)

    def step(trip: Value, carried: list[Value], rows: list[Value]) -> tuple[list[Value], list[Value]]:
        results = call(trip, unflatten(states, carried), rows)
        return flatten(results[:state_count]), flatten(results[state_count:])

    states = with_item_shapes(g, states, any_trip)
    last, stacked = scopes.scan(g, step, length, flatten(states), sequences)
    return [*unflatten(states, last), *stacked]


def _as_layer(g: Builder, layer: RecurrentLayer, x: Value, states: Sequence[Value]) -> tuple[Value, list[Value]]:
    parameters = [g.const(array) for array in (layer.weights, layer.recurrent, layer.bias)]
    attributes = {"linear_before_reset": 1} if layer.linear_before_reset else {}
    ordered = [states[position] for position in layer.states]
    outputs, last = layers.layer(g, layer.kind, x, ordered, parameters, layer.activations, (), **attributes)
    return outputs, [last[position] for position in layer.states]


@translates("INTERNAL_LEADING_ROWS", internal=True)
def leading_rows(g: Builder, x: Value | TensorList, count: Value) -> Value:
    """x[:count], which fails as the loop would if x is shorter."""
    rows = x if isinstance(x, Value) else rows_of(g, x, None)
    (length,) = g.elements(count)
    if not rows.rank:
        raise Malformed("it reads a row of a scalar")
    leading = sliced(g, rows, {0: Span(0, length)})
    if leading.shape[0] is None:
        # Without the cast, ONNX Runtime turns this into a slice, which never fails.
        return take(g, rows, g.cast(arange(g, length), np.int32))
    if isinstance(length, Value) or leading.shape[0] != length:
        raise Malformed(f"it reads {length} rows of a tensor that has {rows.shape[0]}")
    return leading


@translates("INTERNAL_OVERWRITE_ROWS", internal=True)
def overwrite_rows(g: Builder, old: Value | TensorList, new: Value, *, last_only: bool) -> Value | TensorList:
    """`old` with its leading rows replaced by those of `new`, or by the last of them."""
    if last_only:
        new = sliced(g, new, {0: Span(larger(new.dim(0) - 1, 0))})
    rows = old if isinstance(old, Value) else rows_of(g, old, new.dims()[1:])
    if not rows.rank:
        raise Malformed("it writes a row of a scalar")
    length = rows.shape[0] if isinstance(old, Value) else known([old.length])[0]
    if length is None or length != new.shape[0]:
        new = concat(g, [new, sliced(g, rows, {0: Span(new.dim(0))})], 0)
    return new if isinstance(old, Value) else list_of(new)


@translates("INTERNAL_IDENTITY", kind="calls", internal=True)
def identity(driver: Driver, x: AnyValue) -> list[AnyValue]:
    return [x]
