"""What the reference refuses, and how it says so."""

import numpy as np
import pytest

from lite2onnx import InputError, InvalidModelError, LimitError, Limits, UnsupportedError
from tests.support.tflite_writer import Graph

ROW, TABLE, IMAGE = np.ones(3, np.float32), np.ones((3, 2), np.float32), np.ones((1, 4, 5, 2), np.float32)
KERNEL = np.ones((2, 3, 3, 2), np.float32)
UNIT = {"padding": "SAME", "stride_h": 1, "stride_w": 1}
INTEGER = {"results": ["int32"]}
HUGE = 2**31 - 1


def ids(value):
    return value if isinstance(value, str) else ""


@pytest.mark.parametrize(
    ("operator", "operands", "options", "cause"),
    [
        ("GATHER", (ROW, [3]), {}, "index 3 is out of range"),
        ("GATHER", (ROW, [-1]), {}, "index -1 is out of range"),
        ("GATHER_ND", (TABLE, [[0, 2]]), {}, "index 2 is out of range"),
        ("EMBEDDING_LOOKUP", ([-1], TABLE), {}, "index -1 is out of range"),
        ("SCATTER_ND", ([[4]], [1.0], [4]), {}, "index 4 is out of range"),
        ("DIV", ([1], [0]), INTEGER, "division by zero"),
        ("FLOOR_DIV", ([1.0], [0.0]), {}, "division by zero"),
        ("FLOOR_MOD", ([1], [0]), INTEGER, "division by zero"),
        ("POW", ([2], [-1]), INTEGER, "must not be negative"),
        ("RESHAPE", (TABLE, [4, -1]), {}, "cannot reshape"),
        ("RESHAPE", (TABLE, [-2, 3]), {}, "not a shape"),
        ("SEGMENT_SUM", (ROW, [0, 2, 2]), {}, "without gaps"),
        ("UNSORTED_SEGMENT_SUM", (ROW, [0, 2, 1], 2), {}, "index 2 is out of range"),
        ("SLICE", (ROW, [2], [2]), {}, "do not fit an axis of 3"),
        ("STRIDED_SLICE", (ROW, [0], [1], [0]), {}, "stride is zero"),
        ("PAD", (ROW, [[-1, 0]]), {}, "must not be negative"),
        ("MIRROR_PAD", (ROW, [[3, 0]]), {"mode": "REFLECT"}, "cannot mirror 3"),
        ("RANGE", (0, 5, -1), INTEGER, "do not lead"),
        ("TOPK_V2", (ROW, 4), {"results": ["float32", "int32"]}, "cannot take 4 of 3"),
        ("SUM", (ROW, [1]), {}, "axis 1 is out of range"),
        ("ADD", (ROW, [1, 2, 3]), {}, "mix float32 and int32"),
        ("ADD", (ROW, TABLE), {}, "broadcast"),
        ("CONV_2D", (IMAGE, KERNEL), {**UNIT, "stride_h": 0}, "must be positive"),
        ("CONV_2D", (TABLE, KERNEL), UNIT, "operand 0 has rank 2, and needs at least 4"),
        ("CONV_2D", (IMAGE, KERNEL, ROW), UNIT, "a bias of 3"),
        ("TRANSPOSE_CONV", ([1, 9, 5, 2], KERNEL, IMAGE), UNIT, "does not fit an input"),
        ("SPLIT", (0, ROW), {"num_splits": HUGE}, "has 1 results"),
    ],
    ids=ids,
)
def test_operands_outside_the_domain(compute, operator, operands, options, cause):
    with pytest.raises(InputError, match=rf"operator 0 \({operator}\): .*{cause}"):
        compute(operator, *operands, **options)


@pytest.mark.parametrize(
    ("operator", "operands", "options", "cause"),
    [
        ("ADD", (ROW,), {}, "operand 1 is missing"),
        ("EXP", (ROW, ROW), {}, "too many"),
        ("CONV_2D", (IMAGE, None, ROW), UNIT, "operand 1 is missing"),
        ("GATHER", (ROW, ROW), {}, "operand 1 is FLOAT32, not an integer"),
        ("EXP", (ROW,), INTEGER, "computes float32, and the model expects int32"),
        ("EXP", (ROW,), {"results": ["float32"] * 2}, "computes 1 results"),
        ("TransformTensorBilinear", (IMAGE, ROW), {"op_version": 2}, "output_height"),
    ],
    ids=ids,
)
def test_malformed_operators(compute, operator, operands, options, cause):
    with pytest.raises(InvalidModelError, match=rf"operator 0 \({operator}\): .*{cause}"):
        compute(operator, *operands, **options)


@pytest.mark.parametrize(
    ("operator", "operands", "options"),
    [
        ("FILL", ([HUGE, HUGE], 1.0), {}),
        ("TILE", (ROW, [HUGE]), {}),
        ("RANGE", (0.0, 1e15, 1.0), {}),
        ("PAD", (ROW, [[HUGE, 0]]), {}),
        ("DILATE", (ROW, [HUGE], 0.0), {}),
        ("BROADCAST_TO", (ROW, [HUGE, 3]), {}),
        ("ONE_HOT", ([1], HUGE, 1.0, 0.0), {"axis": -1}),
        ("RESIZE_BILINEAR", (IMAGE, [HUGE, 9]), {}),
        ("RESIZE_NEAREST_NEIGHBOR", (IMAGE, [9, HUGE]), {}),
        ("SCATTER_ND", ([[0]], [1.0], [HUGE]), {}),
        ("UNSORTED_SEGMENT_MAX", (ROW, [0, 0, 0], HUGE), {}),
        ("RFFT2D", (TABLE, [2**20, 2**20]), {"results": ["complex64"]}),
        ("ADD", (np.ones((40_000, 1), np.float32), np.ones(40_000, np.float32)), {}),
        ("BATCH_MATMUL", (np.ones((40_000, 1), np.float32),) * 2, {"adj_y": True}),
        ("CONV_2D", (IMAGE, KERNEL), {**UNIT, "dilation_h_factor": HUGE}),
        ("TRANSPOSE_CONV", ([1, HUGE, 5, 2], KERNEL, IMAGE), {**UNIT, "stride_h": 2**29}),
    ],
    ids=ids,
)
def test_huge_results_are_refused_before_they_are_allocated(compute, operator, operands, options):
    with pytest.raises(LimitError, match=rf"\({operator}\).*tensor_bytes"):
        compute(operator, *operands, **options)


def test_a_huge_pool_window_costs_no_more_than_the_picture(compute, rng):
    x = rng.random((1, 4, 5, 1), np.float32)
    y = compute("AVERAGE_POOL_2D", x, **UNIT, filter_height=HUGE, filter_width=HUGE)
    np.testing.assert_allclose(y, np.full_like(x, x.mean()), rtol=1e-6)


def test_the_callers_limits_apply(load):
    g = Graph()
    interpreter = load(
        g.output(g.op("FILL", g.input((1,), "int32"), 1.0, dtype="float32")), limits=Limits(tensor_bytes=40)
    )
    assert interpreter.run([np.array([10], np.int32)])[0].shape == (10,)
    with pytest.raises(LimitError):
        interpreter.run([np.array([11], np.int32)])


def test_one_error_lists_everything_unsupported(load):
    main, branch = Graph(), Graph()
    x = main.op("Mystery", main.op("SKIP_GRAM", [3]))
    x = main.op("FULLY_CONNECTED", x, TABLE, weights_format="SHUFFLED4x16INT8")
    x = main.op("TransformLandmarks", main.op("MaxUnpooling2D", x, [0], **UNIT), x)
    main.output(main.op("IF", main.input((), "bool"), x, then_subgraph_index=1, else_subgraph_index=1))
    branch.output(branch.input((), "float32"))
    with pytest.raises(UnsupportedError) as caught:
        load(main, branch)
    for problem in (
        "the operator SKIP_GRAM",
        "the custom operator Mystery",
        "FULLY_CONNECTED with weights_format='SHUFFLED4x16INT8'",
        "MaxUnpooling2D with integer indices",
        "TransformLandmarks version 1",
    ):
        assert problem in str(caught.value)


@pytest.mark.parametrize(("inputs", "cause"), [([], "takes 1 inputs"), ([np.ones(3)], "must be float32, not float64")])
def test_inputs_that_do_not_fit(load, inputs, cause):
    g = Graph()
    with pytest.raises(InputError, match=cause):
        load(g.output(g.op("NEG", g.input((3,))))).run(inputs)
