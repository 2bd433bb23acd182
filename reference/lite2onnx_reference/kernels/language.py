"""LiteRT's custom operators for language models, and its check of quantization."""

import math

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.activations import gelu, softmax
from lite2onnx_reference.kernels.operands import check_indices, check_same_type
from lite2onnx_reference.registry import kernel


@kernel("NumericVerify", custom=True)
def numeric_verify(
    x: Array, expected: Array, *, call: Call, tolerance: float = 0, log_if_failed: bool = False
) -> Array:
    require(x.shape == expected.shape, "its operands differ in shape")
    error = x - expected
    if log_if_failed and tolerance >= 0.1:
        quantization = call.operand(0).quantization
        step = quantization.scale.flat[0] if quantization else 0
        require(not (np.abs(error) > tolerance * step).any(), f"a value is more than {tolerance} steps off")
    return error


# LiteRT reads the vector, and does not use it.
@kernel("aeq.hadamard_rotation", custom=True, ignores=("random_binary_vector",))
def hadamard_rotation(x: Array, *, hadamard_size: int) -> Array:
    """The fast Walsh-Hadamard transform of each run of `hadamard_size` features."""
    is_power = hadamard_size > 0 and hadamard_size.bit_count() == 1
    require(
        is_power and not x.shape[-1] % hadamard_size, f"{hadamard_size} is no power of two that divides its features"
    )
    y = x
    for bit in range(hadamard_size.bit_length() - 1):
        first, second = np.moveaxis(y.reshape(-1, 2, 1 << bit), 1, 0)
        y = np.stack([first + second, first - second], axis=1)
    return y.reshape(x.shape) / math.sqrt(hadamard_size)


@kernel("odml.scaled_dot_product_attention", custom=True)
def attention(
    queries: Array,
    keys: Array,
    values: Array,
    mask: Array | None = None,
    *,
    call: Call,
    scale: float = 0,
    logit_cap: float = 0,
) -> Array:
    """All but the mask are [batch, tokens, heads, depth]."""
    check_same_type(queries, keys, values)
    batch, tokens, heads, depth = queries.shape
    require(keys.shape[2] and depth and not heads % keys.shape[2], f"{heads} heads cannot share {keys.shape[2]}")
    call.check_size((batch, heads, keys.shape[1], max(tokens, depth, values.shape[3])), queries.dtype)
    keys, values = (x.repeat(heads // keys.shape[2], axis=2) for x in (keys, values))
    scores = np.einsum("bthd,bshd->bhts", queries, keys, optimize=True) * (scale if scale > 0 else depth**-0.5)
    if logit_cap:
        scores = logit_cap * np.tanh(scores / logit_cap)
    if mask is not None:
        scores += mask
    shares = softmax(scores, beta=1)
    return np.asarray(np.einsum("bhts,bshd->bthd", shares, values, optimize=True))


@kernel("odml.update_external_kv_cache", custom=True)
def update_external_cache(
    key_cache: Array, value_cache: Array, positions: Array, keys: Array, values: Array
) -> list[Array]:
    """A position that is lower than the one before ends the entries."""
    check_same_type(key_cache, value_cache, keys, values)
    require(
        len(key_cache) == 1 and key_cache.shape == value_cache.shape, "its caches must be alike, for a batch of one"
    )
    require(
        keys.shape == values.shape == (1, len(positions), *key_cache.shape[2:]), "its entries do not fit its caches"
    )
    caches = [key_cache.copy(), value_cache.copy()]
    for entry, position in enumerate(positions):
        if entry and position < positions[entry - 1]:
            break
        check_indices(position, key_cache.shape[1])
        caches[0][0, position], caches[1][0, position] = keys[0, entry], values[0, entry]
    return caches


@kernel("odml.update_kv_cache", custom=True)
def update_cache(
    positions: Array,
    keys: Array,
    values: Array,
    key_cache: Array,
    value_cache: Array,
    start: Array,
    *,
    call: Call,
    slots: int,
) -> list[Array]:
    """The last three operands are handles. `start` is the position that the first slot holds."""
    count = len(positions)
    require(
        count and keys.shape == values.shape and keys.shape[:2] == (1, count), "its entries do not fit its positions"
    )
    stored = call.run.state.resources
    first = int(positions[0]) - int(stored.get(start.item(), 0))
    require(first >= 0, f"position {positions[0]} has already left the cache")
    shift = max(first + count - slots, 0)
    require(shift <= slots and count <= slots, f"position {positions[0]} is too far ahead of the cache")
    stored[start.item()] = np.array(positions[0] - first + shift, np.int64)
    for handle, rows in ((key_cache.item(), keys), (value_cache.item(), values)):
        cache = call.full((1, slots, *rows.shape[2:]), stored.get(handle, 0), rows.dtype)
        cache[:, : slots - shift] = cache[:, shift:]
        cache[:, first - shift : first - shift + count] = rows
        stored[handle] = cache
    return [stored[key_cache.item()], stored[value_cache.item()]]


@kernel("moe", custom=True, values="bits")
def mixture_of_experts(
    x: Array, shares: Array, chosen: Array, *constants: Array,
    num_experts: int, num_active_experts: int, model_dim: int, hidden_dim: int, weight_type: str,
    activation: str = "gelu",
) -> Array:  # fmt: skip
    """Weights are [outputs, experts, inputs], and integer ones are each followed by their scales."""
    require(weight_type in ("fp32", "int8", "int4") and activation in ("gelu", "gelu_tanh"), "its options are unknown")
    require(0 < num_active_experts <= num_experts and min(model_dim, hidden_dim) > 0, "its sizes are impossible")
    require(len(constants) == (4 if weight_type == "fp32" else 7), f"it has other operands than {weight_type} needs")
    *weights, expert_scales = constants
    shapes = [(hidden_dim, num_experts, model_dim)] * 2 + [(model_dim, num_experts, hidden_dim)]
    if weight_type != "fp32":
        weights = list(map(_dequantized, weights[::2], weights[1::2], shapes))
    gate, up, down = (matrices.reshape(shape) for matrices, shape in zip(weights, shapes, strict=True))
    tokens = x.reshape(-1, model_dim)
    shares, chosen = (each.reshape(len(tokens), num_active_experts) for each in (shares, chosen))
    chosen = np.where(chosen < 0, chosen + num_experts, chosen)
    check_indices(chosen, num_experts)
    y = np.zeros_like(tokens)
    for expert, scale in enumerate(expert_scales.reshape(num_experts)):
        rows, routes = np.nonzero(chosen == expert)
        gated = gelu(tokens[rows] @ gate[:, expert].T, approximate=activation == "gelu_tanh")
        results = (gated * (tokens[rows] @ up[:, expert].T)) @ down[:, expert].T
        np.add.at(y, rows, results * (shares[rows, routes, None] * scale))
    return y.reshape(x.shape)


def _dequantized(stored: Array, scales: Array, shape: tuple[int, int, int]) -> Array:
    require(stored.dtype == np.int8 and scales.size, "its weights must be signed integers with scales")
    if stored.size != math.prod(shape):  # two of 4 bits to a byte, the lower first
        nibbles = stored.reshape(-1, 1) >> np.array([0, 4], np.int8) & 15
        stored = (nibbles ^ 8) - 8
    rows = stored.reshape(shape[0] * shape[1], shape[2])
    scales = scales.reshape(len(rows), -1)
    group = np.arange(shape[2]) // max(shape[2] // scales.shape[1], 1)
    return np.asarray(rows * scales.take(group, axis=1, mode="clip"))
