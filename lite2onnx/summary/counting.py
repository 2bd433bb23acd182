"""How much arithmetic each operator does, given its shapes."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple, TypeAlias

from lite2onnx.errors import InputError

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
        """Of all those operands together."""
        return sum(prod(shape) for i, shape in enumerate(self.inputs) if i in positions and shape is not None)

    @property
    def result(self) -> int:
        return prod(self.outputs[0])

    @property
    def activations(self) -> int:
        return 0 if self.options.get("fused_activation_function", "NONE") == "NONE" else self.result


def _product(s: Shapes, macs: int, bias: int = 2) -> Work:
    return Work(macs, s.result if s.size(bias) else 0, s.activations)


def _cell(s: Shapes, matrices: Iterable[int], biases: Iterable[int], gates: Iterable[int]) -> Work:
    """Each step of each sample goes once through every matrix. `gates` are the matrices whose rows are activated."""
    steps = prod(s.of(0)[:-1])
    units = sum(s.of(gate)[0] for gate in gates if s.size(gate))
    return Work(steps * s.size(*matrices), steps * s.size(*biases), steps * units)


def _lstm(s: Shapes) -> Work:
    if s.options.get("kernel_type") == "BASIC":
        return _cell(s, [2], [3], [2])
    return _cell(s, _LSTM_MATRICES, _LSTM_BIASES, _LSTM_GATES)


def _bidirectional_lstm(s: Shapes) -> Work:
    matrices, biases, gates = (
        [*forward, *(position + 17 for position in forward)] for forward in (_LSTM_MATRICES, _LSTM_BIASES, _LSTM_GATES)
    )
    return _cell(s, [*matrices, *range(40, 48)], biases, gates)


_LSTM_GATES, _LSTM_MATRICES, _LSTM_BIASES = (1, 2, 3, 4), (*range(1, 9), 16), (12, 13, 14, 15, 17)

_WEIGHTED: dict[str, Callable[[Shapes], Work]] = {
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
    "SVDF": lambda s: _product(s, s.of(0)[0] * s.size(1, 2), bias=3),
}
WEIGHTED = frozenset(_WEIGHTED)

_FOR_EACH_RESULT = """
    ABS ADD ADD_N ATAN2 BITWISE_XOR BUCKETIZE CAST CEIL COMPLEX_ABS COS CUMSUM DEQUANTIZE DIV ELU EQUAL EXP FAKE_QUANT
    FLOOR FLOOR_DIV FLOOR_MOD GELU GREATER GREATER_EQUAL HARD_SWISH L2_NORMALIZATION LEAKY_RELU LESS LESS_EQUAL
    LOCAL_RESPONSE_NORMALIZATION LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC LOG_SOFTMAX MAXIMUM MINIMUM MUL NEG
    NOT_EQUAL POW PRELU QUANTIZE RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RESIZE_BILINEAR RIGHT_SHIFT ROUND RSQRT SELECT
    SELECT_V2 SIGN SIN SOFTMAX SQRT SQUARE SQUARED_DIFFERENCE SUB TANH EMBEDDING_LOOKUP_SPARSE
    Landmarks2TransformMatrix TransformLandmarks TransformTensorBilinear
    STABLEHLO_ADD STABLEHLO_AND STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_MULTIPLY STABLEHLO_SHIFT_LEFT
"""
_FOR_EACH_INPUT = """
    ARG_MAX ARG_MIN MEAN NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN
    REDUCE_PROD REDUCE_WINDOW RFFT2D SEGMENT_SUM SUM TOPK_V2 UNIQUE UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN
    UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM WHERE TFLite_Detection_PostProcess
"""
_POOLS = "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D MaxPoolingWithArgmax2D"
_WITHOUT_ARITHMETIC = """
    ASSIGN_VARIABLE BATCH_TO_SPACE_ND BITCAST BROADCAST_ARGS BROADCAST_TO CALL_ONCE CONCATENATION DENSIFY DEPTH_TO_SPACE
    DILATE DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP EXPAND_DIMS FILL GATHER GATHER_ND HASHTABLE_LOOKUP IF IMAG MATRIX_DIAG
    MATRIX_SET_DIAG MIRROR_PAD ONE_HOT PACK PAD PADV2 RANGE RANK READ_VARIABLE REAL RESHAPE RESIZE_NEAREST_NEIGHBOR
    REVERSE_SEQUENCE REVERSE_V2 SCATTER_ND SHAPE SLICE SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPARSE_TO_DENSE SPLIT SPLIT_V
    SQUEEZE STABLEHLO_COMPOSITE STRIDED_SLICE TILE TRANSPOSE UNPACK VAR_HANDLE WHILE ZEROS_LIKE MaxUnpooling2D
    STABLEHLO_CASE STABLEHLO_GATHER STABLEHLO_PAD
"""
FREE = frozenset(_WITHOUT_ARITHMETIC.split())
"""These only move data, or call subgraphs, whose operators are counted themselves."""


def _pool(s: Shapes) -> Work:
    return Work(elementwise=s.result * s.options["filter_height"] * s.options["filter_width"] + s.activations)


_RULES: dict[str, Callable[[Shapes], Work]] = {
    **_WEIGHTED,
    **dict.fromkeys(_FOR_EACH_RESULT.split(), lambda s: Work(elementwise=s.result + s.activations)),
    **dict.fromkeys(_FOR_EACH_INPUT.split(), lambda s: Work(elementwise=s.size(0))),
    **dict.fromkeys(_POOLS.split(), _pool),
    "STABLEHLO_REDUCE_WINDOW": lambda s: Work(elementwise=s.result * prod(s.options["window_dimensions"])),
    "STABLEHLO_SCATTER": lambda s: Work(elementwise=s.size(2)),
}


def rule_for(name: str) -> Callable[[Shapes], Work] | None:
    return _RULES.get(name)


def register_counting_rule(name: str, rule: CountingRule) -> None:
    """Teach `summarize` the multiply-accumulates of the operator `name`.

    `rule(inputs, outputs, options)` gets the shapes of its operands (None for one left out) and of its results.
    """
    if not isinstance(name, str) or not name or not callable(rule):
        raise InputError("a counting rule needs an operator's name and a function")
    if name in _RULES or name in FREE:
        raise InputError(f"the operator {name!r} already has a counting rule")
    _RULES[name] = lambda shapes: Work(operator.index(rule(*shapes)))
