"""The TensorList operators. LiteRT cannot run them, so each model comes with the NumPy that it must equal."""

import functools

import numpy as np

from tests.operators.dtypes import F32, I32
from tests.operators.harness import Case, Example
from tests.recurrent.graphs import flex, while_loop
from tests.support.tflite_writer import Graph

CASES = []
EXPECTED = {}
"""By case: a function from the model's inputs to its outputs."""


def case(names, expected):
    """Add a function that builds on a graph with the inputs x, of [4, batch, 3], and n, which is 1 to 4."""

    def build(write, batch, rng):
        graphs = [g := Graph()]
        g.output(*write(g, graphs, g.input((4, batch, 3)), g.input((), I32)))
        sizes = [(batch or 1, 1), (batch or 5, 4), (2, 3)]
        calls = [[rng.normal(size=(4, size, 3)).astype(F32), np.array(n, I32)] for size, n in sizes]
        return Example(tuple(graphs), [calls], open_results=True)

    def add(write):
        operators = tuple(
            f"Flex{name}" if name.endswith("TensorList") else f"FlexTensorList{name}" for name in names.split()
        )
        for batch in (2, None):
            name = f"{operators[0]}-{write.__name__}-batch={batch}"
            CASES.append(Case(name, operators, functools.partial(build, write, batch), judge="ours"))
            EXPECTED[CASES[-1]] = expected

    return add


def stack(g, items):
    return flex(g, "TensorListStack", items, [-1, 3], results=[F32])


def row(g, x, index):
    return g.op("GATHER", x, index, shape=x.shape[1:])


@case("Reserve SetItem Stack", lambda x, n: [np.where((np.arange(5) == n)[:, None, None], x[0], 0)])
def items_never_set_are_zeros(g, graphs, x, n):
    return [stack(g, flex(g, "TensorListSetItem", flex(g, "TensorListReserve", [-1, 3], 5), n, row(g, x, 0)))]


@case("FromTensor GetItem Gather Length", lambda x, n: [x[n - 1], x[[3, 0, 3]], np.int32(4)])
def reading(g, graphs, x, n):
    items = flex(g, "TensorListFromTensor", x, [-1, 3])
    return [
        flex(g, "TensorListGetItem", items, g.op("SUB", n, 1), -1, results=[F32]),
        flex(g, "TensorListGather", items, [3, 0, 3], [-1, 3], results=[F32]),
        flex(g, "TensorListLength", items, results=[I32]),
    ]


@case("Resize", lambda x, n: [x[:n], np.concatenate([x, 0 * x[:2]])])
def shorter_and_longer(g, graphs, x, n):
    items = flex(g, "TensorListFromTensor", x, [-1, 3])
    return [stack(g, flex(g, "TensorListResize", items, length)) for length in (n, 6)]


@case("ScatterV2 ScatterIntoExistingList", lambda x, n: [np.stack([x[2], -x[1], 0 * x[0], x[0], x[3], -x[0]])])
def scattering_lengthens_the_list(g, graphs, x, n):
    items = flex(g, "TensorListScatterV2", x, [3, 1, 0, 4], [-1, 3], -1)
    more = g.op("NEG", g.op("GATHER", x, [0, 1]))
    return [stack(g, flex(g, "TensorListScatterIntoExistingList", items, more, [5, 1]))]


@case("Split ConcatV2", lambda x, n: [x[2:], x, np.int64([2, 2])])
def splitting_and_joining(g, graphs, x, n):
    items = flex(g, "TensorListSplit", x, [-1, -1, 3], np.int64([2, 2]))
    second = flex(g, "TensorListGetItem", items, 1, -1, results=[F32])
    return [second, *flex(g, "TensorListConcatV2", items, [-1, -1, 3], np.int64([]), results=[F32, "int64"])]


@case("EmptyTensorList PushBack PopBack", lambda x, n: [x[: n - 1], x[n - 1]])
def a_list_of_unknown_rank_that_grows_in_a_loop(g, graphs, x, n):
    def step(body, count, _, items, x):
        return flex(body, "TensorListPushBack", items, row(body, x, count)), x

    items, _ = while_loop(g, graphs, n, [flex(g, "EmptyTensorList", -1, -1), x], step)
    rest, last = flex(g, "TensorListPopBack", items, -1, results=["variant", F32])
    shape = g.op("SHAPE", last, dtype=I32, out_type="INT32")
    return [flex(g, "TensorListStack", rest, shape, results=[F32]), last]


@case("SetItem GetItem", lambda x, n: [np.cumsum(x[:n], 0)])
def a_dynamic_array_that_the_loop_reads_back(g, graphs, x, n):
    def step(body, count, _, items, x):
        before = flex(body, "TensorListGetItem", items, body.op("SUB", count, 1), [-1, 3], results=[F32])
        return flex(
            body, "TensorListSetItem", items, count, body.op("ADD", before, row(body, x, count)), resizes=True
        ), x

    first = flex(g, "TensorListSetItem", flex(g, "TensorListReserve", -1, 0), 0, row(g, x, 0), resizes=True)
    return [stack(g, while_loop(g, graphs, n, [first, x], step, start=1)[0])]


@case("GetItem SetItem", lambda x, n: [np.concatenate([-x[:n], 0 * x[n:]])])
def a_loop_that_stops_short_of_its_lists(g, graphs, x, n):
    def step(body, count, _, results, items):
        item = flex(body, "TensorListGetItem", items, count, [-1, 3], results=[F32])
        return flex(body, "TensorListSetItem", results, count, body.op("NEG", item)), items

    lists = [flex(g, "TensorListReserve", [-1, 3], 4), flex(g, "TensorListFromTensor", x, [-1, 3])]
    return [stack(g, while_loop(g, graphs, n, lists, step)[0])]
