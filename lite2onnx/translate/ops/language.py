"""LiteRT's custom operators for language models, and its check of quantization."""

import math

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.model import Array
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import arange, fails_unless, moved_axis, pick, product, reduce, take, where
from lite2onnx.translate.driver import Driver
from lite2onnx.translate.ops.activation import gelu
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site
from lite2onnx.translate.variables import Handle

_LARGEST_HADAMARD_FACTOR = 128


@translates("NumericVerify", custom=True)
def numeric_verify(
    g: Builder, x: Value, expected: Value, *, tolerance: float = 0, log_if_failed: bool = False, site: Site
) -> Value:
    """The error of quantization. With `log_if_failed`, one of more than `tolerance` steps ends the run."""
    error = g.cast(x, np.float32) - expected
    if not log_if_failed or tolerance < 0.1:
        return error
    quantization = site.inputs[0] and site.inputs[0].quantization
    allowed = tolerance * (float(quantization.scale.flat[0]) if quantization else 0)
    return fails_unless(g, ~(g.map("Abs", error) > allowed), error)


@translates("aeq.hadamard_rotation", custom=True)
def hadamard_rotation(g: Builder, x: Value, *, hadamard_size: int, random_binary_vector: tuple[int, ...] = ()) -> Value:
    """Each run of `hadamard_size` features times Sylvester's matrix, which is a Kronecker product of smaller ones."""
    del random_binary_vector  # LiteRT reads it, and does not use it
    if hadamard_size < 1 or hadamard_size.bit_count() != 1 or x.fixed(-1) % hadamard_size or not x.fixed(-1):
        raise Malformed(f"its size {hadamard_size} is not a power of two that divides {x.shape[-1]}")
    y = x
    done = 1
    while done < hadamard_size:
        size = min(hadamard_size // done, _LARGEST_HADAMARD_FACTOR)
        numbers = np.arange(size)
        matrix = ((-1.0) ** np.bitwise_count(numbers[:, None] & numbers) / math.sqrt(size)).astype(x.dtype)
        if done == 1:
            y = g.emit("MatMul", g.reshape(y, [-1, size]), matrix)
        else:
            y = g.emit("MatMul", matrix, g.reshape(y, [-1, size, done]))
        done *= size
    return g.reshape(y, x.dims())


@translates("odml.scaled_dot_product_attention", custom=True)
def attention(
    g: Builder,
    queries: Value,
    keys: Value,
    values: Value,
    mask: Value | None = None,
    *,
    scale: float = 0,
    logit_cap: float = 0,
) -> Value:
    """All but the mask are [batch, tokens, heads, depth]. Neighbouring heads of the queries share one of the keys."""
    batch, tokens, _, depth = queries.dims()
    heads, shared_heads = queries.fixed(2), keys.fixed(2)
    if not shared_heads or heads % shared_heads or values.shape[2] != shared_heads or not queries.fixed(3):
        raise Malformed(f"{heads} heads cannot share the keys and values of {shared_heads}")
    queries = queries * (scale if scale > 0 else queries.fixed(3) ** -0.5)
    grouped = [batch, shared_heads, heads // shared_heads * tokens]
    scores = g.emit("MatMul", g.reshape(moved_axis(queries, 2, 1), [*grouped, depth]), keys.transposed((0, 2, 3, 1)))
    scores = g.reshape(scores, [batch, heads, tokens, keys.dim(1)])
    if logit_cap:
        scores = g.map("Tanh", scores / logit_cap) * logit_cap
    shares = g.emit("Softmax", scores if mask is None else scores + mask, axis=-1)
    mixed = g.emit("MatMul", g.reshape(shares, [*grouped, keys.dim(1)]), moved_axis(values, 2, 1))
    return moved_axis(g.reshape(mixed, [batch, heads, tokens, values.dim(3)]), 1, 2)


def _with_rows(g: Builder, cache: Value, slots: Value, rows: Value) -> Value:
    """A cache of [1, slots, heads, depth], with these slots replaced."""
    if cache.shape[0] != 1 or rows.shape[0] != 1:
        raise Malformed("its cache is not for a batch of one")
    written = g.emit("ScatterND", g.squeeze(cache, [0]), g.unsqueeze(slots, [1]), g.squeeze(rows, [0]))
    return g.unsqueeze(written, [0])


@translates("odml.update_external_kv_cache", custom=True)
def update_external_cache(
    g: Builder, key_cache: Value, value_cache: Value, positions: Value, keys: Value, values: Value
) -> list[Value]:
    """Entries count up to the first position that is lower than the one before. Of equal ones, the last wins."""
    slots = g.cast(positions, np.int64)
    if slots.shape != (1,):
        numbers = arange(g, slots.dim(0))
        steps_back = g.cast(slots < take(g, slots, g.map("Max", numbers - 1, 0)), np.int64)
        counts = g.emit("CumSum", steps_back, g.scalar(0)).equals(0)
        # Every entry becomes the last one that counts among those at its position, or the first of all.
        sources = reduce(g, "ReduceMax", where(counts & g.unsqueeze(slots, [1]).equals(slots), numbers, 0), [1])
        sources = where(counts, sources, pick(g, sources, 0))
        slots, keys, values = take(g, slots, sources), take(g, keys, sources, 1), take(g, values, sources, 1)
    return [_with_rows(g, key_cache, slots, keys), _with_rows(g, value_cache, slots, values)]


@translates("odml.update_kv_cache", custom=True, kind="calls")
def update_cache(
    driver: Driver, positions: Value, keys: Value, values: Value, key_cache: Handle, value_cache: Handle, start: Handle,
    *, slots: int,
) -> list[Value]:  # fmt: skip
    """The entries go to the slots from the first position on. Where they would not fit, the cache slides along."""
    g, variables = driver.g, driver.variables
    shape = (1, slots, keys.fixed(2), keys.fixed(3))
    g.limits.check_tensor(shape, 4, "a cache")
    for handle, first in ((key_cache, shape), (value_cache, shape), (start, ())):
        if handle not in variables.inputs:
            variables.declare(handle, np.zeros(first, keys.dtype if first else np.int64))
    count = keys.dim(1)
    offset = g.cast(pick(g, positions, 0), np.int64) - variables[start]
    shift = g.map("Clip", offset + count - slots, 0, slots)
    sources = where(arange(g, slots) + shift < slots, arange(g, slots) + shift, arange(g, slots))
    targets = fails_unless(g, offset >= 0, arange(g, count) + (offset - shift))
    variables[start] += shift
    for handle, rows in ((key_cache, keys), (value_cache, values)):
        variables[handle] = _with_rows(g, take(g, variables[handle], sources, 1), targets, rows)
    return [variables[key_cache], variables[value_cache]]


@translates("moe", custom=True, kind="bits")
def mixture_of_experts(
    g: Builder, x: Value, shares: Value, chosen: Value, *constants: Value,
    num_experts: int, num_active_experts: int, model_dim: int, hidden_dim: int, weight_type: str,
    activation: str = "gelu",
) -> Value:  # fmt: skip
    """The sum, over each token's chosen experts, of share * scale * down(gelu(gate(x)) * up(x))."""
    if weight_type not in ("fp32", "int8", "int4") or activation not in ("gelu", "gelu_tanh"):
        raise UnsupportedError(f"weights of {weight_type!r:.20} with the activation {activation!r:.20}")
    step = 1 if weight_type == "fp32" else 2  # integer weights are each followed by their scales
    if (
        min(num_active_experts, model_dim, hidden_dim) < 1
        or num_active_experts > num_experts
        or len(constants) != 3 * step + 1
    ):
        raise Malformed("its sizes or its number of operands are impossible")
    shapes = [(hidden_dim, num_experts, model_dim)] * 2 + [(model_dim, num_experts, hidden_dim)]
    gate, up, down = (
        g.const(_expert_weights(weight_type, shape, *(each.array for each in constants[k * step : (k + 1) * step])))
        for k, shape in enumerate(shapes)
    )
    tokens = g.reshape(x, [product(x.dims()) // model_dim, model_dim])
    routes = [tokens.dim(0), num_active_experts]
    chosen = g.cast(g.reshape(chosen, routes), np.int64)
    shares = g.reshape(shares, routes) * take(g, g.reshape(constants[-1], [num_experts]), chosen)

    def expert(inputs: Value, gate: Value, up: Value, down: Value) -> Value:
        gated = gelu(g, g.emit("MatMul", inputs, gate), approximate=activation == "gelu_tanh")
        return g.emit("MatMul", gated * g.emit("MatMul", inputs, up), down)

    if (tokens.shape[0] or num_experts) * num_active_experts < num_experts:  # few tokens: fetch only their experts
        results = g.squeeze(expert(g.unsqueeze(tokens, [1, 2]), *(take(g, w, chosen) for w in (gate, up, down))), [2])
        return g.reshape(reduce(g, "ReduceSum", results * g.unsqueeze(shares, [2]), [1]), x.dims())
    is_chosen = g.unsqueeze(arange(g, num_experts), [1, 2]).equals(chosen % num_experts)
    by_expert = reduce(g, "ReduceSum", where(is_chosen, shares, 0), [2], keep_dims=True)
    return g.reshape(reduce(g, "ReduceSum", expert(tokens, gate, up, down) * by_expert, [0]), x.dims())


def _expert_weights(weight_type: str, shape: tuple[int, int, int], stored: Array, scales: Array | None = None) -> Array:
    """[experts, inputs, outputs], from the file's `shape` of [outputs, experts, inputs]."""
    rows, inputs = shape[0] * shape[1], shape[2]
    if weight_type == "int4" and stored.dtype == np.int8 and stored.size * 2 == rows * inputs:  # two to a byte
        stored = np.stack([stored.ravel() << 4 >> 4, stored.ravel() >> 4], axis=1)
    if stored.size != rows * inputs or stored.dtype != (np.float32 if scales is None else np.int8):
        raise Malformed(f"its weights of {stored.dtype}{list(stored.shape)} are not {weight_type}{list(shape)}")
    real = stored.reshape(rows, inputs).astype(np.float32)
    if scales is not None:
        groups, spare = divmod(scales.size, rows)
        if spare or not groups or (groups > 1 and weight_type == "int8"):
            raise Malformed(f"{scales.size} scales do not fit {rows} rows of weights")
        real *= scales.reshape(rows, groups)[:, np.minimum(np.arange(inputs) // max(inputs // groups, 1), groups - 1)]
    return np.ascontiguousarray(real.reshape(shape).transpose(1, 2, 0))
