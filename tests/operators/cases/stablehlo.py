"""The StableHLO operators that LiteRT runs."""

from dataclasses import replace

import numpy as np

from tests.operators.cases.control import accumulate, floats, function, handle, initializer
from tests.operators.dtypes import BOOL, F16, F32, F64, I8, I16, I32, I64, QI8, U8
from tests.operators.grid import B, H, W, const, feed, fixed, given, grid, param
from tests.operators.harness import Case, Example
from tests.support.tflite_writer import Graph


def body(operator, dtype=F32, **options):
    """Combines two scalars by `operator`. With None, it returns the second."""
    return function([((), dtype)] * 2, lambda g, a, b: [g.op(operator, a, b, shape=(), **options) if operator else b])


def with_body(operator, dtype, cases):
    def extended(case):
        def build(rng):
            example = case.build(rng)
            return replace(example, graphs=(*example.graphs, body(operator, dtype)))

        return replace(case, id=f"{case.id}-{operator}", build=build)

    return list(map(extended, cases))


def pairs(*dtypes, **values):
    return [(feed(B, 3, 5, of=dtype, **values),) * 2 for dtype in dtypes]


def window(operator, x, initial, dimensions, **options):
    start = initial if hasattr(initial, "role") else fixed(initial, x.dtype)
    cases = grid(
        "STABLEHLO_REDUCE_WINDOW", [(x, start)], window_dimensions=dimensions, body_subgraph_index=1, **options
    )
    return with_body(operator, x.dtype, cases)


def pad(operands, low, high, interior):
    return grid("STABLEHLO_PAD", operands, edge_padding_low=low, edge_padding_high=high, interior_padding=interior)


def gather(x, indices, offsets, collapsed, mapped, vector_dim, sizes, **options):
    return grid(
        "STABLEHLO_GATHER", [(x, indices)], offset_dims=offsets, collapsed_slice_dims=collapsed,
        start_index_map=mapped, index_vector_dim=vector_dim, slice_sizes=sizes, **options,
    )  # fmt: skip


def scatter(operators, operands, window_dims, inserted, mapped, vector_dim, **options):
    cases = grid(
        "STABLEHLO_SCATTER", [operands], update_window_dims=window_dims, inserted_window_dims=inserted,
        scatter_dims_to_operand_dims=mapped, index_vector_dim=vector_dim, update_computation_subgraph_index=1,
        **options,
    )  # fmt: skip
    return [case for operator in operators for case in with_body(operator, operands[0].dtype, cases)]


def indices(*shape, of=I32):
    """Some repeat, and some are out of range at either end."""
    return feed(*shape, of=of, within=(-2, 8))


def branches(operators, index=None):
    def build(rng):
        main, shape = Graph(), (2, 3)
        chosen = main.input((), I32) if index is None else index
        order = tuple(range(len(operators), 0, -1))
        main.output(main.op("STABLEHLO_CASE", chosen, main.input(shape), dtype=F32, branch_subgraph_indices=order))
        graphs = [function([(shape, F32)], lambda g, x, name=name: [g.op(name, x, shape=shape)]) for name in operators]
        calls = [[np.array(number, np.int32), floats(rng, *shape)][index is not None :] for number in range(-2, 7)]
        return Example((main, *graphs), [calls])

    return Case(f"STABLEHLO_CASE-{'-'.join(operators)}-{index}", ("STABLEHLO_CASE",), build)


def branches_that_write_a_variable(rng):
    main, signature = Graph(), [((3,), F32)]
    main.multi("CALL_ONCE", results=0, init_subgraph_index=3)
    index, x = main.input((), I32), main.input((3,))
    main.output(main.op("STABLEHLO_CASE", index, x, dtype=F32, branch_subgraph_indices=(1, 2, 1)))
    adds = function(signature, lambda g, x: [accumulate(g, handle(g, "total"), x)])
    negates = function(signature, lambda g, x: [g.op("NEG", x, shape=(3,))])
    calls = [[np.array(number, np.int32), floats(rng, 3)] for number in (0, 1, 2, 1, 0)]
    return Example((main, adds, negates, initializer(total=floats(rng, 3))), [calls])


IMAGE, PLANES, VOLUME = feed(B, H, W, 3), feed(B, 3, H, 8), feed(1, 2, 5, H, W)
NEUTRAL = {"MAXIMUM": -np.inf, "ADD": 0, "STABLEHLO_MINIMUM": np.inf}
UPDATES = [None, *(f"STABLEHLO_{name}" for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM"))]
CASES = [
    *(case for name in UPDATES[1:] for case in grid(name, [(IMAGE, IMAGE), *pairs(F16, I8, I32, I64, BOOL)])),
    *grid("STABLEHLO_AND", [*pairs(BOOL, I8, I16), *pairs(I32, within=(-(2**31), 2**31 - 1))]),
    *grid("STABLEHLO_AND", pairs(I64, within=(-(2**63), 2**63 - 1))),
    *grid("STABLEHLO_SHIFT_LEFT", [(feed(B, 9, of=t), feed(B, 9, of=t, within=(0, 31))) for t in (I8, I16, I32)]),
    # C++ leaves these shifts undefined, and StableHLO makes them 0.
    *grid("STABLEHLO_SHIFT_LEFT", [(feed(4, of=I32), given([-1, 32, 99, -70], I32))], judge="ours"),
    *pad([(IMAGE, param(1.5, F32))], [(0, 1, 2, 0), (0, -2, -1, 1)], (1, 2, -3, 0), [(0, 0, 0, 0), (0, 2, 1, 1)]),
    *pad([(feed(4, 1, of=t), const(of=t)) for t in (I16, I64, BOOL, QI8)], (-1, 2), (2, 0), (1, 3)),
    *pad([(feed(3), const(1))], (-5,), (4,), [(0,), (1,)]),
    *pad([(feed(3), const(1))], (6,), (-4,), [(0,), (1,)]),
    *(
        case
        for operator, initial in NEUTRAL.items()
        for case in (
            *window(operator, IMAGE, initial, (1, 3, 2, 1), window_strides=(1, 2, 1, 1),
                    padding=[(), (0, 0, 1, 2, 0, 1, 0, 0), (0, 0, 4, 0, -1, 2, 0, 0)]),
            *window(operator, PLANES, initial, (1, 1, 3, 2), window_dilations=(1, 1, 2, 3),
                    padding=(0, 0, 0, 0, 1, 1, 1, 0)),
            *window(operator, VOLUME, initial, (1, 1, 2, 3, 2), window_strides=(1, 1, 2, 2, 1)),
            *window(operator, feed(W), initial, (3,), base_dilations=[(), (2,)], padding=(2, 0)),
            *window(operator, feed(H, 4), initial, [(2, 1), (1, 5)], window_strides=(1, 2)),
            *window(operator, feed(2, 3, 4, 5), initial, (2, 2, 2, 2)),
            *window(operator, feed(1, 1, 2), initial, (1, 1, 2), window_dilations=(1, 1, 3),
                    padding=(0, 0, 0, 0, 1, 1)),
            *window(operator, IMAGE, param(0.5, F32), (1, 2, 2, 1), padding=(0, 0, 1, 0, 0, 1, 0, 0)),
        )
    ),
    *window("MUL", feed(B, 6), 1, (1, 6), padding=(0, 0, 5, 0)),
    *(
        case
        for operator in UPDATES[1:]
        for dtype in (F64, I32, I64)
        for case in window(operator, feed(4, 5, of=dtype), 2, (2, 2), padding=(1, 0, 0, 1))
    ),
    *window("MAXIMUM", feed(4, 5, of=U8), 3, (2, 3)),
    *window("LOGICAL_OR", feed(4, 5, of=BOOL), False, (2, 1), padding=(1, 0, 0, 0)),
    *window("STABLEHLO_AND", feed(4, 5, of=BOOL), True, (1, 2), padding=(0, 0, 0, 1)),
    *gather(feed(H, 4), indices(B, 3, 1), (2,), (0,), (0,), 2, (1, 4), indices_are_sorted=[False, True]),
    *gather(IMAGE, indices(5, 2, of=I64), (0, 2, 3), (2,), (2, 1), 1, (1, 3, 1, 2)),
    *gather(feed(5, 6, 4), indices(3, 2, B), (1, 3), (1,), (2, 0), 1, (2, 1, 3)),
    *gather(feed(5, 6), indices(2), (0, 1), (), (0, 1), 0, (2, 3)),
    *gather(feed(5, 6), indices(2), (), (0, 1), (0, 1), 0, (1, 1)),
    *(case for t in (I64, BOOL, QI8) for case in gather(feed(5, 6, of=t), indices(4, 1), (0,), (1,), (1,), 1, (5, 1))),
    *scatter(UPDATES, (feed(H, 4), indices(B, 6, 1), feed(B, 6, 4)), (2,), (0,), (0,), 2),
    # LiteRT crashes on indices that leave out their last axis.
    *gather(feed(H, 4), indices(B, 3), (2,), (0,), (0,), 2, (1, 4), judge="ours"),
    *scatter(["ADD"], (feed(H, 4), indices(B, 6), feed(B, 6, 4)), (2,), (0,), (0,), 2, judge="ours"),
    *scatter(UPDATES, (IMAGE, indices(2, 9, of=I64), feed(B, 9, 3, 2)), (0, 2, 3), (2,), (2, 1), 0),
    *scatter(UPDATES, (feed(5, 6), param([4, -1]), feed(2, 3)), (0, 1), (), (0, 1), 0),
    *scatter([None], (feed(5), fixed([[1], [3]]), feed(2)), (), (0,), (0,), 1,
             unique_indices=True, indices_are_sorted=True),
    *(
        case
        for t in (I8, I64, BOOL)
        for case in scatter(UPDATES, (feed(5, of=t), indices(12, 1), feed(12, of=t)), (), (0,), (0,), 1)
    ),
    branches(["NEG", "ABS"]),
    branches(["NEG", "ABS", "TANH", "EXP", "SIN"]),
    branches(["NEG"]),
    *(branches(["NEG", "ABS", "TANH"], index) for index in (-1, 1, 3)),
    # LiteRT's kernel takes every subgraph of the file for a branch.
    Case("STABLEHLO_CASE-variable", ("STABLEHLO_CASE",), branches_that_write_a_variable, judge="ours"),
]  # fmt: skip
