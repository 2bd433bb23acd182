"""The variables that one signature of a model reads, and another writes."""

import hashlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from lite2onnx.model import Array, Model, Op, Subgraph, Tensor
from lite2onnx.model.editor import Editor
from lite2onnx.program import Program
from lite2onnx_reference import Interpreter

Variable: TypeAlias = tuple[str, str]
"""A resource variable's container and name."""


class Foreign(NamedTuple):
    """A variable in which a signature may find what no run of its own would put there."""

    tensor: Tensor
    first: Array | None
    """None if the variable has no value until another signature has run."""


def foreign_variables(program: Program) -> dict[Variable, Foreign]:
    model = program.entry.model
    own = _Uses.of(model, program.entry.index)
    others = {signature.subgraph for signature in model.signatures} - {program.entry.index} if own.reads else ()
    written = {variable for index in others for variable in _Uses.of(model, index).assigned(model)}
    if written.isdisjoint(own.reads):
        return {}
    first = _first_values(program, own.initialisers)
    foreign = {}
    for variable in sorted(written & own.reads.keys()):
        tensor = own.reads[variable]
        if variable not in first:
            if variable in own.reads_first and None not in tensor.shape:
                foreign[variable] = Foreign(tensor, None)
        elif variable not in own.writes and first[variable].dtype == np.float32 and not first[variable].any():
            foreign[variable] = Foreign(replace(tensor, shape=first[variable].shape), first[variable])
    return foreign


def with_random_values(program: Program, foreign: dict[Variable, Foreign]) -> Program:
    """The program to verify. Its `foreign` variables would be zeros in every probe, so they start from noise."""
    rng = np.random.default_rng(0)
    values = {variable: _random_like(rng, each.tensor) for variable, each in foreign.items()}
    return _with_first_values(program, values) if values else program


def warning_if_alone(program: Program) -> str | None:
    """What to tell the user who opens this signature in a Runner by itself."""
    model = program.entry.model
    own = _Uses.of(model, program.entry.index)
    only_read = own.reads.keys() - own.writes
    for signature in model.signatures if only_read else ():
        if variables := _Uses.of(model, signature.subgraph).writes & only_read:
            names = ", ".join(repr(name) for _, name in sorted(variables))
            return (
                f"this signature reads {names}, which only another one writes. Separate Runners do not share"
                f" variables: use runner.signature({signature.key!r})"
            )
    return None


@dataclass
class _Uses:
    """What a subgraph, and all that it calls, does with resource variables. Its initialisers are not counted."""

    reads: dict[Variable, Tensor] = field(default_factory=dict)
    reads_first: set[Variable] = field(default_factory=set)
    """Read before any operator assigns them."""
    writes: set[Variable] = field(default_factory=set)
    initialisers: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, model: Model, index: int) -> "_Uses":
        uses = cls()
        for op, graph, variable in _accesses(model, index, {}, set()):
            if variable is None:
                uses.initialisers += op.callees
            elif op.name == "ASSIGN_VARIABLE":
                uses.writes.add(variable)
            elif op.outputs:
                uses.reads[variable] = graph.tensors[op.outputs[0]]
                uses.reads_first |= {variable} - uses.writes
        return uses

    def assigned(self, model: Model) -> set[Variable]:
        """The variables that it writes, or that its initialisers do."""
        return self.writes.union(*(_Uses.of(model, index).writes for index in self.initialisers))


def _accesses(
    model: Model, index: int, given: dict[int, Variable], seen: set[Hashable]
) -> Iterator[tuple[Op, Subgraph, Variable | None]]:
    """Each read and assignment with its variable, and each CALL_ONCE. `given` are the handles among the inputs."""
    if (visit := (index, *given.items())) in seen:
        return
    seen.add(visit)
    graph = model.subgraphs[index]
    handles = dict(given)
    for op in graph.ops:
        if op.name == "VAR_HANDLE" and not op.is_custom:
            handles |= dict.fromkeys(op.outputs, (op.options["container"], op.options["shared_name"]))
        elif op.name in ("READ_VARIABLE", "ASSIGN_VARIABLE") and op.operands and op.operands[0] in handles:
            yield op, graph, handles[op.operands[0]]
        elif op.name == "CALL_ONCE":
            yield op, graph, None
        else:
            for callee in op.callees:
                # From the end, since an IF's condition comes first and is not passed on.
                pairs = zip(reversed(model.subgraphs[callee].inputs), reversed(op.operands), strict=False)
                yield from _accesses(model, callee, {inner: handles[x] for inner, x in pairs if x in handles}, seen)
            if op.name == "WHILE":
                handles |= {y: handles[x] for x, y in zip(op.operands, op.outputs, strict=False) if x in handles}


def _first_values(program: Program, initialisers: Sequence[int]) -> dict[Hashable, Array]:
    values: dict[Hashable, Array] = {}
    for index in initialisers:
        interpreter = Interpreter(program.entry.model, index, limits=program.limits)
        interpreter.run([])
        values |= interpreter.state.resources
    return values


def _random_like(rng: np.random.Generator, tensor: Tensor) -> Tensor:
    """Integers may be indices, so they are zeros."""
    shape = tuple(size or 0 for size in tensor.shape)
    data = rng.random(shape) if tensor.dtype.kind == "f" else np.zeros(shape)
    return replace(tensor, data=np.asarray(data, tensor.dtype), default_shape=shape)


def _with_first_values(program: Program, values: dict[Variable, Tensor]) -> Program:
    """One more initialiser, which runs after the model's own."""
    editor = Editor()
    for (container, name), constant in values.items():
        handle = editor.new(Tensor(name, np.dtype(object), (), type_name="RESOURCE"))
        editor.add("VAR_HANDLE", (), handle, container=container, shared_name=name)
        editor.ops.append(Op("ASSIGN_VARIABLE", (handle, editor.new(constant)), ()))

    graph = program.entry.graph
    after = max((position + 1 for position, op in enumerate(graph.ops) if op.name == "CALL_ONCE"), default=0)
    call = Op("CALL_ONCE", (), (), {"init_subgraph_index": len(program.entry.model.subgraphs)})
    entry = program.entry.with_graph(replace(graph, ops=(*graph.ops[:after], call, *graph.ops[after:])))
    subgraphs = (*entry.model.subgraphs, editor.result(name="random first values"))
    digest = hashlib.sha256(f"{entry.model.sha256} with random first values".encode()).hexdigest()
    return program.with_entry(replace(entry, model=replace(entry.model, subgraphs=subgraphs, sha256=digest)))
