"""TensorFlow's operators as the reader finds them: their attributes, their bare names, and what stays refused."""

import subprocess
import sys

import numpy as np
import pytest

import lite2onnx
from lite2onnx import InvalidModelError, Reference, UnsupportedError
from lite2onnx.reader.lowering.attributes import attributes_of
from tests.support.environment import ROOT
from tests.support.flex import flex_options
from tests.support.tflite_writer import Graph, model_object, pack, write

POOL = {"ksize": (1, 2, 2, 1), "strides": (1, 2, 2, 1), "padding": "VALID"}


def one(name, *constants, shape=(1, 4, 4, 2), **options):
    g = Graph()
    return write(g.output(g.op(name, g.input(shape), *constants, **options)))


def test_every_kind_of_attribute_is_decoded():
    attributes = {
        "integer": -(2**40), "real": 0.25, "flag": True, "text": "naïve", "integers": (1, -1, 300),
        "reals": (0.5, -2.0), "texts": ("ROW_SPLITS", ""), "nothing": (),
    }  # fmt: skip
    notes = {"T": np.dtype("float32"), "Tidx": np.dtype("int32"), "N": 2, "_class": "x", "use_cudnn_on_gpu": True}
    assert attributes_of({"raw_options": flex_options("Any", attributes | notes)}) == attributes


@pytest.mark.parametrize(("name", "options"), [("MaxPool", POOL), ("Erfc", {}), ("LeakyRelu", {"alpha": 0.5})])
def test_a_bare_name_is_the_same_operator(name, options):
    bare, flex = (lite2onnx.convert(data).graph for data in (one(name, T=0, **options), one(f"Flex{name}", **options)))
    assert bare == flex


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (one("FlexErf", newer=1), "FlexErf with the option newer=1"),
        (one("FlexAbs", newer=1), "FlexAbs with the option newer=1"),
        (one("FlexMaxPool", newer=1, **POOL), "FlexMaxPool with the option newer=1"),
        (one("FlexMaxPool", data_format="NCHW_VECT_C", **POOL), "FlexMaxPool with the option data_format="),
        (
            one("FlexMaxPool", **POOL | {"ksize": (1, 1, 1, 2)}),
            "FlexMaxPool with ksize across the batch or the channels",
        ),
        (one("FlexGatherNd", [[0]], bad_indices_policy="IGNORE"), "bad_indices_policy='IGNORE'"),
        (one("FlexErf", raw_options=b"damaged"), "FlexErf with the option raw_options"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_attribute_is_never_ignored(data, problem):
    with pytest.raises(UnsupportedError, match=problem):
        lite2onnx.convert(data)
    with pytest.raises(UnsupportedError, match=problem.split()[0]):
        Reference(data)
    assert problem in lite2onnx.summarize(data).unsupported[0]


@pytest.mark.parametrize("options", [{"ksize": (2, 2)}, {"padding": "FULL"}, {"strides": "2"}])
def test_an_impossible_attribute_is_the_models_fault(options):
    with pytest.raises(InvalidModelError, match=r"operator 0 \(FlexMaxPool\) is malformed"):
        lite2onnx.convert(one("FlexMaxPool", **POOL | options))


@pytest.mark.parametrize(
    ("names", "advice"),
    [
        (
            "FlexReluGrad FlexConv2DBackpropFilter FlexResourceApplyAdam FlexSave FlexMaxPoolGradV2",
            "signature that only",
        ),
        ("FlexStringSplitV2 FlexStaticRegexReplace FlexStringToHashBucketFast FlexSentencepieceOp", "feed it the ids"),
        ("TFText>FastWordpieceTokenizeWithOffsets tftext:WhitespaceTokenizer SKIP_GRAM", "feed it the ids"),
        ("FlexCTCBeamSearchDecoder", "export the logits"),
        ("FlexMatrixInverse FlexCholesky MatrixSolve", "compute it outside the model"),
        ("SignalWindow SignalRfft", "compute the features outside the model"),
        ("FlexMutableHashTableV2", "StaticHashTable"),
        ("FlexStatelessRandomGammaV3", "feed them as an input"),
        ("FlexTensorListConcatLists", "batch size of 1.*tf.TensorArray"),
        ("FlexRGBToHSV", "leave that step out of the model, or add it with lite2onnx.register_operator"),
    ],
)
def test_a_refusal_says_what_to_do_instead(names, advice):
    for name in names.split():
        with pytest.raises(UnsupportedError, match=f"{name} \\(.*{advice}"):
            lite2onnx.convert(one(name))


def test_the_work_of_products_is_counted():
    einsum = one("FlexEinsum", np.ones((2, 5, 3), np.float32), equation="...wc,cde->...wde")
    convolution = one("FlexConv2D", np.ones((1, 1, 2, 15), np.float32), strides=(1, 1, 1, 1), padding="SAME")
    assert [sum(op.macs for op in lite2onnx.summarize(data).operators) for data in (einsum, convolution)] == [480, 480]


def test_a_users_functions_shadow_ours_and_get_the_options_as_before():
    script = """
import lite2onnx, numpy as np
from tests.support.tflite_writer import Graph, model_object, pack, write
for name in ("FlexErf", "FlexConv2D", "Erfc", "MaxPool", "FlexHashTableV2", "FlexTensorListLength", "moe", "Mfcc"):
    if name.startswith("Flex"):
        translator, kernel = lambda g, x, *, raw_options: -x, lambda x, *, raw_options: -x
    else:
        translator, kernel = lambda g, x, *, T: -x, lambda x, *, T: -x
    lite2onnx.register_operator(name, translator=translator, kernel=kernel)
    lite2onnx.register_counting_rule(name, lambda *_: 7)
    g = Graph()
    data = write(g.output(g.op(name, g.input((2,)), T=0)))
    print(*lite2onnx.Runner(data, "cpu").run(np.float32([1, 2])).values(), lite2onnx.summarize(data).operators[0].macs)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True)
    assert done.stdout == "[-1. -2.] 7\n" * 8


def test_erfc_keeps_its_tail_where_a_logarithm_follows():
    g = Graph()
    data = write(g.output(g.op("LOG", g.op("FlexErfc", g.input((4,))))))
    x = np.float32([-2, 0.5, 4, 8])
    ours, exact = (next(iter(model.run(x).values())) for model in (lite2onnx.Runner(data, "cpu"), Reference(data)))
    np.testing.assert_allclose(ours, exact, rtol=1e-5)


def test_a_convolution_with_open_channels_is_verified_on_one_group():
    kernel = np.ones((3, 3, 4, 6), np.float32)
    assert lite2onnx.verify(one("FlexConv2D", kernel, shape=(None,) * 4, strides=(1, 1, 1, 1), padding="SAME")).ok


def test_an_operand_without_a_value_is_not_taken_for_an_accelerators_scratch_memory():
    g = Graph()
    model = model_object(g.output(g.op("FlexAbs", g.input((2,)))))
    model.subgraphs[0].inputs = []
    with pytest.raises(InvalidModelError):
        Reference(pack(model))


def test_updates_of_another_type_are_refused():
    with pytest.raises(InvalidModelError, match="its updates are int64"):
        lite2onnx.convert(one("FlexTensorScatterMin", [[0]], np.int64([[1, 2]]), shape=(3, 2)))


@pytest.mark.parametrize("field", [1, 7, 8], ids=["list", "shape", "tensor"])
def test_a_number_in_place_of_a_message_is_not_taken_for_its_length(field):
    clean = flex_options("Any", {"size": 2**21})
    damaged = {"raw_options": clean.replace(b"\x18\x80\x80", bytes([field << 3, 0x80, 0x80]))}
    assert attributes_of(damaged) == damaged
