"""A pass is a named rewrite of a `Program`. Most are written for one subgraph, and say here which ones they reach."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from lite2onnx.model import Op, Subgraph
from lite2onnx.program import Program

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pass:
    name: str
    rewrite: Callable[[Program], Program]

    def __call__(self, program: Program) -> Program:
        result = self.rewrite(program)
        if log.isEnabledFor(logging.DEBUG):
            before, after = operators_of(program), operators_of(result)
            log.debug("%s removed %d operators and added %d", self.name, len(before - after), len(after - before))
        return result

    def only_if(self, holds: Callable[[Program], bool]) -> "Pass":
        return Pass(self.name, lambda program: self.rewrite(program) if holds(program) else program)


def on_program(rewrite: Callable[..., Program], **settings: object) -> Pass:
    return Pass(rewrite.__name__, partial(rewrite, **settings))


def on_every_subgraph(rewrite: Callable[[Subgraph], Subgraph]) -> Pass:
    return Pass(rewrite.__name__, lambda program: with_subgraphs(program, map(rewrite, program.entry.model.subgraphs)))


def on_reachable_subgraphs(rewrite: Callable[..., Subgraph], **settings: object) -> Pass:
    """A pass over the main graph and all that it calls: loop bodies, branches and the decompositions of composites."""

    def apply(program: Program) -> Program:
        model = program.entry.model
        reachable = set(model.reachable(program.entry.index))
        subgraphs = (rewrite(graph, **settings) if graph in reachable else graph for graph in model.subgraphs)
        return with_subgraphs(program, subgraphs)

    return Pass(rewrite.__name__, apply)


def with_subgraphs(program: Program, subgraphs: Iterable[Subgraph]) -> Program:
    model = replace(program.entry.model, subgraphs=tuple(subgraphs))
    return program.with_entry(replace(program.entry, model=model))


def operators_of(program: Program) -> set[Op]:
    return {op for graph in program.entry.model.subgraphs for op in graph.ops}
