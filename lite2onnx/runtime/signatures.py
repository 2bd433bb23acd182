"""The signatures of one model, which share its variables as they do in one LiteRT interpreter."""

import hashlib
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from lite2onnx.backends.session import Runs
from lite2onnx.errors import InputError
from lite2onnx.model import Array, Model, Op, Subgraph, Tensor
from lite2onnx.options import Options
from lite2onnx.program import Program
from lite2onnx_reference import Interpreter

Variable: TypeAlias = tuple[str, str]
"""A resource variable's container and name."""
R = TypeVar("R")


class Signatures(Generic[R]):
    """What the Runners of one model's signatures have in common."""

    def __init__(self, model: Model, options: Options) -> None:
        self.model = model
        self.keys = tuple(signature.key for signature in model.signatures)
        self._options = options
        self._runners: dict[int, R] = {}
        self._opening = threading.Lock()
        self._subgraphs = {signature.subgraph for signature in model.signatures}
        self._state = _State()

    def options_for(self, key: str) -> Options:
        """Those that name inputs and outputs belong to the signature that they were given for."""
        return replace(self._options, signature=key, shapes=None, outputs=None)

    def runner(self, subgraph: int, open_runner: Callable[[], R]) -> R:
        with self._opening:
            if subgraph not in self._runners:
                self._runners[subgraph] = open_runner()
            return self._runners[subgraph]

    def forget(self, subgraph: int, closed: R, *, everything: bool) -> list[R]:
        """Drop a runner that was closed. With `everything`, the others are dropped too, and returned."""
        with self._opening:
            if self._runners.get(subgraph) is closed:
                del self._runners[subgraph]
            return [self._runners.pop(index) for index in list(self._runners)] if everything else []

    def warning_for(self, program: Program) -> str | None:
        """For a Runner that is opened by itself."""
        own = _Uses.of(self.model, program.entry.index)
        for signature in self.model.signatures if own.reads else ():
            if variables := _Uses.of(self.model, signature.subgraph).writes & (own.reads.keys() - own.writes):
                names = ", ".join(repr(name) for _, name in sorted(variables))
                return (
                    f"this signature reads {names}, which only another one writes. Separate Runners do not share"
                    f" variables: use runner.signature({signature.key!r})"
                )
        return None

    def to_verify(self, program: Program) -> Program:
        """What only other signatures write would be zeros in every probe, so it starts from random numbers instead.

        `shared` puts the true first values back.
        """
        foreign = self._foreign(program)
        if not foreign:
            return program
        rng = np.random.default_rng(0)
        values = {variable: _random_like(rng, each.tensor) for variable, each in foreign.items()}
        return _with_first_values(program, values)

    def shared(self, session: Runs, program: Program, *, is_reference: bool = False) -> Runs:
        """A session of `to_verify(program)`, or the reference on `program`, with the variables of all the others."""
        if len(self._subgraphs | {program.entry.index}) < 2 or not _has_state(self.model):
            return session
        foreign = {} if is_reference else self._foreign(program)
        first = {variable: each.first for variable, each in foreign.items()}
        return _SharingSession(session, self._state, first)

    def _foreign(self, program: Program) -> dict[Variable, "_Foreign"]:
        """The variables in which a signature may find what no run of its own would put there."""
        own = _Uses.of(self.model, program.entry.index)
        others = self._subgraphs - {program.entry.index} if own.reads else ()
        written = {variable for index in others for variable in _Uses.of(self.model, index).assigned(self.model)}
        if written.isdisjoint(own.reads):
            return {}
        first = _first_values(program, own.initialisers)
        foreign = {}
        for variable in sorted(written & own.reads.keys()):
            tensor = own.reads[variable]
            if variable not in first:
                if variable in own.reads_first and None not in tensor.shape:
                    foreign[variable] = _Foreign(tensor, None)
            elif variable not in own.writes and first[variable].dtype == np.float32 and not first[variable].any():
                foreign[variable] = _Foreign(replace(tensor, shape=first[variable].shape), first[variable])
        return foreign


class _Foreign(NamedTuple):
    tensor: Tensor
    first: Array | None
    """None if the variable has no value until another signature has run."""


@dataclass
class _State:
    values: dict[Hashable, Any] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)


class _SharingSession:
    def __init__(self, session: Runs, state: _State, first: dict[Variable, Array | None]) -> None:
        self._session = session
        self._state = state
        self._first = first
        session.keep_state_in(state.values)

    def run(self, arrays: Sequence[Array], cancel: threading.Event | None = None) -> list[Array]:
        with self._state.lock:
            for variable in self._first.keys() - self._state.values.keys():
                if self._first[variable] is None:
                    raise InputError(f"the variable {variable[1]!r} has no value yet; run a signature that assigns it")
                self._state.values[variable] = self._first[variable]
            return self._session.run(arrays, cancel)

    def keep_state_in(self, values: dict[Hashable, Any]) -> None:
        self._session.keep_state_in(values)

    def reset(self) -> None:
        with self._state.lock:
            self._state.values.clear()

    def close(self) -> None:
        self._session.close()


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
        """By its initialisers too."""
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


def _has_state(model: Model) -> bool:
    return any(tensor.is_state for graph in model.subgraphs for tensor in graph.tensors)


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
    tensors: list[Tensor] = []
    ops = []
    for (container, name), constant in values.items():
        handle = len(tensors)
        tensors += [Tensor(name, np.dtype(object), (), type_name="RESOURCE"), constant]
        ops.append(Op("VAR_HANDLE", (), (handle,), {"container": container, "shared_name": name}))
        ops.append(Op("ASSIGN_VARIABLE", (handle, handle + 1), ()))

    graph = program.entry.graph
    after = max((position + 1 for position, op in enumerate(graph.ops) if op.name == "CALL_ONCE"), default=0)
    call = Op("CALL_ONCE", (), (), {"init_subgraph_index": len(program.entry.model.subgraphs)})
    entry = program.entry.with_graph(replace(graph, ops=(*graph.ops[:after], call, *graph.ops[after:])))
    subgraphs = (*entry.model.subgraphs, Subgraph("random first values", tuple(tensors), tuple(ops), (), ()))
    digest = hashlib.sha256(f"{entry.model.sha256} with random first values".encode()).hexdigest()
    return program.with_entry(replace(entry, model=replace(entry.model, subgraphs=subgraphs, sha256=digest)))
