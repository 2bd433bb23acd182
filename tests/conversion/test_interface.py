"""The options that shape a model's inputs and outputs, in `convert`, `Runner` and `Reference` alike."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_equal

from lite2onnx import InputError, Reference, Runner, convert, verify
from lite2onnx.verification.graphs import shape_of
from tests.support.graphs import node_counts, run_onnx
from tests.support.litert import run_litert
from tests.support.networks import accumulator, conv, detector, noise
from tests.support.tflite_writer import Graph, write


def all_ways(data, *arrays, **options):
    model = convert(data, **options)
    onnx.checker.check_model(model, full_check=True)
    assert verify(data, model).ok
    loaded = Runner(data, device="cpu", **options), Reference(data, **options)
    return [run_onnx(model, *arrays), *(list(each.run(*arrays).values()) for each in loaded)]


def assert_all_give(results, expected):
    for outputs in results:
        for actual, wanted in zip(outputs, expected, strict=True):
            assert_allclose(actual, wanted, atol=1e-5, strict=True)


def strided(shape):
    g = Graph()
    return write(g.output(conv(g, conv(g, g.input(shape, name="image"), 3, 4, stride=2), 4, 5, size=5, stride=3)))


@pytest.mark.parametrize("size", [(1, 1), (6, 7), (7, 12), (20, 11)])
def test_open_dimensions_stay_open(size):
    data, x = strided((None, None, None, 3)), noise(2, *size, 3)
    assert shape_of(convert(data).graph.input[0]) == (None, None, None, 3)
    assert_all_give(all_ways(data, x), run_litert(data, x))


@pytest.mark.parametrize("declared", [(None, None, None, 3), (1, 8, 8, 3)], ids=["fixes", "overrides"])
def test_shapes_gives_a_static_graph(declared):
    data, x, shapes = strided(declared), noise(2, 9, 14, 3), {"image": (2, 9, 14, 3)}
    assert_all_give(all_ways(data, x, shapes=shapes), run_litert(data, x))
    assert node_counts(convert(data, shapes=shapes)) == {"Conv": 2, "Transpose": 2}


def test_shapes_can_open_a_fixed_dimension():
    x = noise(1, 21, 8, 3)
    assert_all_give(
        all_ways(strided((1, 8, 8, 3)), x, shapes={"image": [1, -1, None, 3]}), run_litert(strided(x.shape), x)
    )


@pytest.mark.parametrize("batch", [3, None])
def test_shape_arithmetic_folds_while_at_most_one_size_is_open(batch):
    g = Graph()
    x = g.input((batch, 4, 6))
    sizes = g.multi("UNPACK", g.op("SHAPE", x, dtype="int32", out_type="INT32"), results=3, num=3)
    target = g.op("PACK", sizes[0], g.op("MUL", sizes[1], sizes[2]), values_count=2)
    data = write(g.output(g.op("RESHAPE", x, target)))
    assert node_counts(convert(data)) == {"Reshape": 1}
    assert_all_give(all_ways(data, noise(3, 4, 6)), [noise(3, 4, 6).reshape(3, 24)])


def test_nchw_leaves_no_transpose_at_the_edges():
    data, x = strided((1, 9, 14, 3)), noise(1, 9, 14, 3)
    assert node_counts(convert(data, layout="nchw")) == {"Conv": 2}
    expected = [y.transpose(0, 3, 1, 2) for y in run_litert(data, x)]
    assert_all_give(all_ways(data, x.transpose(0, 3, 1, 2), layout="nchw"), expected)


def two_signatures():
    first, second = Graph(), Graph()
    x, a, b = first.input((2,)), second.input((2,)), second.input((2,))
    first.output(negated := first.op("NEG", x))
    second.output(difference := second.op("SUB", a, b))
    signatures = {
        "subtract": (second, {"b": b, "a": a}, {"a": difference}),
        "negate": (first, {"x": x}, {"y": negated}),
    }
    return write(first, second, signatures=signatures)


def test_signature_picks_a_graph_and_its_names():
    a, b = np.array([5, 7], np.float32), np.array([1, 2], np.float32)
    assert_all_give(all_ways(two_signatures(), a), [-a])
    assert_all_give(all_ways(two_signatures(), a, b, signature="subtract"), [a - b])
    assert_equal(Runner(two_signatures(), device="cpu", signature="subtract").run(b=b, a=a), {"a": a - b})


def test_outputs_drops_what_feeds_only_the_others():
    x = noise(1, 12, 10, 3)
    boxes, scores = run_litert(detector(), x)
    assert_all_give(all_ways(detector(), x, outputs=["scores", "boxes"]), [scores, boxes])
    assert_all_give(all_ways(detector(), x, outputs=["scores"]), [scores])
    assert node_counts(convert(detector(), outputs=["scores"]))["Conv"] == node_counts(convert(detector()))["Conv"] - 1


def test_outputs_can_leave_out_an_unsupported_head():
    g = Graph()
    x = g.op("NEG", g.input((3,)))
    assert_all_give(all_ways(write(g.output(x, g.op("Mystery", x))), noise(3), outputs=[x.name]), [-noise(3)])


def test_awkward_names_and_outputs():
    g = Graph()
    a, b, c = (g.input((2,), name=name) for name in ("x:0", "", "x:0"))
    total = g.multi("ADD_N", a, b, c, results=[g.tensor(name="")])[0]
    data, one = write(g.output(a, total, total, g.constant([4.0], name="x:0"))), np.ones(2, np.float32)
    assert_all_give(all_ways(data, one, 2 * one, 3 * one), [one, 6 * one, 6 * one, np.array([4], np.float32)])
    reference = Reference(data)
    assert [info.name for info in reference.inputs] == ["x:0", "input_1", "x:0_1"]
    assert [info.name for info in reference.outputs] == ["x:0", "output_1", "output_2", "x:0_1"]


def test_state_is_an_extra_input_with_a_default_and_an_extra_output():
    graph = convert(accumulator()).graph
    assert [value.name for value in graph.input][:1] == ["x"]
    assert graph.input[1].name in {tensor.name for tensor in graph.initializer}
    assert [shape_of(value) for value in graph.output] == [(1, 3), (1, 3)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"signature": "other"}, "no signature 'other'; it has 'serving_default'"),
        ({"shapes": {"x": (1, 2, 3, 3)}}, "no input 'x'; it has 'image'"),
        ({"shapes": {"image": (8, 8, 3)}}, "another rank"),
        ({"shapes": {"image": (1, 0, 8, 3)}}, "positive whole number"),
        ({"shapes": {"image": (1, 8, 8, 5)}}, "shapes"),
        ({"shapes": [(1, 8, 8, 3)]}, "maps input names"),
        ({"outputs": ["box"]}, "no output 'box'; it has 'boxes', 'scores'"),
        ({"outputs": "boxes"}, "a list"),
        ({"layout": "NCHW"}, "'nhwc' or 'nchw'"),
        ({"batch": 0}, "positive whole number"),
        ({"target": "abacus"}, "'plain', 'cpu', 'gpu' or 'portable'"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        convert(detector(), **options)
