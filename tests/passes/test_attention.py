"""Attention and its cache, and a whole language model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lite2onnx import Reference, Runner, convert
from tests.passes.language_model import GROUPS, LENGTH, SIZE, attention, language_model
from tests.support.graphs import node_counts, optimized, run_onnx
from tests.support.litert import run_litert
from tests.support.networks import noise
from tests.support.tflite_writer import Graph, write


@pytest.mark.parametrize(
    ("batch", "tokens", "groups", "cap"),
    [(1, 1, 2, None), (1, 3, 2, None), (2, 3, 3, None), (1, 3, 6, None), (1, 3, 2, 0.5)],
)
def test_attention_repeats_no_cache_unless_it_has_a_cap(batch, tokens, groups, cap):
    shapes = [(batch, tokens, 6, 4), (batch, 7, groups, 4), (batch, 7, groups, 4), (1, 1, tokens, 7)]
    graphs = [g := Graph()]
    g.output(attention(g, graphs, *map(g.input, shapes), cap=cap))
    data = write(*graphs)
    model = convert(data, target="cpu")
    assert ("Expand" in node_counts(model)) == bool(cap)
    inputs = [noise(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    assert_allclose(run_onnx(model, *inputs), list(Reference(data).run(*inputs).values()), atol=1e-5)


@pytest.mark.parametrize("first", [-2, 0, 3, 9])
@pytest.mark.parametrize(("whole", "part"), [((1, 7, 2, 3), (1, 2, 2, 3)), ((7, 3), (1, 3)), ((1, 1, 7), (1, 1, 3))])
def test_a_cache_is_updated_by_one_node(whole, part, first):
    g = Graph()
    data = write(g.output(g.op("DYNAMIC_UPDATE_SLICE", g.input(whole), g.input(part), g.input([len(whole)], "int32"))))
    model = convert(data, target="cpu")
    assert node_counts(model)["ScatterND"] == 1
    inputs = noise(*whole), noise(*part), np.full(len(whole), first, np.int32)
    assert_array_equal(run_onnx(model, *inputs), run_litert(data, *inputs))


@pytest.mark.parametrize(("dtype", "kernel"), [("int8", "DynamicQuantizeMatMul"), ("int4", "MatMulNBits")])
def test_a_language_model_prefills_and_decodes_on_integer_kernels(dtype, kernel):
    data = language_model(dtype)
    counts = node_counts(optimized(convert(data, signature="decode", target="cpu", precision="int8")))
    assert (counts[kernel], counts["SimplifiedLayerNormalization"], counts["Transpose"]) == (4, 2, 0)

    def logits(prefill, decode):
        cache = dict.fromkeys(("kv_cache_k_0", "kv_cache_v_0"), np.zeros((1, LENGTH, GROUPS, SIZE), np.float32))
        positions = np.arange(8, dtype=np.int32)
        results = prefill.run(tokens=positions[None] * 3, input_pos=positions, **cache)
        for position in range(8, 12):
            cache = {name: results[name] for name in cache}
            results = decode.run(tokens=np.int32([[position]]), input_pos=np.int32([position]), **cache)
        return results["logits"]

    expected = logits(Reference(data, signature="prefill_8"), Reference(data, signature="decode"))
    with Runner(data, signature="decode", device="cpu", precision="int8") as decode:
        prefill = decode.signature("prefill_8")
        assert all(runner.attempts[-1].detail.startswith("tuned graph") for runner in (prefill, decode))
        assert_allclose(logits(prefill, decode), expected, atol=0.03 * np.abs(expected).max())
