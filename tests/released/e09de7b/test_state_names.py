"""Programs feed a graph's state by name, so those names stay as commit e09de7b gave them."""

import json
from pathlib import Path

import pytest

from tests.released.e09de7b import stateful
from tests.support.environment import shared

RECORDED = json.loads(Path(__file__).with_name("state_names.json").read_text("utf-8"))
TOYS = stateful.toys()


@pytest.mark.parametrize("name", TOYS)
def test_toy_models(name):
    assert stateful.names_of(TOYS[name]) == RECORDED[name]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in RECORDED if name not in TOYS])
def test_every_stateful_model_of_the_test_set(name):
    assert stateful.names_of(shared(name).read_bytes()) == RECORDED[name]
