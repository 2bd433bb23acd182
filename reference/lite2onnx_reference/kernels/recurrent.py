"""Plain recurrent layers, and SVDF."""

import numpy as np

from lite2onnx.model import Array, Tensor
from lite2onnx.model.operands import has_aux_weights
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.activations import ACTIVATIONS
from lite2onnx_reference.kernels.convolution import add_bias
from lite2onnx_reference.kernels.dense import HYBRID
from lite2onnx_reference.kernels.operands import check_rank
from lite2onnx_reference.quantization import QuantizedType, signed_weights
from lite2onnx_reference.registry import kernel


def qtype_of(tensor: Tensor) -> QuantizedType | None:
    return QuantizedType.of(tensor) if tensor.quantization else None


def project(x: Array, weights: Array, call: Call) -> Array:
    check_rank(weights, 2)
    call.check_size((*x.shape[:-1], len(weights)), x.dtype)
    return x @ weights.T


def by_time(x: Array, time_major: bool) -> Array:
    """Between a sequence as the model has it and [time, batch, features], either way."""
    check_rank(x, 3)
    return x if time_major else x.swapaxes(0, 1)


def _scan(sums: Array, recurrent: Array, state: Array, activation: str) -> tuple[Array, Array]:
    """The outputs and the last state, given what the inputs and bias contribute at each step."""
    require(state.shape == sums.shape[1:], f"the state must be {list(sums.shape[1:])}, not {list(state.shape)}")
    require(recurrent.shape == (sums.shape[-1],) * 2, f"recurrent weights of {list(recurrent.shape)} do not fit")
    outputs = np.empty_like(sums)
    for time, contribution in enumerate(sums):
        state = outputs[time] = ACTIVATIONS[activation](contribution + state @ recurrent.T)
    return outputs, state


@kernel("RNN", reads=signed_weights, ignores=HYBRID)
def rnn(
    x: Array, weights: Array, recurrent: Array, bias: Array, state: Array, *, call: Call, fused_activation_function: str
) -> Array:
    check_rank(x, 2)
    sums = add_bias(project(x, weights, call), bias)
    outputs, call.updates[4] = _scan(sums[None], recurrent, state, fused_activation_function)
    return outputs.squeeze(0)


@kernel("UNIDIRECTIONAL_SEQUENCE_RNN", reads=signed_weights, ignores=HYBRID)
def sequence_rnn(
    x: Array, weights: Array, recurrent: Array, bias: Array, state: Array, *, call: Call,
    time_major: bool, fused_activation_function: str,
) -> Array:  # fmt: skip
    sums = add_bias(project(by_time(x, time_major), weights, call), bias)
    outputs, call.updates[4] = _scan(sums, recurrent, state, fused_activation_function)
    return by_time(outputs, time_major)


@kernel("BIDIRECTIONAL_SEQUENCE_RNN", reads=signed_weights, ignores=HYBRID)
def bidirectional_rnn(
    x: Array,
    fw_weights: Array, fw_recurrent: Array, fw_bias: Array, fw_state: Array,
    bw_weights: Array, bw_recurrent: Array, bw_bias: Array, bw_state: Array,
    aux: Array | None = None, fw_aux_weights: Array | None = None, bw_aux_weights: Array | None = None, *,
    call: Call, time_major: bool, merge_outputs: bool, fused_activation_function: str,
) -> tuple[Array, ...]:  # fmt: skip
    """An auxiliary input without weights of its own is the input of the backward direction."""

    def from_input(source: Array, weights: Array, bias: Array, aux_weights: Array | None) -> Array:
        total = add_bias(project(source, weights, call), bias)
        if aux is not None and aux_weights is not None:
            total += project(aux, aux_weights, call)
        return by_time(total, time_major)

    is_weighted = has_aux_weights([fw_weights, bw_weights], [fw_aux_weights, bw_aux_weights])
    bw_x = x if aux is None or is_weighted else aux
    fw_sums = from_input(x, fw_weights, fw_bias, fw_aux_weights)
    bw_sums = from_input(bw_x, bw_weights, bw_bias, bw_aux_weights)
    forward, call.updates[4] = _scan(fw_sums, fw_recurrent, fw_state, fused_activation_function)
    backward, call.updates[8] = _scan(bw_sums[::-1], bw_recurrent, bw_state, fused_activation_function)
    both = by_time(forward, time_major), by_time(backward[::-1], time_major)
    return (np.concatenate(both, -1),) if merge_outputs else both


@kernel("SVDF", reads=signed_weights, ignores=HYBRID)
def svdf(
    x: Array, feature_weights: Array, time_weights: Array, bias: Array | None, state: Array, *, call: Call,
    rank: int, fused_activation_function: str,
) -> Array:  # fmt: skip
    """Each filter remembers its latest responses, and `rank` filters add up to a unit."""
    check_rank(x, 2)
    filters, memory = time_weights.shape
    require(rank > 0 and not filters % rank, f"{filters} filters do not make units of rank {rank}")
    qtype = qtype_of(call.operand(4))
    newest = call.snap(project(x, feature_weights, call), qtype)
    older = state.reshape(len(x), filters, memory)[..., 1:]
    history = np.concatenate([older, newest[..., None]], -1)
    call.updates[4] = history.reshape(state.shape)
    products = (history * time_weights).reshape(len(x), filters // rank, rank * memory)
    y = add_bias(products.sum(-1), bias)
    # LiteRT's integer kernel demands RELU, and then leaves it to the output's range.
    return y if qtype else ACTIVATIONS[fused_activation_function](y)
