"""A made-up language model of one layer, in the form that litert-torch gives: prefill and decode, with a KV cache."""

import numpy as np
from flatbuffers import flexbuffers

from tests.support.networks import noise
from tests.support.tflite_writer import Graph, Quantized, write

WORDS = 50
LENGTH = 32
HEADS = 4
GROUPS = 2
SIZE = 16
WIDTH = HEADS * SIZE
SCALE = 0.2


def language_model(dtype="int8"):
    graphs = [Graph("prefill"), Graph("decode")]
    signatures = {
        "prefill_8": _signature(graphs[0], graphs, 8, dtype),
        "decode": _signature(graphs[1], graphs, 1, dtype),
    }
    return write(*graphs, signatures=signatures)


def attention(g, graphs, query, key, value, mask, cap=None):
    """The composite. `query` and `key` must have their shapes, and its decomposition is added to `graphs`."""
    batch, tokens, heads, size = query.shape
    _, length, groups, _ = key.shape
    body = Graph("attention")
    q, k, v, m = map(body.input, (query.shape, key.shape, key.shape, (1, 1, tokens, length)))

    def for_each_head(cache):
        cache = body.op("RESHAPE", body.op("TRANSPOSE", cache, [0, 2, 1, 3]), [batch, groups, 1, length, size])
        cache = body.op("BROADCAST_TO", cache, [batch, groups, heads // groups, length, size])
        return body.op("RESHAPE", cache, [batch, heads, length, size])

    q = body.op("TRANSPOSE", body.op("MUL", q, SCALE), [0, 2, 1, 3])
    scores = body.op("BATCH_MATMUL", q, for_each_head(k), adj_y=True)
    attributes = {"scale": SCALE}
    if cap:
        scores = body.op("MUL", body.op("TANH", body.op("MUL", scores, 1 / cap)), cap)
        attributes["logit_cap"] = cap
    shares = body.op("SOFTMAX", body.op("ADD", scores, m), beta=1.0)
    body.output(body.op("TRANSPOSE", body.op("BATCH_MATMUL", shares, for_each_head(v)), [0, 2, 1, 3]))
    return _composite(g, graphs, "odml.scaled_dot_product_attention", body, (query, key, value, mask), attributes)


def _composite(g, graphs, name, body, operands, attributes):
    graphs.append(body)
    options = {"name": name, "composite_attributes": list(flexbuffers.Dumps(attributes))}
    return g.op("STABLEHLO_COMPOSITE", *operands, decomposition_subgraph_index=len(graphs) - 1, **options)


def _rms_norm(g, graphs, x, tokens):
    body = Graph("rms_norm")
    inner = body.input((1, tokens, WIDTH))
    mean_square = body.op("MEAN", body.op("MUL", inner, inner), [2], keep_dims=True)
    normal = body.op("MUL", inner, body.op("RSQRT", body.op("ADD", mean_square, 1e-5)))
    body.output(body.op("MUL", normal, body.input((WIDTH,))))
    return _composite(g, graphs, "odml.rms_norm", body, (x, 1 + noise(WIDTH) / 4), {"epsilon": 1e-5})


def _weights(g, rows, dtype, seed):
    rng = np.random.default_rng(seed)
    if dtype == "int4":
        steps = Quantized("int4", np.full((rows, WIDTH // 32), 1 / 32), block_size=32)
        return g.constant(rng.integers(-8, 8, (rows, WIDTH)), steps)
    return g.constant(rng.integers(-127, 128, (rows, WIDTH)), Quantized("int8", rng.uniform(1, 2, rows) / 800))


def _signature(g, graphs, tokens, dtype):
    inputs = {"tokens": g.input((1, tokens), "int32"), "input_pos": g.input((tokens,), "int32")}
    table = _weights(g, WORDS, dtype, 0)
    x = g.op("EMBEDDING_LOOKUP", g.op("RESHAPE", inputs["tokens"], [tokens]), table, dtype="float32")
    x = g.op("RESHAPE", x, [1, tokens, WIDTH])
    normal = _rms_norm(g, graphs, x, tokens)

    def heads(count, seed):
        shape = [1, tokens, count, SIZE]
        rows = g.op("FULLY_CONNECTED", normal, _weights(g, count * SIZE, dtype, seed), None)
        return g.op("RESHAPE", rows, shape, shape=shape)

    first = g.op("SLICE", inputs["input_pos"], [0], [1])
    start = g.op("CONCATENATION", [0], first, [0, 0], axis=0)
    outputs = {}
    for seed, name in enumerate(("kv_cache_k_0", "kv_cache_v_0"), 1):
        inputs[name] = cache = g.input((1, LENGTH, GROUPS, SIZE))
        outputs[name] = g.op("DYNAMIC_UPDATE_SLICE", cache, heads(GROUPS, seed), start, shape=cache.shape)
    if tokens == 1:
        causal = np.triu(np.full((LENGTH, LENGTH), -np.inf, np.float32), 1)
        mask = g.op("RESHAPE", g.op("GATHER", causal, inputs["input_pos"], dtype="float32"), [1, 1, tokens, LENGTH])
        mixed = attention(g, graphs, heads(HEADS, 3), *outputs.values(), mask)
        x = g.op("ADD", g.op("MUL", x, 0.1), g.op("RESHAPE", mixed, [1, tokens, WIDTH]))
        outputs["logits"] = g.op("FULLY_CONNECTED", _rms_norm(g, graphs, x, tokens), table, None, keep_num_dims=True)
    g.output(*outputs.values())
    return g, inputs, outputs
