"""Random operators: their noise is an input of the graph, which a Runner draws."""

import json
import pickle

import numpy as np
import pytest

import lite2onnx
from lite2onnx import InputError, Reference, Runner, UnsupportedError
from tests.recurrent.graphs import while_loop
from tests.support.tflite_writer import Graph, write

COUNT = 20_000


def result(model, *inputs):
    (y,) = model.run(*inputs).values()
    return y


def noisy(name="RANDOM_STANDARD_NORMAL", shape=(None, 4), layers=1):
    """x plus noise of its shape, so many times over."""
    g = Graph()
    y = g.input(shape, name="x")
    for _ in range(layers):
        sizes = g.op("SHAPE", y, dtype="int32", shape=(len(shape),), out_type="INT32")
        y = g.op("ADD", y, g.op(name, sizes, dtype="float32", shape=shape, seed=3), shape=shape)
    return write(g.output(y))


def sampler():
    g = Graph()
    return write(g.output(g.op("MULTINOMIAL", g.input((None, 5)), 2, dtype="int32", shape=(None, 2))))


def drawn(name, *operands, dtype="float32"):
    g = Graph()
    return result(Runner(write(g.output(g.op(name, *operands, dtype=dtype, seed=1, seed2=2))), "cpu", seed=0))


@pytest.mark.parametrize(
    ("name", "mean", "std", "bounds"),
    [
        ("RANDOM_UNIFORM", 0.5, 12**-0.5, (0, 1)),
        ("FlexRandomUniform", 0.5, 12**-0.5, (0, 1)),
        ("RANDOM_STANDARD_NORMAL", 0, 1, (-6, 6)),
        ("FlexRandomStandardNormal", 0, 1, (-6, 6)),
        ("FlexTruncatedNormal", 0, 0.8796, (-2, 2)),
    ],
)
def test_real_numbers_have_their_distribution(name, mean, std, bounds):
    numbers = drawn(name, np.int64([2, COUNT // 2]))
    assert numbers.shape == (2, COUNT // 2)
    assert (numbers.mean(), numbers.std()) == pytest.approx((mean, std), abs=0.03)
    assert bounds[0] <= numbers.min() < numbers.max() < bounds[1]


def test_integers_are_uniform_between_their_bounds():
    values, counts = np.unique(drawn("FlexRandomUniformInt", [COUNT], -2, 3, dtype="int32"), return_counts=True)
    assert values.tolist() == [-2, -1, 0, 1, 2]
    assert counts / COUNT == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("name", ["MULTINOMIAL", "FlexMultinomial"])
def test_classes_come_as_often_as_their_logits_say(name):
    shares = np.float32([[0.5, 0, 0.2, 0.3], [0, 0.9, 0.1, 0]])
    logits = np.log(shares, out=np.full_like(shares, -np.inf), where=shares > 0) + 7
    classes = drawn(name, logits, COUNT, dtype="int64")
    found = np.array([np.bincount(row, minlength=4) for row in classes]) / COUNT
    np.testing.assert_allclose(found, shares, atol=0.02)
    assert not found[shares == 0].any()


def test_each_row_of_an_open_batch_is_sampled():
    logits = np.eye(5, dtype=np.float32)[[4, 0, 2]] * 100
    assert result(Runner(sampler(), "cpu"), logits).tolist() == [[4, 4], [0, 0], [2, 2]]


def test_a_shuffle_keeps_every_row():
    rows = np.arange(60, dtype=np.float32).reshape(30, 2)
    shuffled = drawn("FlexRandomShuffle", rows)
    assert shuffled.tolist() != rows.tolist() == sorted(shuffled.tolist())


def test_a_seed_repeats_the_sequence_on_every_device_and_after_a_reset():
    x = np.zeros((3, 4), np.float32)
    runner = Runner(noisy(), "cpu", seed=5)
    assert [info.name for info in runner.inputs] == ["x"]
    first, second = result(runner, x), result(runner, x)
    assert not np.array_equal(first, second)
    runner.reset()
    for same in (runner, pickle.loads(pickle.dumps(runner)), Reference(noisy(), seed=5)):
        np.testing.assert_array_equal(result(same, x), first)
    assert not np.array_equal(result(Reference(noisy(), seed=6), x), first)
    assert not np.array_equal(result(Reference(noisy()), x), result(Reference(noisy()), x))


def test_noise_follows_open_sizes_through_earlier_noise():
    runner = Runner(noisy(shape=(None, None), layers=2), "cpu", seed=0, samples=[np.ones((2, 3), np.float32)])
    for shape in [(1, 5), (100, 200), (1, 5)]:
        assert result(runner, np.zeros(shape, np.float32)).shape == shape
    assert result(runner, np.zeros((100, 200), np.float32)).std() == pytest.approx(2**0.5, abs=0.03)


def test_noise_follows_sizes_that_are_an_input():
    g = Graph()
    runner = Runner(
        write(g.output(g.op("RANDOM_UNIFORM", g.input((2,), "int32"), dtype="float32", shape=(None, None))))
    )
    assert [result(runner, np.int32(sizes)).shape for sizes in ([2, 3], [4, 1])] == [(2, 3), (4, 1)]


@pytest.mark.parametrize(
    "options", [{"batch": 3}, {"batch": "dynamic"}, {"layout": "nchw", "shapes": {"x": (3, 5, 5, 5)}}]
)
def test_each_sample_gets_noise_of_its_own(options):
    y = result(Runner(noisy(shape=(1, 5, 5, 5)), "cpu", **options), np.zeros((3, 5, 5, 5), np.float32))
    assert len(np.unique(y)) == y.size == 375


def test_a_file_says_what_to_feed():
    model = lite2onnx.convert(noisy("RANDOM_UNIFORM", layers=2))
    assert [value.name for value in model.graph.input] == ["x", "noise", "noise_1"]
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert json.loads(metadata["lite2onnx.noise"]) == {"noise": "uniform", "noise_1": "uniform"}
    assert lite2onnx.verify(noisy("RANDOM_UNIFORM", layers=2), model).ok


def test_noise_inside_a_loop_is_refused():
    def step(body, count, _, x):
        return [body.op("ADD", x, body.op("RANDOM_UNIFORM", [2], dtype="float32"))]

    graphs = [g := Graph()]
    g.output(*while_loop(g, graphs, 3, [g.input((2,))], step))
    with pytest.raises(UnsupportedError, match=r"RANDOM_UNIFORM \(random numbers inside a loop or a branch; draw"):
        lite2onnx.convert(write(*graphs))


@pytest.mark.parametrize("seed", [-1, 1.5, "1", True])
def test_a_seed_is_a_whole_number(seed):
    with pytest.raises(InputError, match="seed must be"):
        Reference(noisy(), seed=seed)


def test_noise_that_is_not_of_its_declared_shape_is_refused():
    g = Graph()
    sizes = g.op("SHAPE", g.input((None, 1)), dtype="int32", shape=(2,), out_type="INT32")
    model = Reference(write(g.output(g.op("RANDOM_UNIFORM", sizes, dtype="float32", shape=(None, 4)))))
    with pytest.raises(lite2onnx.InvalidModelError, match=r"draws \[3, 1\]"):
        model.run(np.zeros((3, 1), np.float32))


def test_a_negative_number_of_samples_is_refused():
    g = Graph()
    with pytest.raises(lite2onnx.InvalidModelError, match="number of samples"):
        Reference(write(g.output(g.op("MULTINOMIAL", g.input((1, 5)), -5, dtype="int32"))))
