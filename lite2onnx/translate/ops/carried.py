"""What crosses into and out of an ONNX subgraph, which takes only plain tensors."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.translate.builder import Builder, Complex, Value
from lite2onnx.translate.driver import AnyValue
from lite2onnx.translate.ops.lists import list_of, rows_of
from lite2onnx.translate.tensor_list import TensorList
from lite2onnx.translate.variables import Handle


def flatten(results: Sequence[AnyValue]) -> list[Value]:
    return [part for result in results for part in _parts(result)]


def unflatten(like: Sequence[AnyValue], values: Sequence[Value]) -> list[AnyValue]:
    """The reverse of `flatten`. Any further values are left out."""
    if len(values) < len(flatten(like)):
        raise Malformed("its subgraphs give fewer values than they take")
    rest = iter(values)

    def rebuilt(result: AnyValue) -> AnyValue:
        match result:
            case Handle():
                return result
            case Complex():
                return Complex(next(rest), next(rest))
            case TensorList():
                return list_of(next(rest))
        return next(rest)

    return list(map(rebuilt, like))


def with_item_shapes(
    g: Builder, variables: Sequence[AnyValue], trip: Callable[[Sequence[AnyValue]], Sequence[AnyValue]]
) -> Sequence[AnyValue]:
    """A list whose items have no rank yet takes it from what one trip of the loop puts in."""
    if not any(isinstance(x, TensorList) and x.rows is None for x in variables):
        return variables
    with g.graph.scope():
        results = trip(variables)

    def shaped(before: AnyValue, after: AnyValue) -> AnyValue:
        if not isinstance(before, TensorList) or not isinstance(after, TensorList) or after.rows is None:
            return before
        return replace(before, rows=rows_of(g, before, [size or 0 for size in after.rows.shape[1:]]))

    return list(map(shaped, variables, results))


def _parts(result: AnyValue) -> Sequence[Value]:
    match result:
        case Handle():
            return []
        case Complex():
            return result
        case TensorList():
            if result.rows is None:
                raise UnsupportedError("a TensorList leaves a branch before anything tells the rank of its items")
            return [result.rows]
    return [result]
