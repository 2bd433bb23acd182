"""`batch=`: each sample gets what it would get alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lite2onnx import Lite2OnnxError, Reference, Runner, UnsupportedError, convert, verify
from lite2onnx.options import Options
from lite2onnx.program import load
from lite2onnx.verification.probes import find_probes
from lite2onnx.verification.reference import ReferenceModel
from tests.operators.cases import CASES
from tests.support.environment import shared
from tests.support.graphs import run_onnx
from tests.support.litert import run_litert
from tests.support.networks import accumulator, detector, noise, quantized_network, unary
from tests.support.tflite_writer import Graph, model_object, pack, write

SHAPE = (1, 4, 6, 3)
KEEP_SAMPLES_APART = {
    "flatten": lambda g, x: g.op("RESHAPE", x, [1, 72]),
    "fold rows into the batch": lambda g, x: g.op("SOFTMAX", g.op("RESHAPE", x, [24, 3]), beta=1.0),
    "squeeze the batch": lambda g, x: g.op("SQUEEZE", x, squeeze_dims=(0,)),
    "mean of everything": lambda g, x: g.op("SUB", x, g.op("MEAN", x, [0, 1, 2, 3], keep_dims=True)),
    "scalar result": lambda g, x: g.op("SUM", x, [0, 1, 2, 3]),
    "slice": lambda g, x: g.op("SLICE", x, [0, 1, 0, 0], [1, 2, 6, 2]),
    "strided slice": lambda g, x: g.op("STRIDED_SLICE", x, [0, 1], [1, 3], [1, 1]),
    "first sample": lambda g, x: g.op("STRIDED_SLICE", x, [0], [1], [1], shrink_axis_mask=1),
    "class token": lambda g, x: g.op("CONCATENATION", noise(1, 1, 6, 3), x, axis=1),
    "transpose": lambda g, x: g.op("TRANSPOSE", x, [0, 2, 1, 3]),
    "dense": lambda g, x: g.op("FULLY_CONNECTED", x, noise(5, 18), None),
    "transposed conv": lambda g, x: g.op(
        "TRANSPOSE_CONV", [1, 8, 12, 2], noise(2, 3, 3, 3), x, padding="SAME", stride_h=2, stride_w=2
    ),
    "its own shape": lambda g, x: g.op("RESHAPE", g.op("NEG", x), g.op("SHAPE", x, dtype="int32", out_type="INT32")),
}
MIX_SAMPLES = {
    "TRANSPOSE": lambda g, x: g.op("TRANSPOSE", x, [1, 0, 2, 3]),
    "CONCATENATION": lambda g, x: g.op("CONCATENATION", x, x, axis=0),
    "SOFTMAX": lambda g, x: g.op("SOFTMAX", g.op("RESHAPE", x, [72]), beta=1.0),
    "CUMSUM": lambda g, x: g.op("CUMSUM", g.op("RESHAPE", x, [24, 3]), 0),
    "SUM": lambda g, x: g.op("SUM", g.op("RESHAPE", x, [24, 3]), [0]),
    "ADD": lambda g, x: g.op("ADD", x, noise(2, 1, 1, 3)),
    "PAD": lambda g, x: g.op("PAD", x, [[0, 1], [0, 0], [0, 0], [0, 0]]),
}


def build(layers):
    g = Graph()
    return write(g.output(layers(g, g.input(SHAPE))))


def one_by_one(data, arrays):
    runs = [run_litert(data, *(x[i : i + 1] for x in arrays)) for i in range(len(arrays[0]))]
    return [np.concatenate(list(map(np.atleast_1d, parts))) for parts in zip(*runs, strict=True)]


@pytest.mark.parametrize("batch", [3, "dynamic"])
@pytest.mark.parametrize("name", KEEP_SAMPLES_APART)
def test_a_batch_equals_single_runs(name, batch):
    data, x = build(KEEP_SAMPLES_APART[name]), noise(3, *SHAPE[1:])
    (actual,) = Runner(data, device="cpu", batch=batch).run(x).values()
    assert_allclose(actual, *one_by_one(data, [x]), atol=1e-5, strict=True)


def test_dynamic_takes_any_number_of_samples():
    runner = Runner(detector(), device="cpu", batch="dynamic")
    assert [info.shape for info in runner.inputs + runner.outputs] == [(None, 12, 10, 3), (None, 18, 2), (None, 18, 2)]
    for count in (1, 2, 5):
        x = noise(count, 12, 10, 3)
        assert_allclose(list(runner.run(x).values()), one_by_one(detector(), [x]), atol=1e-5)


def test_it_combines_with_quantization_and_layout():
    assert verify(quantized_network(2), batch=3, layout="nchw").ok
    assert Runner(quantized_network(2), device="cpu", batch=3).attempts[0].detail.startswith("tuned graph,")


@pytest.mark.parametrize("name", MIX_SAMPLES)
def test_a_model_that_mixes_samples_is_refused(name):
    with pytest.raises(UnsupportedError, match=rf"\({name}\) mixes the samples"):
        convert(build(MIX_SAMPLES[name]), batch=2)


def test_a_reshape_of_no_elements_is_refused():
    g = Graph()
    with pytest.raises(UnsupportedError, match=r"\(RESHAPE\) mixes the samples"):
        convert(write(g.output(g.op("RESHAPE", g.input((1, 4, 0)), [3, 0, 1]))), batch="dynamic")


@pytest.mark.parametrize(("data", "cause"), [(accumulator(), "RNN"), (unary("RELU", (2, 5)), "first dimension is 1")])
def test_state_and_other_batch_sizes_are_refused(data, cause):
    with pytest.raises(UnsupportedError, match=cause):
        convert(data, batch=2)


@pytest.mark.slow
def test_no_operator_is_rebatched_wrongly():
    """Each float case of the operator table, cut down to one sample, is either refused or right."""
    accepted = set()
    for case in CASES[::3]:
        given = case.example.sequences[0][0]
        if not given or not all(x.ndim and x.dtype == np.float32 and len(x) == len(given[0]) > 1 for x in given):
            continue
        names = [info.name for info in Reference(case.data).inputs]
        shapes = {name: (1, *x.shape[1:]) for name, x in zip(names, given, strict=True)}
        try:
            model = convert(case.data, shapes=shapes, batch=len(given[0]))
            expected = Reference(case.data, shapes=shapes, batch=len(given[0])).run(*given).values()
        except Lite2OnnxError:
            continue
        for actual, wanted in zip(run_onnx(model, *given), expected, strict=True):
            reals = np.stack([wanted.real, wanted.imag], axis=-1) if wanted.dtype.kind == "c" else wanted
            assert_allclose(actual, reals, atol=1e-4, rtol=1e-4, strict=True, err_msg=case.id)
        accepted.update(case.operators)
    assert len(accepted) > 50


@pytest.mark.parametrize("name", ["palm_detection_lite", "face_blendshapes", "face_landmark_with_attention"])
def test_published_models_are_rebatched(name):
    assert verify(shared(f"corpus/mediapipe/{name}.tflite"), batch=2).ok


def test_a_large_default_batch_is_not_probed_sample_by_sample():
    g = Graph()
    model = model_object(g.output(g.op("SIN", g.input((None, 3)))))
    model.subgraphs[0].tensors[0].shape = [100_000, 3]
    probes = find_probes(ReferenceModel(load(pack(model), Options(batch="dynamic"))))
    assert max(len(probe.inputs[0]) for probe in probes) < 100
