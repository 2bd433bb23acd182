"""The work on nested IFs grows with the model, not with the number of paths through it."""

import numpy as np
import pytest

import lite2onnx
from tests.support.tflite_writer import Graph, write

DEPTH = 15


def nested(branches, depth=DEPTH, with_variable=False):
    """Each level has two subgraphs. `branches` gives an IF's two, from the next level's first and the last level's."""
    graphs = [Graph() for _ in range(2 * depth + 2)]
    for index, g in enumerate(graphs):
        condition, x = g.input((1,), "bool"), g.input((2,))
        level = index // 2
        if with_variable and level in (0, depth):
            g.multi("ASSIGN_VARIABLE", g.op("VAR_HANDLE", dtype="resource", shape=(), shared_name="v"), x, results=0)
        x = g.op("MUL", x, 2.0, shape=(2,))
        if level < depth:
            then, otherwise = branches(2 * level + 2, 2 * depth)
            options = {"then_subgraph_index": then, "else_subgraph_index": otherwise}
            x = g.op("IF", condition, condition, x, dtype="float32", shape=(2,), **options)
        g.output(x)
    return write(*graphs)


def result(model, condition):
    (y,) = lite2onnx.Runner(model, "cpu").run(np.array([condition]), np.ones(2, np.float32)).values()
    return y.tolist()


def test_branches_that_are_one_subgraph():
    assert result(nested(lambda below, _: (below, below)), False) == [2 ** (DEPTH + 1)] * 2


def test_a_chain_whose_last_branch_assigns_a_variable():
    model = nested(lambda below, last: (below, last), with_variable=True)
    assert result(model, True) == [2 ** (DEPTH + 1)] * 2
    assert result(model, False) == [4, 4]


def test_branches_that_share_subgraphs_are_refused_only_if_they_are_many():
    def both(below, _):
        return below, below + 1

    assert result(nested(both, depth=3), True) == [16, 16]
    with pytest.raises(lite2onnx.LimitError, match="nested branches share subgraphs"):
        lite2onnx.convert(nested(both))
