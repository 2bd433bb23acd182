"""Variables at the edges of the graph: an input and an output for each."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lite2onnx.model import Array, Model
from lite2onnx.model.interface import unique
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import where
from lite2onnx.translate.variables import Handle, Variables


class StateEdge(NamedTuple):
    before: Value
    after: Value
    output: str
    """The name of the output that gives `after`."""
    variable: Any = ()


def state_edges(g: Builder, variables: Variables, taken: set[str]) -> list[StateEdge]:
    """Each input has its variable's first value as its default."""
    updates = zip(variables.inputs, variables.updates(), strict=True)
    return [StateEdge(x, g.view(after), unique(f"{x.name}_next", taken), key) for key, (x, after) in updates]


def start_from_zeros(g: Builder, variables: Variables, model: Model, taken: set[str]) -> list[StateEdge]:
    """Inputs without defaults, which most runtimes would take for constants.

    If any variable starts from something else than zeros, one more says whether a run has been made.
    """
    updates = [(before, g.view(after)) for before, after in variables.updates()]
    firsts = [g.graph.initializers.pop(before.name) for before, _ in updates]
    names = [unique(_variable_name(key, model), taken) for key in variables.inputs]
    started = g.placeholder(unique("state_started", taken), np.dtype(np.float32), (1,))
    edges = []
    with g.graph.scope() as prologue:
        for key, (before, after), first, name in zip(variables.inputs, updates, firsts, names, strict=True):
            given = replace(before, name=name)
            g.graph.add("Identity", [_or_first(g, given, first, started).name], 1, {})
            prologue[-1].output[0] = before.name
            edges.append(StateEdge(given, after, unique(f"{name}_next", taken), key))
    g.graph.nodes[:0] = prologue
    if any(first.any() for first in firsts):
        edges.append(StateEdge(started, started * 0 + 1, unique(f"{started.name}_next", taken)))
    return edges


def _or_first(g: Builder, given: Value, first: Array, started: Value) -> Value:
    if not first.any():
        return given
    has_run = g.reshape(started, [1] * given.rank)
    if first.dtype == np.float32 and np.isfinite(first).all():
        return given + (1 - has_run) * first  # exact, and more runtimes have it than Where
    return where(has_run > 0, given, first)


def _variable_name(key: Hashable, model: Model) -> str:
    match key:
        case Handle():
            name = key.name
        case (int(subgraph), int(index)):
            name = model.subgraphs[subgraph].tensors[index].name
        case _:
            name = ""
    return re.sub(r"[^\w./-]+", "_", name) or "state"
