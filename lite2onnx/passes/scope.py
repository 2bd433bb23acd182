"""A pass rewrites a `Program`. Most are written for one subgraph, and say here which ones they reach."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from lite2onnx.model.editor import SubgraphPass
from lite2onnx.program import Program

Pass: TypeAlias = Callable[[Program], Program]


def on_every_subgraph(rewrite: SubgraphPass) -> Pass:
    def apply(program: Program) -> Program:
        model = program.entry.model
        model = replace(model, subgraphs=tuple(map(rewrite, model.subgraphs)))
        return program.with_entry(replace(program.entry, model=model))

    return apply


def on_reachable_subgraphs(rewrite: SubgraphPass) -> Pass:
    """The main graph and all that it calls: loop bodies, branches and the decompositions of composites."""

    def apply(program: Program) -> Program:
        if len(program.entry.model.subgraphs) == 1:
            return on_main_graph(rewrite)(program)
        reachable = set(program.entry.model.reachable(program.entry.index))
        return on_every_subgraph(lambda graph: rewrite(graph) if graph in reachable else graph)(program)

    return apply


def on_main_graph(rewrite: SubgraphPass) -> Pass:
    return lambda program: program.with_graph(rewrite(program.entry.graph))
