"""Every case in `cases/`, in the reference and through the translator."""

import pytest

from lite2onnx.reader import builtin_operators
from lite2onnx.reader.lowering import lowered_operators
from lite2onnx_reference import supported_operators
from tests.operators.cases import CASES

LEFT_OUT = {
    *("CALL", "CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"),
    *("CONCAT_EMBEDDINGS", "LSH_PROJECTION", "SKIP_GRAM"),
}
RANDOM = {
    *("MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM", "FlexMultinomial", "FlexRandomShuffle"),
    *("FlexRandomStandardNormal", "FlexRandomUniform", "FlexRandomUniformInt", "FlexTruncatedNormal"),
}
"""These have no results to compare. `tests/runtime/test_noise.py` holds them to their distributions."""
# Taken before any test has registered an operator of its own.
KERNELS = supported_operators()
SUPPORTED = KERNELS | lowered_operators() | RANDOM


def name(case):
    return case.id


@pytest.mark.parametrize("case", [case for case in CASES if case.judge not in ("ours", "tensorflow")], ids=name)
def test_reference(case):
    case.check(case.in_reference())


@pytest.mark.parametrize("case", CASES, ids=name)
def test_translator(case):
    case.check(case.in_onnxruntime())


def test_kernels_cases_and_translators_cover_the_same_operators():
    from lite2onnx.translate import registry

    registered_by_tests = supported_operators() - KERNELS
    assert {operator for case in CASES for operator in case.operators} | RANDOM == SUPPORTED
    assert set(registry.supported_operators()) - registered_by_tests == KERNELS


def test_the_schema_is_covered_but_for_the_operators_left_out():
    assert {name for name in builtin_operators() if not name.startswith("STABLEHLO")} - SUPPORTED == LEFT_OUT
