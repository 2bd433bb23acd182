"""Keras's recurrent layers as WHILE loops, and other loops. LiteRT judges all that it can run."""

import numpy as np
import pytest

import lite2onnx
from tests.recurrent.graphs import flex, set_row, while_loop
from tests.support.litert import LiteRT
from tests.support.tflite_writer import Graph, Quantized, write

TIME, BATCH, FEATURES, UNITS = 11, 2, 3, 4
KINDS = {"lstm": "LSTM", "gru": "GRU", "gru_reset_before": "GRU", "rnn": "RNN"}
RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.uniform(-0.6, 0.6, shape).astype(np.float32)


class Cell:
    """Writes one step into a loop's body. Each method gives the next states."""

    def __init__(self, g, activation="tanh", gates="sigmoid", bias=True, weights="float32"):
        self.g, self.activation, self.gates, self.bias, self.weights = g, activation, gates, bias, weights

    def op(self, name, x, *others, **options):
        shape = next(each.shape for each in (x, *others) if hasattr(each, "index"))
        return self.g.op(name, x, *others, shape=shape, **options)

    def dense(self, x, count):
        matrix = floats(count * UNITS, x.shape[1] or FEATURES)
        if self.weights == "float16":
            matrix = self.g.op("DEQUANTIZE", matrix.astype(np.float16), dtype="float32", shape=matrix.shape)
        if self.weights == "int8":
            matrix = self.g.constant(np.round(matrix * 200), Quantized("int8", 1 / 200))
        bias = floats(count * UNITS) if self.bias else None
        return self.g.op("FULLY_CONNECTED", x, matrix, bias, shape=(x.shape[0], count * UNITS))

    def split(self, x, count):
        parts = [self.g.tensor((x.shape[0], UNITS)) for _ in range(count)]
        return self.g.multi("SPLIT", -1, x, results=parts, num_splits=count)

    def slices(self, x, count):
        bounds = [([0, UNITS * k], [0, UNITS * (k + 1)], [1, 1]) for k in range(count)]
        shape = x.shape[0], UNITS
        return [self.g.op("STRIDED_SLICE", x, *each, begin_mask=1, end_mask=1, shape=shape) for each in bounds]

    def act(self, name, x):
        op = self.op
        match name:
            case "linear":
                return x
            case "hard_sigmoid":
                return op("MUL", op("ADD", x, 3.0, fused_activation_function="RELU6"), 1 / 6)
            case "softsign":
                return op("DIV", x, op("ADD", op("ABS", x), 1.0))
            case "softplus":
                return op("LOG", op("ADD", op("EXP", x), 1.0))
            case "leaky_relu":
                return op("LEAKY_RELU", x, alpha=0.2)
            case "swish":
                return op("MUL", x, op("LOGISTIC", x))
        return op("LOGISTIC" if name == "sigmoid" else name.upper(), x)

    def gate(self, a, b):
        return self.act(self.gates, self.op("ADD", a, b))

    def rnn(self, x, h):
        return [self.act(self.activation, self.op("ADD", self.dense(x, 1), self.dense(h, 1)))]

    def lstm(self, x, h, c):
        op = self.op
        i, f, g, o = self.split(op("ADD", self.dense(x, 4), self.dense(h, 4)), 4)
        admitted = op("MUL", self.act(self.gates, i), self.act(self.activation, g))
        c = op("ADD", op("MUL", self.act(self.gates, f), c), admitted)
        return [op("MUL", self.act(self.gates, o), self.act(self.activation, c)), c]

    def gru(self, x, h):
        x_z, x_r, x_n = self.split(self.dense(x, 3), 3)
        h_z, h_r, h_n = self.slices(self.dense(h, 3), 3)
        return self.blend(self.gate(x_z, h_z), h, x_n, self.op("MUL", self.gate(x_r, h_r), h_n))

    def gru_reset_before(self, x, h):
        x_z, x_r, x_n = self.split(self.dense(x, 3), 3)
        h_z, h_r = self.slices(self.dense(h, 2), 2)
        return self.blend(self.gate(x_z, h_z), h, x_n, self.dense(self.op("MUL", self.gate(x_r, h_r), h), 1))

    def blend(self, z, h, from_input, from_state):
        op = self.op
        candidate = self.act(self.activation, op("ADD", from_input, from_state))
        return [op("ADD", op("MUL", z, h), op("MUL", op("SUB", 1.0, z), candidate))]


class LstmThatForgetsItsOutput(Cell):
    def lstm(self, x, h, c):
        return super().lstm(x, h, h)


class GruThatKeepsByAnotherGate(Cell):
    def blend(self, z, h, from_input, from_state):
        return super().blend(z, self.op("MUL", h, z), from_input, from_state)


class RnnWithAResidual(Cell):
    def rnn(self, x, h):
        return [self.op("ADD", h, *super().rnn(x, h))]


def recurrent(kind, form="slices", cell=Cell, time=TIME, trips=TIME, batch=BATCH, lists=False, **options):
    """Takes x and the first states. Gives the collected outputs and the last states."""
    graphs = [g := Graph()]
    x = g.input((time, batch, FEATURES))
    states = [g.input((batch, UNITS)) for _ in range(2 if kind == "lstm" else 1)]
    length = 1 if form == "last" else TIME
    y = flex(g, "TensorListReserve", [-1, UNITS], length) if lists else floats(length, batch, UNITS)

    def step(body, count, next_count, y, x, *states):
        states = getattr(cell(body, **options), kind)(body.op("GATHER", x, count, shape=x.shape[1:]), *states)
        return set_row(body, y, count, next_count, states[0], form), x, *states

    y, _, *states = while_loop(g, graphs, g.input((), "int32") if trips is None else trips, [y, x, *states], step)
    if lists:
        y = flex(g, "TensorListStack", y, [-1, UNITS], results=[g.tensor((length, batch, UNITS))])
    g.output(y, *states)
    return write(*graphs)


def inputs(kind, batch=BATCH, time=TIME):
    return [4 * floats(time, batch, FEATURES), *floats(2 if kind == "lstm" else 1, batch, UNITS)]


def reference(data):
    return lambda *arrays: list(lite2onnx.Reference(data).run(*arrays).values())


FORMS = [
    {},
    {"bias": False, "form": "last"},
    {"form": "update", "weights": "float16"},
    {"trips": 7},
    {"gates": "hard_sigmoid", "activation": "relu"},
    {"gates": "tanh", "activation": "hard_sigmoid"},
    *({"activation": name} for name in ("linear", "elu", "softsign", "softplus", "leaky_relu", "sigmoid")),
    {"gates": "softsign", "activation": "leaky_relu"},
]


@pytest.mark.parametrize("options", FORMS, ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_a_layer_becomes_one_node(converted, kind, options):
    data = recurrent(kind, **options)
    model = converted(data)
    assert (model.counts[KINDS[kind]], model.counts["Loop"]) == (1, 0)
    model.check(LiteRT(data), *inputs(kind))


@pytest.mark.parametrize("options", [{"lists": True, "batch": None}, {"weights": "int8"}], ids=str)
@pytest.mark.parametrize("form", ["slices", "last"])
@pytest.mark.parametrize("kind", KINDS)
def test_an_open_batch_and_quantized_weights(converted, kind, form, options):
    data = recurrent(kind, form, **options)
    model = converted(data)
    assert (model.counts[KINDS[kind]], model.counts["Loop"]) == (1, 0)
    model.check(reference(data), *inputs(kind, BATCH if "weights" in options else 5))
    if "batch" in options:
        model.check(reference(data), *inputs(kind, batch=0))


@pytest.mark.parametrize("kind", KINDS)
def test_a_layer_as_keras_2_writes_it(converted, kind):
    """The body forgets the width of its rows, and casts what it collects to the type that it has."""
    graphs = [g := Graph()]
    x = g.input((TIME, BATCH, FEATURES))
    states = [g.input((BATCH, UNITS)) for _ in range(2 if kind == "lstm" else 1)]

    def step(body, count, next_count, y, x, *states):
        states = getattr(Cell(body), kind)(body.op("GATHER", x, count, shape=(BATCH, None)), *states)
        y = set_row(body, y, count, next_count, states[0])
        return body.op("CAST", y, shape=(None, None, None)), x, *states

    y, _, *states = while_loop(g, graphs, TIME, [floats(TIME, BATCH, UNITS), x, *states], step)
    g.output(y, *states)
    data = write(*graphs)
    model = converted(data)
    assert (model.counts[KINDS[kind]], model.counts["Loop"]) == (1, 0)
    model.check(reference(data), *inputs(kind))


@pytest.mark.parametrize("form", ["slices", "last"])
@pytest.mark.parametrize(("kind", "activation"), [*((kind, "tanh") for kind in KINDS), ("lstm", "swish")])
def test_trips_that_are_an_input(converted, kind, activation, form):
    data = recurrent(kind, form, time=None, trips=None, activation=activation)
    model = converted(data)
    for trips in (TIME, 3, 0, -2):
        model.check(LiteRT(data), *inputs(kind), np.int32(trips))
    with pytest.raises(Exception, match="out of data bounds"):
        model(*inputs(kind, time=2), np.int32(3))


@pytest.mark.parametrize("unrolled_trips", [0, TIME])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("lstm", {"activation": "swish"}),
        ("lstm", {"cell": LstmThatForgetsItsOutput}),
        ("gru", {"cell": GruThatKeepsByAnotherGate}),
        ("rnn", {"cell": RnnWithAResidual}),
    ],
)
def test_another_cell_is_not_taken_for_a_layer(converted, kind, options, unrolled_trips):
    data = recurrent(kind, **options)
    model = converted(data, unrolled_trips=unrolled_trips)
    assert (model.counts[KINDS[kind]], model.counts["Loop"]) == (0, not unrolled_trips)
    # The input's product is lifted out of the loop.
    assert model.counts["Gemm"] == 1 + unrolled_trips
    model.check(LiteRT(data), *inputs(kind))


@pytest.mark.parametrize(
    ("kind", "activation", "fields"),
    [
        ("gru", "relu", {"any_cell": False}),
        ("gru_reset_before", "tanh", {"any_cell": False}),
        ("gru", "tanh", {"lacks": frozenset({"GRU"})}),
    ],
)
def test_a_layer_that_the_target_lacks_is_written_out(converted, kind, activation, fields):
    data = recurrent(kind, activation=activation)
    model = converted(data, unrolled_trips=TIME, **fields)
    assert model.counts["GRU"] == model.counts["Loop"] == 0
    model.check(LiteRT(data), *inputs("gru"))


def looping(step, trips, start=0):
    """Takes a of [3, 3] and b of [3, 3], and perhaps the trips. `step` gives the next a."""
    graphs = [g := Graph()]
    variables = [g.input((3, 3)), g.input((3, 3))]
    limit = g.input((), "int32") if trips is None else trips
    g.output(*while_loop(g, graphs, limit, variables, lambda body, *values: (step(body, *values), values[-1]), start))
    return write(*graphs)


@pytest.mark.parametrize("start", [0, 2])
@pytest.mark.parametrize(("trips", "loops"), [(2, 0), (5, 0), (20, 1), (None, 1)])
def test_short_loops_are_unrolled_and_invariants_leave_the_others(converted, trips, loops, start):
    def step(g, count, _, a, b):
        return g.op("TANH", g.op("ADD", a, g.op("LOGISTIC", g.op("BATCH_MATMUL", b, b))), shape=a.shape)

    data = looping(step, trips, start)
    model = converted(data, unrolled_trips=5)
    assert model.counts["Loop"] == loops
    if loops:
        assert model.counts["MatMul"] == model.counts["Sigmoid"] == 1
    model.check(LiteRT(data), *floats(2, 3, 3), *([np.int32(6)] if trips is None else []))


def test_a_limit_that_is_not_the_scalar_that_the_loop_declares_is_refused():
    graphs = [g := Graph()]
    limit = g.input((), "int32")
    g.output(*while_loop(g, graphs, limit, [g.input((3,))], lambda body, count, _, x: [body.op("NEG", x, shape=(3,))]))
    limit.shape = (2,)
    with pytest.raises(lite2onnx.InvalidModelError, match="needs a size of 1"):
        lite2onnx.convert(write(*graphs))


def test_a_scalar_in_place_of_the_list_that_a_loop_fills_is_refused():
    def step(body, count, next_count, rows):
        return [set_row(body, rows, count, next_count, body.op("CAST", count, dtype="float32", shape=()))]

    graphs = [g := Graph()]
    limit = g.input((), "int32")
    (rows,) = while_loop(g, graphs, limit, [flex(g, "TensorListReserve", np.int32([]), limit)], step)
    g.output(flex(g, "TensorListStack", rows, np.int32([]), results=["float32"]))
    g.operators[1].inputs[2] = limit
    with pytest.raises(lite2onnx.InvalidModelError, match="a row of a scalar"):
        lite2onnx.convert(write(*graphs))


def test_a_loop_reads_the_rows_of_a_complex_sequence():
    def step(body, count, _, total, rows):
        row = body.op("GATHER", rows, count, shape=(3,))
        return [body.op("ADD", total, body.op("IMAG", row, dtype="float32", shape=(3,)), shape=(3,)), rows]

    graphs = [g := Graph()]
    g.output(while_loop(g, graphs, TIME, [g.input((3,)), g.input((TIME, 3), "complex64")], step)[0])
    x = floats(TIME, 3)
    (total,) = lite2onnx.Runner(write(*graphs), device="cpu").run(np.zeros(3, np.float32), x * 1j).values()
    np.testing.assert_allclose(total, x.sum(0), atol=1e-5)


def test_what_may_fail_stays_in_a_loop_that_may_not_run(converted):
    def step(g, count, _, a, b):
        index = g.op("CAST", g.op("SUM", b, [0, 1], shape=()), dtype="int32", shape=())
        return g.op("ADD", a, g.op("GATHER", b, index, shape=(3,)), shape=a.shape)

    data = looping(step, None)
    converted(data).check(LiteRT(data), floats(3, 3), np.full((3, 3), 9, np.float32), np.int32(0))


def test_a_sequence_that_the_loop_reads_back_is_not_just_collected(converted):
    def step(g, count, next_count, a, b):
        return set_row(g, a, count, next_count, g.op("SUM", g.op("ADD", a, b), 0, shape=(3,)))

    data = looping(step, 3)
    for unrolled_trips in (0, 3):
        converted(data, unrolled_trips=unrolled_trips).check(LiteRT(data), *floats(2, 3, 3))
