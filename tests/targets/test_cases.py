"""The operator cases in each further form of graph. Every 29th runs, or all with LITE2ONNX_ALL_CASES=1."""

import os
import re

import pytest

from lite2onnx import UnsupportedError, convert, verify
from tests.operators.cases import CASES

pytestmark = pytest.mark.slow

STRIDE = 1 if os.environ.get("LITE2ONNX_ALL_CASES") else 29


def cases(first):
    return pytest.mark.parametrize("case", CASES[first % STRIDE :: STRIDE], ids=lambda case: case.id)


@cases(0)
def test_opset_13_is_right_or_names_the_one_needed(case):
    try:
        results = case.in_onnxruntime(opset=13)
    except UnsupportedError as error:
        needed = int(re.search(r"needs opset (\d+)", str(error))[1])
        assert needed > 13
        results = case.in_onnxruntime(opset=needed)
    case.check(results)


@cases(1)
def test_opset_21(case):
    case.check(case.in_onnxruntime(opset=21))


@cases(2)
def test_gpu(case):
    case.check(case.in_onnxruntime(target="gpu", compact=True))


@cases(4)
def test_cpu(case):
    case.check(case.in_onnxruntime(target="cpu"))


@cases(3)
@pytest.mark.filterwarnings("ignore:the graph is not wholly portable")
def test_portable(case):
    model = convert(case.data, target="portable")
    plain = convert(case.data, dequantize=True, io="float")
    assert not {"QuantizeLinear", "DequantizeLinear"} & {node.op_type for node in model.graph.node}
    assert not {x.name for x in model.graph.input} & {x.name for x in model.graph.initializer}
    report = verify(case.data, model)
    assert report.ok or not verify(case.data, plain).ok, report.reason
