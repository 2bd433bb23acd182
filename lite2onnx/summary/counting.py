"""How much arithmetic each operator does, given its shapes."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple, TypeAlias

from lite2onnx.errors import InputError
from lite2onnx.model.operators import facts

Sizes: TypeAlias = tuple[int, ...]
CountingRule: TypeAlias = Callable[[Sequence[Sizes | None], Sequence[Sizes], Mapping[str, Any]], int]


class Work(NamedTuple):
    macs: int = 0
    bias_adds: int = 0
    elementwise: int = 0
    """One for each element that an elementwise operator or an activation gives, or a pool or a reduction reads."""


class Shapes(NamedTuple):
    inputs: Sequence[Sizes | None]
    """None is an operand left out."""
    outputs: Sequence[Sizes]
    options: Mapping[str, Any]

    def of(self, position: int) -> Sizes:
        if (shape := self.inputs[position]) is None:
            raise ValueError(f"operand {position} is missing")
        return shape

    def size(self, *positions: int) -> int:
        """The number of elements in these operands together."""
        shapes = (shape for position, shape in enumerate(self.inputs) if position in positions)
        return sum(prod(shape) for shape in shapes if shape is not None)

    @property
    def result(self) -> int:
        return prod(self.outputs[0])

    @property
    def activations(self) -> int:
        return 0 if self.options.get("fused_activation_function", "NONE") == "NONE" else self.result


Rule: TypeAlias = Callable[[Shapes], Work]


def _product(s: Shapes, macs: int, bias: int = 2) -> Work:
    return Work(macs, s.result if s.size(bias) else 0, s.activations)


def _cell(s: Shapes, matrices: Iterable[int], biases: Iterable[int], gates: Iterable[int]) -> Work:
    """Each step of each sample goes once through every matrix. `gates` are the matrices whose rows are activated."""
    steps = prod(s.of(0)[:-1])
    units = sum(s.of(gate)[0] for gate in gates if s.size(gate))
    return Work(steps * s.size(*matrices), steps * s.size(*biases), steps * units)


# The positions of operands.
_LSTM_GATES = (1, 2, 3, 4)
_LSTM_MATRICES = (*range(1, 9), 16)
_LSTM_BIASES = (12, 13, 14, 15, 17)
_LSTM_BACKWARD_OFFSET = 17
_LSTM_AUXILIARY_MATRICES = range(40, 48)


def _lstm(s: Shapes) -> Work:
    if s.options.get("kernel_type") == "BASIC":
        return _cell(s, [2], [3], [2])
    return _cell(s, _LSTM_MATRICES, _LSTM_BIASES, _LSTM_GATES)


def _bidirectional_lstm(s: Shapes) -> Work:
    def both_ways(forward: Sequence[int]) -> list[int]:
        return [*forward, *(position + _LSTM_BACKWARD_OFFSET for position in forward)]

    matrices = [*both_ways(_LSTM_MATRICES), *_LSTM_AUXILIARY_MATRICES]
    return _cell(s, matrices, both_ways(_LSTM_BIASES), both_ways(_LSTM_GATES))


def _einsum(s: Shapes) -> Work:
    """Each element of the result takes a product for each combination of the labels that both operands lose."""
    first, *second, result = re.split(",|->", s.options["equation"])
    if not second:
        return Work(elementwise=s.size(0))
    before, _, after = first.partition("...")
    sizes = dict(zip(before, s.of(0), strict=False)) | dict(zip(after[::-1], s.of(0)[::-1], strict=False))
    return Work(s.result * prod(size for label, size in sizes.items() if label in second[0] and label not in result))


_PRODUCTS: dict[str, Rule] = {
    "CONV_2D": lambda s: _product(s, s.result * prod(s.of(1)[1:])),
    "DEPTHWISE_CONV_2D": lambda s: _product(s, s.result * prod(s.of(1)[1:3])),
    "CONV_3D": lambda s: _product(s, s.result * prod(s.of(1)[:4])),
    # A transposed convolution spreads each element of its input over the kernel.
    "TRANSPOSE_CONV": lambda s: _product(s, s.size(2) * prod(s.of(1)[:3]), bias=3),
    "CONV_3D_TRANSPOSE": lambda s: _product(s, s.size(2) * prod(s.of(1)[:4]), bias=3),
    "Convolution2DTransposeBias": lambda s: _product(s, s.size(0) * prod(s.of(1)[:3])),
    "FULLY_CONNECTED": lambda s: _product(s, s.result * s.of(1)[-1]),
    "BATCH_MATMUL": lambda s: Work(s.result * s.of(0)[-2 if s.options["adj_x"] else -1]),
    "LSTM": _lstm,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
    "BIDIRECTIONAL_SEQUENCE_LSTM": _bidirectional_lstm,
    "RNN": lambda s: _cell(s, [1, 2], [3], [1]),
    "UNIDIRECTIONAL_SEQUENCE_RNN": lambda s: _cell(s, [1, 2], [3], [1]),
    "BIDIRECTIONAL_SEQUENCE_RNN": lambda s: _cell(s, [1, 2, 5, 6, 10, 11], [3, 7], [1, 5]),
    "FlexEinsum": _einsum,
    "moe": lambda s: Work(3 * s.size(0) * s.options["hidden_dim"] * s.options["num_active_experts"]),
    "odml.scaled_dot_product_attention": lambda s: Work((s.size(0) + s.result) * s.of(1)[1]),
    "SVDF": lambda s: _product(s, s.of(0)[0] * s.size(1, 2), bias=3),
}


def _windows(s: Shapes) -> Work:
    if "window_dimensions" in s.options:
        window = prod(s.options["window_dimensions"])
    else:
        window = s.options["filter_height"] * s.options["filter_width"]
    return Work(elementwise=s.result * window + s.activations)


_BY_KIND_OF_WORK: dict[str, Rule] = {
    "results": lambda s: Work(elementwise=s.result + s.activations),
    "inputs": lambda s: Work(elementwise=s.size(0)),
    "updates": lambda s: Work(elementwise=s.size(2)),
    "windows": _windows,
}
_REGISTERED: dict[str, Rule] = {}


def rule_for(name: str) -> Rule | None:
    if name in _REGISTERED or facts(name).from_user:
        return _REGISTERED.get(name)
    return _PRODUCTS.get(name) or _BY_KIND_OF_WORK.get(facts(name).work)


def register_counting_rule(name: str, rule: CountingRule) -> None:
    """Teach `summarize` the multiply-accumulates of the operator `name`.

    `rule(inputs, outputs, options)` gets the shapes of its operands (None for one left out) and of its results.
    """
    if not isinstance(name, str) or not name or not callable(rule):
        raise InputError("a counting rule needs an operator's name and a function")
    is_ours = rule_for(name) is not None or facts(name).work == "none"
    if name in _REGISTERED or (is_ours and not facts(name).gives_way):
        raise InputError(f"the operator {name!r} already has a counting rule")
    _REGISTERED[name] = lambda shapes: Work(operator.index(rule(*shapes)))
