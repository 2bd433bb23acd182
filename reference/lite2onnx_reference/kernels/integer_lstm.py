"""LiteRT's LSTM on 8-bit inputs and a 16-bit cell, in its own integer arithmetic.

Its state outlives the call, so anything less than the same bits drifts away from it.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from lite2onnx.model import Array, Tensor
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.quantization import to_real, to_stored

_INPUT, _FORGET, _CELL, _OUTPUT = range(4)
_WEIGHTS, _RECURRENT, _BIASES, _PROJECTION, _STATE = 1, 5, 12, 16, 18
_PEEPHOLES = {_INPUT: 9, _FORGET: 10, _OUTPUT: 11}
_ONE = 2**15 - 1


def applies(call: Call, operands: Sequence[Array | None]) -> bool:
    """Layer normalisation is left to the cell on real numbers, as is what LiteRT's kernel does not take."""
    if not call.run.rounding or len(call.op.intermediates) != 5 or any(x is not None for x in operands[20:]):
        return False
    given = {position: call.operand(position) for position, x in enumerate(operands) if x is not None}
    tensors = [*given.values(), call.graph.tensors[call.op.intermediates[4]]]
    if not all(tensor.quantization and tensor.quantization.per_tensor for tensor in tensors):
        return False
    if any(given[position].data is None for position in given.keys() & range(_WEIGHTS, _STATE)):
        return False
    if any(len(given[position].shape) != 2 for position in given.keys() & range(_RECURRENT, _RECURRENT + 4)):
        return False
    return _STATE + 1 in given and math.log2(_scale(given[_STATE + 1])) in range(-15, -8)


def scan(call: Call, x: Array, operands: Sequence[Array | None], cell_clip: float, proj_clip: float) -> Array:
    """The real outputs, rounded as the output state is, for a real x of [time, batch, features]."""
    state_tensor = call.operand(_STATE)
    cell_tensor = call.operand(_STATE + 1)
    hidden_tensor = call.graph.tensors[call.op.intermediates[4]]
    cell_bits = -round(math.log2(_scale(cell_tensor)))

    def stored(position: int) -> Array:
        real = operands[position]
        tensor = call.operand(position)
        require(real is not None, f"operand {position} is missing")
        return np.asarray(to_stored(np.asarray(real), tensor) if tensor.data is None else tensor.data, np.int64)

    def product(x: Array, of: Tensor, position: int, bias_at: int | None, scale: float) -> Array:
        # float64 holds these sums exactly, and multiplies much faster than int64.
        sums = ((x - _zero_point(of)) @ stored(position).T.astype(np.float64)).astype(np.int64)
        if bias_at is not None and operands[bias_at] is not None:
            sums += stored(bias_at)
        return _rescale(sums, _scale(call.operand(position)) * _scale(of) / np.float32(scale))

    def excitation(gate: int, time: int) -> Array:
        total = _int16(from_input[gate][time] + product(state, state_tensor, _RECURRENT + gate, None, 2**-12))
        if gate in _PEEPHOLES and operands[at := _PEEPHOLES[gate]] is not None:
            total = _int16(total + _rescale(cell * stored(at), _scale(call.operand(at)) * 2 ** (12 - cell_bits)))
        return total

    x = to_stored(x, call.operand(0)).astype(np.int64)
    state, cell = (stored(position).reshape(x.shape[1], -1) for position in (_STATE, _STATE + 1))
    gates = [_FORGET, _CELL, _OUTPUT] if operands[_WEIGHTS] is None else range(4)
    call.check_size((*x.shape[:2], 4 * cell.shape[1]), x.dtype)
    from_input = {gate: _int16(product(x, call.operand(0), _WEIGHTS + gate, _BIASES + gate, 2**-12)) for gate in gates}
    require(all(sums.shape[1:] == cell.shape for sums in from_input.values()), "its weights do not fit its cell state")

    outputs = call.full((len(x), *state.shape), 0, state_tensor.dtype)
    for time in range(len(x)):
        forget = _sigmoid_table()[excitation(_FORGET, time)]
        admit = _sigmoid_table()[excitation(_INPUT, time)] if _INPUT in gates else _ONE - forget
        candidate = _tanh_table(12)[excitation(_CELL, time)]
        cell = _int16(_shift(forget * cell, 15) + _shift(admit * candidate, 30 - cell_bits))
        cell = _clip(cell, cell_clip, cell_tensor)
        shown = _sigmoid_table()[excitation(_OUTPUT, time)] * _tanh_table(cell_bits)[cell]
        state = _int8(_rescale(shown, np.float32(2**-30) / _scale(hidden_tensor)), hidden_tensor)
        if operands[_PROJECTION] is not None:
            sums = product(state, hidden_tensor, _PROJECTION, _PROJECTION + 1, float(_scale(state_tensor)))
            state = _clip(_int8(sums, state_tensor), proj_clip, state_tensor)
        outputs[time] = state
    for position, value in ((_STATE, state), (_STATE + 1, cell)):
        call.updates[position] = to_real(value, call.operand(position)).reshape(stored(position).shape)
    return to_real(outputs, state_tensor)


def _scale(tensor: Tensor) -> np.float32:
    assert tensor.quantization is not None
    return np.float32(tensor.quantization.scale.item())


def _zero_point(tensor: Tensor) -> int:
    assert tensor.quantization is not None
    return int(tensor.quantization.zero_point.item())


def _int16(x: Array) -> Array:
    return np.clip(x, -(2**15), _ONE)


def _int8(steps: Array, tensor: Tensor) -> Array:
    return np.asarray(np.clip(steps + _zero_point(tensor), -128, 127))


def _clip(x: Array, bound: float, tensor: Tensor) -> Array:
    steps = min(float(np.float32(bound) / _scale(tensor)), np.iinfo(tensor.dtype).max)
    return np.clip(x, -int(steps), int(steps)) if steps >= 1 else x


def _shift(x: Array, bits: int) -> Array:
    """To the right, with halves rounded away from zero."""
    bits = min(bits, 62)
    return np.asarray(np.sign(x) * ((np.abs(x) + (1 << bits >> 1)) >> bits))


def _rescale(x: Array, factor: np.float32) -> Array:
    """By a 31-bit multiplier and a shift, each with its own rounding."""
    fraction, exponent = math.frexp(factor)
    require(exponent < 8 and math.isfinite(factor), "its scales are too far apart")
    high = ((x << max(exponent, 0)) * round(fraction * 2**31) + 2**30) >> 31
    return _shift(high, max(-exponent, 0))


def _multiply(a: Array, b: Array | int) -> Array:
    return _int16(np.right_shift(a * b + 2**14, 15))


def _exp(a: Array, bits: int) -> Array:
    """Of numbers that are not positive and have `bits` after the point. The result has 15."""
    quarter = 1 << bits - 2
    rest = a % quarter - quarter
    x = (rest << 15 - bits) + 2**12
    x2 = _multiply(x, x)
    series = _multiply(_shift(_multiply(x2, x2), 2) + _multiply(x2, x), round(2**15 / 3))
    base = round(2**15 * math.exp(-0.125))
    result = _int16(base + _multiply(x + _shift(series + x2, 1), base))
    for power in range(-2, 15 - bits):
        factor = round(2**15 * math.exp(-(2.0**power)))
        result = np.where((rest - a) >> bits + power & 1, _multiply(result, factor), result)
    return np.where(a == 0, _ONE, result)


def _two_over_one_plus(a: Array) -> Array:
    """By Newton's method, with 13 bits after the point."""
    half = (a + 2**15) >> 1
    x = round(2**13 * 48 / 17) + _multiply(half, round(2**13 * -32 / 17))
    for _ in range(3):
        x = x + _int16(4 * _multiply(x, 2**13 - _multiply(half, x)))
    return x


def _every_int16() -> Array:
    """In the order that makes each number its own index."""
    return np.arange(2**16).astype(np.int16).astype(np.int64)


@functools.cache
def _sigmoid_table() -> Array:
    x = _every_int16()
    positive = _int16(2 * _two_over_one_plus(_exp(-np.abs(x), 12)))
    return np.select([x > 0, x < 0], [positive, _ONE - positive], 2**14)


@functools.cache
def _tanh_table(bits: int) -> Array:
    x = _every_int16()
    return np.asarray(np.sign(x) * _int16(4 * (_two_over_one_plus(_exp(-np.abs(x), bits - 1)) - 2**13)))
