"""LiteRT's custom operators for language models, and NumericVerify."""

import functools

import numpy as np

from tests.operators.dtypes import F32, I8, I32, I64, QI8, QI16
from tests.operators.grid import Open, const, feed, given, grid, to
from tests.operators.harness import Case, Example
from tests.support.tflite_writer import Graph

T = Open(3, 1)
ATTENTION = "odml.scaled_dot_product_attention"
EXPERTS = {"num_experts": 4, "num_active_experts": 2, "model_dim": 8, "hidden_dim": 6, "judge": "xnnpack"}


def attention(tokens, shared_heads, masked=True):
    cache = feed(1, 5, shared_heads, 8)
    return feed(1, tokens, 4, 8), cache, cache, *[feed(1, 1, tokens, 5)] * masked


def experts(tokens, dtype=F32, groups=1, per_byte=1):
    weights = []
    for outputs, inputs in ((6, 8), (6, 8), (8, 6)):
        weights.append(const(outputs, 4, 1, inputs // per_byte, of=dtype, within=(-7, 7) if dtype == "int4" else None))
        weights += [const(outputs, 4, 1, groups, within=(0.02, 0.1))] * (dtype != F32)
    routes = feed(1, tokens, 2), feed(1, tokens, 2, of=I32, within=(-4, 3))
    return feed(1, tokens, 8), *routes, *weights, const(1, 1, 1, 4)


def external_cache(positions):
    cache, entries = feed(1, 6, 2, 3), feed(1, len(positions), 2, 3)
    return cache, cache, given(positions, I32), entries, entries, to(F32, F32)


def sliding_cache(count, firsts, rng):
    g = Graph()
    operands = g.input((count,), I64), g.input((1, count, 2, 3)), g.input((1, count, 2, 3))
    results = [g.tensor((1, 5, 2, 3)) for _ in range(2)]
    caches = g.multi("odml.update_kv_cache", *operands, results=results, kv_cache_max=5, num_layers=2, layer_index=1)
    g.output(*(g.op("NEG", cache) for cache in caches))
    calls = [
        [np.arange(first, first + count, dtype=I64), *rng.normal(size=(2, 1, count, 2, 3)).astype(F32)]
        for first in firsts
    ]
    return Example((g,), [calls])


CASES = [
    *grid(
        "NumericVerify",
        [(feed(2, 3, of=dtype), feed(2, 3), to(F32)) for dtype in (QI8, QI16)],
        tolerance_=5.0,
        log_if_failed=False,
        judge="optimized",
    ),
    *grid(
        "NumericVerify",
        [(feed(4, of=QI8, among=(-9, -8)), feed(4, within=(0, 0.03)), to(F32))],
        tolerance_=2.0,
        log_if_failed=True,
        judge="optimized",
    ),
    *[
        case
        for size, shape in ((1, (2, 3)), (4, (2, T, 12)), (16, (T, 16)), (512, (1, 1024)))
        for case in grid(
            "aeq.hadamard_rotation",
            [(feed(*shape),)],
            hadamard_size=size,
            random_binary_vector=(1, -1),
            judge="optimized",
        )
        if "open" not in case.id  # LiteRT does not resize its result
    ],
    *grid("moe", [experts(T), experts(1)], weight_type="fp32", activation=["gelu", "gelu_tanh"], **EXPERTS),
    *grid("moe", [experts(3, I8)], weight_type="int8", **EXPERTS),
    *grid("moe", [experts(3, "int4", groups=2), experts(1, I8, per_byte=2)], weight_type="int4", **EXPERTS),
    # Without XNNPACK, LiteRT mixes up the queries of several tokens, unless all heads share one of the keys.
    *grid(ATTENTION, [attention(1, 4), attention(1, 2), attention(3, 1)], scale=[0.0, 0.25], judge="optimized"),
    *grid(ATTENTION, [attention(3, 4), attention(3, 2), attention(3, 2, masked=False)], scale=0.25, judge="xnnpack"),
    *grid(ATTENTION, [attention(3, 4)], logit_cap=1.5, judge="xnnpack"),
    *grid(
        "odml.update_external_kv_cache", list(map(external_cache, ([4], [1, 2, 5], [2, 2, 3, 0, 4]))), judge="optimized"
    ),
    *(
        Case(
            f"odml.update_kv_cache-{firsts}",
            ("odml.update_kv_cache",),
            functools.partial(sliding_cache, count, firsts),
            "optimized",
        )
        for count, firsts in ((1, (0, 1, 4, 5, 6, 3, 9)), (3, (0, 3, 4, 7)))
    ),
]
