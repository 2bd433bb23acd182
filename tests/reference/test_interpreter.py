"""The driver: state, observers, loops, and quantization without rounding."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lite2onnx import CancelledError, InputError, LimitError, Limits, UnsupportedError
from lite2onnx.model.operators import record
from lite2onnx_reference import register_kernel, registry, supported_operators
from tests.operators.cases.control import accumulate, handle, initializer, loop_graphs, looping
from tests.support.tflite_writer import Graph, Quantized

TENTHS = Quantized("int8", 0.1, 10)


def floats(*values):
    return np.array(values, np.float32)


def integer(value):
    return np.array(value, np.int32)


@pytest.fixture
def adder(load):
    """Sums its first input in a resource variable and in an RNN, then gathers by its second."""
    g = Graph()
    x, index = g.input((1, 1)), g.input((), "int32")
    g.multi("CALL_ONCE", results=0, init_subgraph_index=1)
    total = accumulate(g, handle(g, "total"), x)
    recurrent = g.op("RNN", x, [[1.0]], [[1.0]], [0.0], g.variable((1, 1)))
    g.output(g.op("GATHER", total, index), g.op("GATHER", recurrent, index))
    return load(g, initializer(total=[[100.0]]))


def add(adder, value, index=0, **options):
    return [y.item() for y in adder.run([floats([value]), integer(index)], **options)]


def test_state_lasts_until_reset(adder):
    assert [add(adder, 1), add(adder, 2)] == [[101, 1], [103, 3]]
    adder.reset()
    assert add(adder, 5) == [105, 5]


@pytest.mark.parametrize("earlier", [0, 1])
def test_a_run_that_fails_leaves_no_trace(adder, earlier):
    for _ in range(earlier):
        add(adder, 1)
    with pytest.raises(InputError):
        add(adder, 50, index=1)
    assert add(adder, 1) == [101 + earlier, 1 + earlier]


def test_cancelling_stops_between_operators_and_leaves_no_trace(adder):
    cancel, positions = threading.Event(), []

    def observe(position, tensor, array):
        positions.append(position)
        if position == 5:
            cancel.set()
        return array

    with pytest.raises(CancelledError):
        add(adder, 50, observe=observe, cancel=cancel)
    assert positions == [2, 3, 5]  # neither the handle, nor what CALL_ONCE runs
    assert add(adder, 1) == [101, 1]


def test_state_does_not_alias_the_callers_arrays(load):
    g = Graph()
    g.multi("CALL_ONCE", results=0, init_subgraph_index=1)
    g.output(g.op("READ_VARIABLE", handle(g, "last"), dtype="float32"))
    g.multi("ASSIGN_VARIABLE", handle(g, "last"), g.input((1,)), results=0)
    delay, x = load(g, initializer(last=[0.0])), floats(7)
    delay.run([x])
    x[0] = 8
    assert delay.run([x])[0] == 7


def test_outputs_are_fresh_writable_and_contiguous(load):
    g, x = Graph(), np.ones((2, 3), np.float32)
    source = g.input((2, 3))
    flipped = g.op("TRANSPOSE", source, [1, 0])
    outputs = load(g.output(source, flipped, flipped, g.constant([1.0]))).run([x])
    for position, y in enumerate(outputs):
        assert y.flags.writeable and y.flags.c_contiguous
        assert not any(np.shares_memory(y, other) for other in [x, *outputs[:position]])


def test_later_operators_read_what_the_observer_returns(load):
    g, seen = Graph(), {}
    q = g.op("ADD", g.input((2,), TENTHS), g.constant([20], TENTHS), fused_activation_function="RELU")
    y = g.op("DEQUANTIZE", q, dtype="float32")

    def observe(position, tensor, array):
        seen[position, tensor] = array.tolist()
        return array + 5 if tensor == q.index else array

    (result,) = load(g.output(y)).run([np.array([-50, 15], np.int8)], observe=observe)
    assert seen[0, q.index] == [10, 25]
    assert_allclose(result, [0.5, 2.0])


def test_loop_trips_are_counted_over_the_whole_run(load):
    main = Graph()
    limit = main.input((), "int32")
    main.output(*looping(main, limit, *looping(main, limit, main.input(()))))
    graphs = loop_graphs([((), "float32")], lambda g, count, x: [g.op("ADD", x, 1.0)])
    interpreter, zero = load(main, *graphs, limits=Limits(loop_trips=10)), np.zeros((), np.float32)
    assert interpreter.run([integer(5), zero]) == interpreter.run([integer(5), zero]) == [10]
    with pytest.raises(LimitError, match="loop_trips"):
        interpreter.run([integer(6), zero])
    assert interpreter.run([integer(6), zero], bounded=False) == [12]


def test_calls_that_multiply_without_a_loop_are_bounded(load):
    graphs = [Graph() for _ in range(12)]
    for depth, g in enumerate(graphs):
        x = g.input(())
        for _ in range(10 if g is not graphs[-1] else 0):
            x = g.op("STABLEHLO_COMPOSITE", x, decomposition_subgraph_index=depth + 1)
        g.output(x)
    with pytest.raises(LimitError, match="calls to subgraphs"):
        load(*graphs).run([np.zeros((), np.float32)])


def test_without_rounding_intermediates_are_real_but_clamped(load):
    g, seen = Graph(), []
    q = g.op("QUANTIZE", g.input((3,)), dtype=TENTHS)
    padded = g.op("PAD", q, [[0, 1]])
    g.output(g.op("DEQUANTIZE", padded, dtype="float32"), padded, g.op("CAST", q, dtype="int32"))
    x = floats(0.234, 50, -50)

    real, stored, cast = load(g, rounding=False).run([x], observe=lambda _, __, array: seen.append(array) or array)
    assert_allclose(real, [0.234, 11.7, -13.8, 0], rtol=1e-6)
    assert_array_equal(seen[0], real[:3], strict=True)
    assert_array_equal(stored, np.array([12, 127, -128, 10], np.int8), strict=True)
    assert cast.tolist() == [12, 127, -128]
    assert_allclose(load(g).run([x])[0], [0.2, 11.7, -13.8, 0], rtol=1e-6)


def test_without_rounding_recurrent_state_is_real_too(load):
    g, halves = Graph(), Quantized("int16", 0.5)
    weights = g.constant([[1]], Quantized("int8", 1.0)), g.constant([[2, 2]], halves)
    y = g.op("SVDF", g.input((1, 1), TENTHS), *weights, None, g.variable((1, 2), halves), rank=1)
    g.output(g.op("DEQUANTIZE", y, dtype="float32"))
    for rounding, expected in [(True, [0.5, 1.0]), (False, [0.3, 0.6])]:
        interpreter = load(g, rounding=rounding)
        assert_allclose([interpreter.run([np.array([[13]], np.int8)])[0].item() for _ in range(2)], expected, rtol=1e-6)


def test_an_integer_bias_has_the_scale_of_the_products(load):
    g = Graph()
    y = g.op("FULLY_CONNECTED", g.input((1, 1), TENTHS), g.constant([[4]], Quantized("int8", 0.5)), [6])
    assert load(g.output(y)).run([np.array([[20]], np.int8)])[0].item() == 10 + (10 * 4 + 6) / 2


def test_a_cast_to_integers_saturates(compute):
    assert compute("CAST", [1e20, -1e20, np.nan], results=["int32"]).tolist() == [2**31 - 1, -(2**31), 2**31 - 1]


def test_fake_quant_with_a_narrow_range_has_one_level_fewer(compute):
    y = compute("FAKE_QUANT", [-3.0, -0.4, 0.6, 3.0], min=-1.0, max=1.0, num_bits=2, narrow_range=True)
    assert y.tolist() == [-1, 0, 1, 1]


class TestUsersKernels:
    @pytest.fixture(autouse=True)
    def forget_afterwards(self, monkeypatch):
        monkeypatch.setattr(registry, "_CUSTOM", dict(registry._CUSTOM))
        monkeypatch.setattr(record, "_TABLE", dict(record._TABLE))

    def test_options_arrive_by_name_and_converter_notes_do_not(self, compute):
        register_kernel("Both", lambda x, *, factor: (x * factor, -x))
        results = compute("Both", [1.0, 2.0], results=["float32"] * 2, factor=3, _note="x")
        assert [y.tolist() for y in results] == [[3, 6], [-1, -2]]
        assert "Both" in supported_operators()

    def test_an_option_that_the_kernel_does_not_name_is_refused(self, compute):
        register_kernel("Plain", np.sin)
        assert compute("Plain", [0.0]) == 0
        with pytest.raises(UnsupportedError, match="Plain with phase=1"):
            compute("Plain", [0.0], phase=1)

    def test_a_failure_names_the_operator(self, compute):
        register_kernel("Broken", lambda x: x.nonsense)
        with pytest.raises(AttributeError) as caught:
            compute("Broken", [0.0])
        assert caught.value.__notes__ == ["in the kernel of operator 0 (Broken)"]

    def test_a_kernel_cannot_change_its_operands(self, load):
        register_kernel("InPlace", lambda x: np.negative(x, out=x))
        g = Graph()
        with pytest.raises(InputError, match="read-only"):
            load(g.output(g.op("InPlace", g.input((1,))))).run([floats(1)])

    @pytest.mark.parametrize("name", ["ADD", "MaxUnpooling2D"])
    def test_a_name_can_be_taken_once(self, name):
        with pytest.raises(InputError, match="already registered"):
            register_kernel(name, np.sin)
