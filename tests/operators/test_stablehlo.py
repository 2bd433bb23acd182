"""What StableHLO operators become, and what of them is refused."""

import numpy as np
import pytest

from lite2onnx import Lite2OnnxError, Reference, UnsupportedError, convert
from tests.operators.cases.stablehlo import body
from tests.support.tflite_writer import Graph, write

SHAPE = (1, 5, 6, 3)
VALID = {
    "STABLEHLO_PAD": (
        [0.0],
        {"edge_padding_low": (0, 1, 0, 0), "edge_padding_high": (0, 1, 0, 0), "interior_padding": (0, 1, 0, 0)},
    ),
    "STABLEHLO_REDUCE_WINDOW": (
        [0.0],
        {"window_dimensions": (1, 2, 2, 1), "window_strides": (1, 1, 1, 1), "base_dilations": (1, 1, 1, 1),
         "window_dilations": (1, 1, 1, 1), "padding": (0,) * 8, "body_subgraph_index": 1},
    ),
    "STABLEHLO_GATHER": (
        [[[1], [2]]],
        {"offset_dims": (1, 2, 3), "collapsed_slice_dims": (1,), "start_index_map": (1,), "index_vector_dim": 1,
         "slice_sizes": (1, 1, 6, 3)},
    ),
    "STABLEHLO_SCATTER": (
        [[[1], [2]], np.ones((2, 1, 6, 3), np.float32)],
        {"update_window_dims": (1, 2, 3), "inserted_window_dims": (1,), "scatter_dims_to_operand_dims": (1,),
         "index_vector_dim": 1, "update_computation_subgraph_index": 1},
    ),
}  # fmt: skip


def model(operator, reduction=None, **changes):
    g, (operands, options) = Graph(), VALID[operator]
    g.output(g.op(operator, g.input(SHAPE), *operands, **options | changes))
    return write(g, reduction or body("ADD"))


@pytest.mark.parametrize(("reduction", "pool"), [("ADD", "AveragePool"), ("MAXIMUM", "MaxPool")])
def test_a_window_over_an_image_is_a_pool(reduction, pool):
    assert pool in [node.op_type for node in convert(model("STABLEHLO_REDUCE_WINDOW", body(reduction))).graph.node]


@pytest.mark.parametrize("operator", ["STABLEHLO_REDUCE_WINDOW", "STABLEHLO_SCATTER"])
@pytest.mark.parametrize("reduction", [body("SUB"), body("ADD", fused_activation_function="RELU")])
def test_other_bodies_are_refused(operator, reduction):
    with pytest.raises(UnsupportedError, match="its body"):
        convert(model(operator, reduction))


def spoiled():
    for operator, (_, options) in VALID.items():
        for name, value in options.items():
            if isinstance(value, int):
                yield from ((operator, name, number) for number in (-1, 99))
                continue
            yield operator, name, (*value, 1)
            if name not in ("window_strides", "window_dilations", "window_dimensions"):  # these only shrink the result
                yield from ((operator, name, (number,) * len(value)) for number in (2**31 - 1, 2**63 - 1))
            yield from ((operator, name, (number,) * len(value)) for number in (-99, -(2**63)))


@pytest.mark.parametrize(("operator", "name", "value"), list(spoiled()), ids=str)
def test_malformed_and_huge_options_are_errors(operator, name, value):
    data = model(operator, **{name: value})
    with pytest.raises(Lite2OnnxError):
        convert(data)
    with pytest.raises(Lite2OnnxError):
        Reference(data).run(np.zeros(SHAPE, np.float32))
