"""The reference beside TensorFlow's own kernels, on every case of one Flex operator.

These cover the reader's lowering too, which the reference and the translator share. `.ci/tensorflow` runs them.
"""

import importlib.util
import inspect

import numpy as np
import pytest

from tests.operators.cases import CASES
from tests.support.environment import require
from tests.support.tflite_writer import storage

pytestmark = pytest.mark.tensorflow
UNDEFINED_FROM = {"FusedBatchNorm": 3, "FusedBatchNormV2": 3, "FusedBatchNormV3": 3}
"""The first result that is scratch space for gradients."""


@pytest.fixture(scope="module")
def tf():
    require(importlib.util.find_spec("tensorflow"), "needs tensorflow")
    import tensorflow

    return tensorflow


def run_in_tensorflow(tf, graph, inputs):
    from tensorflow.python.framework import op_def_registry

    (op,) = graph.operators
    definition = op_def_registry.get(op.name.removeprefix("Flex"))
    fed = dict(zip(graph.inputs, inputs, strict=True))
    operands = [tf.constant(fed.get(x, x.data), x.dtype) for x in op.inputs]
    arguments = {name: list(value) if isinstance(value, tuple) else value for name, value in op.options.items()}
    spare = len(operands) - len(definition.input_arg)
    function = getattr(tf.raw_ops, definition.name)
    for name, argument in zip(inspect.signature(function).parameters, definition.input_arg, strict=False):
        is_list = argument.number_attr or argument.type_list_attr
        arguments[name] = [operands.pop(0) for _ in range(spare + 1)] if is_list else operands.pop(0)
    inferred = {argument.type_attr for argument in definition.input_arg} | {""}
    for argument, result in zip(definition.output_arg, op.outputs, strict=False):
        if argument.type_attr not in inferred:
            arguments[argument.type_attr] = tf.as_dtype(result.dtype)
    if definition.name == "Squeeze":  # its Python name
        arguments["axis"] = arguments.pop("squeeze_dims")
    returned = tf.nest.flatten(function(**arguments))
    results = [np.asarray(y.numpy(), storage(x.dtype)) for y, x in zip(returned, op.outputs, strict=True)]
    assert [y.dtype.name for y in returned] == [x.dtype for x in op.outputs]
    return [np.vectorize(bytes.decode, [object])(y) if y.dtype == object else y for y in results]


@pytest.mark.parametrize("case", [case for case in CASES if case.judge == "tensorflow"], ids=lambda case: case.id)
def test_the_reference_agrees_with_tensorflow(tf, case):
    expected = [run_in_tensorflow(tf, case.example.graphs[0], inputs) for (inputs,) in case.example.sequences]
    defined = UNDEFINED_FROM.get(case.operators[0].removeprefix("Flex"))
    actual = case.in_reference()
    if defined:
        expected = [theirs[:defined] + ours[defined:] for theirs, ours in zip(expected, actual, strict=True)]
    case.check(actual, expected)
