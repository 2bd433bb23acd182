"""The table of facts covers every operator, and agrees with the translators."""

import inspect

import pytest

import lite2onnx
from lite2onnx.model.operators import Facts, declare, declared, facts
from lite2onnx.translate.registry import translators

OURS = {name: t for name, t in translators().items() if t.function.__module__.startswith("lite2onnx.")}


def test_every_operator_has_a_row_and_every_row_an_operator():
    assert declared() == translators().keys()


def test_the_work_of_every_operator_is_known():
    assert [name for name in OURS if facts(name).work == "unknown"] == []


def test_every_position_is_one_of_the_operands():
    for name, translator in OURS.items():
        row = facts(name)
        parameters = list(translator.signature.parameters.values())[1:]
        if any(p.kind is inspect.Parameter.VAR_POSITIONAL for p in parameters):
            continue
        count = sum(p.kind is inspect.Parameter.POSITIONAL_OR_KEYWORD for p in parameters)
        positions = [at for at in (row.weights, row.bias, row.shape, row.axes, row.permutation) if at is not None]
        assert all(at < count and at != row.data for at in positions), name


def test_nothing_is_claimed_of_an_unknown_operator():
    assert facts("NoSuchOperator") == Facts()


def test_a_row_cannot_be_replaced():
    with pytest.raises(lite2onnx.InputError, match="already registered"):
        declare("ADD", Facts())


def test_a_users_operator_brings_its_own_row():
    lite2onnx.register_operator(
        "Is Positive", translator=lambda g, x: x > 0, kernel=lambda x: x > 0, elementwise=True, decides=True
    )
    assert facts("Is Positive") == Facts("broadcast", elementwise=True, decides=True, from_user=True)
