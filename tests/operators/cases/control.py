"""Cases of several operators: control flow, resource variables, and sparse weights."""

import numpy as np
from flatbuffers import flexbuffers

from tests.operators.dtypes import BOOL, F32, I32
from tests.operators.harness import Case, Example
from tests.support.tflite_writer import Graph

CASES = []
CONV = {"padding": "SAME", "stride_h": 1, "stride_w": 1}


def case(*operators):
    """Add a function from a random generator to an `Example`."""

    def add(build):
        CASES.append(Case(f"{operators[0]}-{build.__name__}", operators, build))
        return build

    return add


def floats(rng, *shape):
    return rng.uniform(-1, 1, shape).astype(np.float32)


def function(signature, body):
    """A subgraph with inputs of these (shape, dtype), and the outputs that `body(graph, *inputs)` returns."""
    graph = Graph(body.__name__)
    return graph.output(*body(graph, *(graph.input(*each) for each in signature)))


def counter_below_limit(g, count, limit, *_):
    return [g.op("LESS", count, limit, dtype=BOOL, shape=())]


def handle(g, name, container=""):
    return g.op("VAR_HANDLE", dtype="resource", shape=(), container=container, shared_name=name)


def assign(g, resource, value):
    g.multi("ASSIGN_VARIABLE", resource, value, results=0)


def accumulate(g, resource, x):
    total = g.op("ADD", g.op("READ_VARIABLE", resource, dtype=x.dtype, shape=x.shape), x, shape=x.shape)
    assign(g, resource, total)
    return total


def initializer(**values):
    g = Graph("initializer")
    for name, value in values.items():
        assign(g, handle(g, name), value)
    return g


def looping(g, limit, *carried, cond=1, body=2):
    """A WHILE whose first two values are a counter and its limit. Returns the others."""
    results = [I32, I32, *(g.tensor(x.shape, x.dtype) for x in carried)]
    return g.multi("WHILE", 0, limit, *carried, results=results, cond_subgraph_index=cond, body_subgraph_index=body)[2:]


def loop_graphs(signature, step):
    """The condition and body for `looping`. `step(graph, count, *carried)` returns the next carried values."""

    def body(g, count, limit, *carried):
        return [g.op("ADD", count, 1, shape=()), limit, *step(g, count, *carried)]

    full = [((), I32), ((), I32), *signature]
    return function(full, counter_below_limit), function(full, body)


def trips(rng, counts, *shape):
    return [[np.array(count, np.int32), floats(rng, *shape)] for count in counts]


def choices(rng, *shape):
    return [[np.array([flag]), floats(rng, *shape)] for flag in (True, False, True)]


@case("IF")
def two_results_one_of_them_passed_through(rng):
    main, pair = Graph(), [((2, 3), F32)] * 2
    flag, x = main.input((1,), BOOL), main.input((2, 3))
    main.output(
        *main.multi("IF", flag, x, floats(rng, 2, 3), results=[F32, F32], then_subgraph_index=1, else_subgraph_index=2)
    )
    then = function(pair, lambda g, a, b: [g.op("ADD", a, b, shape=(2, 3)), a])
    otherwise = function(pair, lambda g, a, b: [g.op("MUL", a, b, shape=(2, 3)), g.op("NEG", b, shape=(2, 3))])
    return Example((main, then, otherwise), [choices(rng, 2, 3)])


@case("IF")
def convolutions_around_and_inside(rng):
    main, shape = Graph(), (1, 4, 5, 3)

    def conv(g, x):
        return [g.op("CONV_2D", x, floats(rng, 3, 2, 3, 3), floats(rng, 3), **CONV, shape=shape)]

    flag, x = main.input((1,), BOOL), main.input(shape)
    main.output(
        *conv(main, main.op("IF", flag, *conv(main, x), dtype=F32, then_subgraph_index=1, else_subgraph_index=2))
    )
    branches = function([(shape, F32)], conv), function([(shape, F32)], lambda g, x: [g.op("TANH", x, shape=shape)])
    return Example((main, *branches), [choices(rng, *shape)])


@case("IF")
def branches_of_different_shapes(rng):
    main = Graph()
    flag, x = main.input((1,), BOOL), main.input((2, 3))
    main.output(main.op("IF", flag, x, dtype=F32, then_subgraph_index=1, else_subgraph_index=2))
    then = function([((2, 3), F32)], lambda g, x: [g.op("TILE", x, [2, 1], shape=(4, 3))])
    otherwise = function([((2, 3), F32)], lambda g, x: [g.op("ABS", x, shape=(2, 3))])
    return Example((main, then, otherwise), [choices(rng, 2, 3)])


@case("WHILE")
def zero_one_and_many_trips(rng):
    main, shape = Graph(), (1, 4, 5, 3)
    main.output(*looping(main, main.input((), I32), main.input(shape)))

    def step(g, count, x):
        return [g.op("CONV_2D", x, floats(rng, 3, 2, 3, 3) / 2, floats(rng, 3), **CONV, shape=shape)]

    return Example((main, *loop_graphs([(shape, F32)], step)), [trips(rng, (0, 1, 4), *shape)])


@case("WHILE")
def value_that_grows(rng):
    main = Graph()
    limit, x = main.input((), I32), main.input((2, 3))
    results = main.multi("WHILE", 0, limit, x, results=[I32, I32, F32], cond_subgraph_index=1, body_subgraph_index=2)
    main.output(results[0], results[2])

    def step(g, count, x):
        return [g.op("CONCATENATION", x, floats(rng, 1, 3), axis=0, shape=(None, 3))]

    return Example((main, *loop_graphs([((None, 3), F32)], step)), [trips(rng, (2, 0, 3), 2, 3)])


@case("WHILE")
def nested_and_indexed_by_the_counter(rng):
    main, signature = Graph(), [((3,), F32)]
    main.output(*looping(main, main.input((), I32), main.input((3,))))
    outer = loop_graphs(signature, lambda g, count, x: looping(g, count, x, cond=3, body=4))
    inner = loop_graphs(
        signature,
        lambda g, count, x: [
            g.op("ADD", x, g.op("GATHER", floats(rng, 5, 3), count, dtype=F32, shape=(3,)), shape=(3,))
        ],
    )
    return Example((main, *outer, *inner), [trips(rng, (4, 1), 3)])


@case("CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE")
def two_variables_read_before_and_after_assignment(rng):
    main = Graph()
    x, n = main.input((2, 3)), main.input((), I32)
    main.multi("CALL_ONCE", results=0, init_subgraph_index=1)
    before = main.op("READ_VARIABLE", handle(main, "total"), dtype=F32, shape=(2, 3))
    accumulate(main, handle(main, "total"), x)
    after = main.op("READ_VARIABLE", handle(main, "total"), dtype=F32, shape=(2, 3))
    main.output(before, after, accumulate(main, handle(main, "count"), n))
    calls = [[floats(rng, 2, 3), np.array(n, np.int32)] for n in (1, 5, -2)]
    return Example((main, initializer(total=floats(rng, 2, 3), count=7)), [calls, calls[:1]])


@case("ASSIGN_VARIABLE")
def same_name_in_two_containers_and_no_initializer(rng):
    main = Graph()
    x = main.input((3,))
    first, second = handle(main, "v", "first"), handle(main, "v", "second")
    assign(main, first, x)
    assign(main, second, main.op("NEG", x))
    main.output(*(main.op("READ_VARIABLE", each, dtype=F32, shape=(3,)) for each in (first, second)))
    return Example((main,), [[[floats(rng, 3)] for _ in range(2)]])


@case("ASSIGN_VARIABLE")
def streaming_convolution(rng):
    main, past = Graph(), (1, 2, 5, 3)
    main.multi("CALL_ONCE", results=0, init_subgraph_index=1)
    frame = main.op("CONV_2D", main.input((1, 1, 5, 3)), floats(rng, 3, 1, 2, 3), floats(rng, 3), **CONV)
    resource = handle(main, "past")
    window = main.op("CONCATENATION", main.op("READ_VARIABLE", resource, dtype=F32, shape=past), frame, axis=1)
    assign(main, resource, main.op("SLICE", window, [0, 1, 0, 0], past))
    main.output(main.op("CONV_2D", window, floats(rng, 4, 3, 1, 3), floats(rng, 4), **CONV))
    return Example(
        (main, initializer(past=np.zeros(past, np.float32))), [[[floats(rng, 1, 1, 5, 3)] for _ in range(4)]]
    )


@case("WHILE")
def variable_named_inside_the_body(rng):
    main = Graph()
    main.multi("CALL_ONCE", results=0, init_subgraph_index=3)
    main.output(*looping(main, main.input((), I32), main.input((3,))))
    main.output(main.op("READ_VARIABLE", handle(main, "total"), dtype=F32, shape=(3,)))
    graphs = loop_graphs([((3,), F32)], lambda g, count, x: [accumulate(g, handle(g, "total"), x)])
    return Example((main, *graphs, initializer(total=floats(rng, 3))), [trips(rng, (2, 0, 3), 3)])


@case("WHILE")
def variable_handed_to_the_body(rng):
    main = Graph()
    main.multi("CALL_ONCE", results=0, init_subgraph_index=3)
    main.output(looping(main, main.input((), I32), main.input((3,)), handle(main, "total"))[0])
    graphs = loop_graphs([((3,), F32), ((), "resource")], lambda g, count, x, total: [accumulate(g, total, x), total])
    return Example((main, *graphs, initializer(total=floats(rng, 3))), [trips(rng, (2, 0, 3), 3)])


@case("IF")
def variable_assigned_in_one_branch(rng):
    main = Graph()
    main.multi("CALL_ONCE", results=0, init_subgraph_index=3)
    flag, x = main.input((1,), BOOL), main.input((3,))
    main.output(main.op("IF", flag, x, dtype=F32, then_subgraph_index=1, else_subgraph_index=2))
    then = function([((3,), F32)], lambda g, x: [accumulate(g, handle(g, "total"), x)])
    otherwise = function([((3,), F32)], lambda g, x: [g.op("NEG", x, shape=(3,))])
    return Example((main, then, otherwise, initializer(total=floats(rng, 3))), [choices(rng, 3)])


@case("STABLEHLO_COMPOSITE")
def one_decomposition_used_twice(rng):
    main, shape = Graph(), (1, 4, 5, 3)
    x = main.op("CONV_2D", main.input(shape), floats(rng, 3, 2, 3, 3), floats(rng, 3), **CONV)
    attributes = {"name": "test.gate", "version": 1, "composite_attributes": list(flexbuffers.Dumps({"note": 1}))}
    for _ in range(2):
        x = main.op("STABLEHLO_COMPOSITE", x, floats(rng, 3), decomposition_subgraph_index=1, **attributes)

    def gate(g, x, scale):
        return [g.op("MUL", g.op("LOGISTIC", x, shape=shape), scale, shape=shape)]

    return Example((main.output(x), function([(shape, F32), ((3,), F32)], gate)), [[[floats(rng, *shape)]]])


@case("DENSIFY")
def sparse_weights(rng):
    main, weights = Graph(), floats(rng, 4, 1, 1, 6)
    sparse = main.constant(np.where(weights > 0, weights, 0), sparse=True)
    main.output(main.op("CONV_2D", main.input((1, 3, 5, 6)), main.op("DENSIFY", sparse), floats(rng, 4), **CONV))
    return Example((main,), [[[floats(rng, 1, 3, 5, 6)]]])
