"""What a model takes and gives: the chosen graph, and its inputs and outputs by name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from lite2onnx.errors import InputError
from lite2onnx.model import DType, Meaning, Model, Normalization, Op, Shape, Signature, Subgraph, Tensor, meanings
from lite2onnx.options import Options

_PUBLISHED = ("description", "labels", "sample_rate", "tokenizer")


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output. For a quantized one, real = (stored - zero_point) * scale."""

    __module__ = "lite2onnx"
    name: str
    shape: Shape
    """None is a dimension left open."""
    dtype: DType
    scale: float | None = None
    zero_point: int | None = None
    description: str = field(default="", repr=False, compare=False)
    """This and the following come from the model's metadata."""
    labels: tuple[str, ...] = field(default=(), repr=False, compare=False)
    """One for each place on the last axis; for a detector's classes, one for each value."""
    sample_rate: int | None = field(default=None, repr=False, compare=False)
    tokenizer: Mapping[str, str] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, name: str, tensor: Tensor) -> "TensorInfo":
        quantization = tensor.quantization
        if quantization is None or not quantization.per_tensor:
            return cls(name, tensor.shape, tensor.dtype)
        return cls(name, tensor.shape, tensor.dtype, quantization.scale.item(), quantization.zero_point.item())

    def published(self) -> dict[str, Any]:
        """The fields that the metadata has filled."""
        return {name: value for name in _PUBLISHED if (value := getattr(self, name))}

    def __str__(self) -> str:
        return f"{self.name}: {describe(self.dtype, self.shape)}"


Distribution: TypeAlias = Literal["uniform", "normal"]
"""From 0 up to 1; and with mean 0 and standard deviation 1."""


class Noise(NamedTuple):
    """An input that stands for a random operator."""

    input: str
    distribution: Distribution


@dataclass(frozen=True, eq=False)
class Entry:
    """A model, and the graph in it that is called from outside."""

    model: Model
    index: int
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    resized: bool = False
    """An input's fixed dimension was overridden, so the shapes that the file declares no longer hold."""
    input_meanings: Mapping[str, Meaning] = field(default_factory=dict)
    output_meanings: Mapping[str, Meaning] = field(default_factory=dict)
    """By name, so that they outlast any change to the order."""
    noise: tuple[Noise, ...] = ()
    """The last of the inputs."""

    @property
    def graph(self) -> Subgraph:
        return self.model.subgraphs[self.index]

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return self._infos(self.input_names, self.graph.inputs, self.input_meanings)

    @property
    def own_inputs(self) -> tuple[TensorInfo, ...]:
        """The inputs that a caller gives. Any others are noise."""
        return self.inputs[: len(self.input_names) - len(self.noise)]

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return self._infos(self.output_names, self.graph.outputs, self.output_meanings)

    @property
    def normalization(self) -> dict[str, Normalization]:
        """What the publisher says that inputs expect, by their names."""
        published = self.model.metadata.normalization
        return {name: published[position] for position, name in enumerate(self.input_names) if position in published}

    @cached_property
    def _inputs_are_fixed(self) -> bool:
        return all(None not in info.shape for info in self.inputs)

    def trusts_shape(self, tensor: Tensor) -> bool:
        """Whether a result's declared shape holds. Old converters write placeholders as if they were real sizes."""
        return not self.resized and (None in tensor.shape or (tensor.has_rank and self._inputs_are_fixed))

    def _infos(
        self, names: Sequence[str], indices: Sequence[int], meant: Mapping[str, Meaning]
    ) -> tuple[TensorInfo, ...]:
        infos = [TensorInfo.of(name, self.graph.tensors[index]) for name, index in zip(names, indices, strict=True)]
        return tuple(_explained(info, meant[info.name]) if info.name in meant else info for info in infos)

    def with_graph(self, graph: Subgraph) -> "Entry":
        subgraphs = tuple(graph if i == self.index else other for i, other in enumerate(self.model.subgraphs))
        return replace(self, model=replace(self.model, subgraphs=subgraphs))


def describe(dtype: DType, shape: Iterable[int | None]) -> str:
    name = "string" if np.dtype(dtype).kind == "O" else np.dtype(dtype).name
    return f"{name}[{', '.join('?' if size is None else str(size) for size in shape)}]"


def select(model: Model, options: Options) -> Entry:
    """Apply `signature`, `shapes` and `outputs`."""
    signature = _signature(model, options.signature)
    graph = model.subgraphs[signature.subgraph]
    entry = Entry(
        model,
        signature.subgraph,
        _names(graph, graph.inputs, signature.inputs, "input"),
        _names(graph, graph.outputs, signature.outputs, "output"),
    )
    if signature.subgraph == 0:  # metadata describes no other
        entry = _with_meanings(entry)
    if options.shapes:
        entry = _with_shapes(entry, options.shapes)
    return _with_outputs(entry, options.outputs) if options.outputs else entry


def unique(name: str, taken: set[str]) -> str:
    """`name`, with a number if it is taken. The result is added to `taken`."""
    candidate, number = name, 0
    while candidate in taken:
        number = number + 1 if number < 100 else max(number + 1, len(taken))  # or a hostile file takes for ever
        candidate = f"{name}_{number}"
    taken.add(candidate)
    return candidate


def without_dead_ops(graph: Subgraph, keeps: Callable[[Op], bool] = lambda _: False) -> Subgraph:
    """Only the operators that feed an output or touch state, and any others that it `keeps`."""
    needed, kept = set(graph.outputs), []
    for op in reversed(graph.ops):
        operands = [graph.tensors[index] for index in op.operands]
        has_effect = op.callees or keeps(op) or any(tensor.is_state for tensor in operands)
        if has_effect or not needed.isdisjoint(op.outputs):
            needed.update(op.operands)
            kept.append(op)
    return replace(graph, ops=tuple(reversed(kept)))


def _signature(model: Model, key: str | None) -> Signature:
    if key is None:
        return next((s for s in model.signatures if s.subgraph == 0), Signature("", 0, (), ()))
    keys = [signature.key for signature in model.signatures]
    return model.signatures[_position(key, keys, "signature")]


def _position(name: str, names: Sequence[str], kind: str) -> int:
    if name not in names:
        raise InputError(f"the model has no {kind} {name!r}; it has {', '.join(map(repr, names)) or 'none'}")
    return names.index(name)


def _names(graph: Subgraph, indices: Sequence[int], named: Sequence[tuple[str, int]], kind: str) -> tuple[str, ...]:
    # A tensor that is listed twice may have two names in the signature.
    aliases: dict[int, list[str]] = {}
    for name, index in named:
        aliases.setdefault(index, []).append(name)
    taken: set[str] = set()
    wanted = (aliases[index].pop(0) if aliases.get(index) else graph.tensors[index].name for index in indices)
    return tuple(unique(name or f"{kind}_{position}", taken) for position, name in enumerate(wanted))


def _with_meanings(entry: Entry) -> Entry:
    metadata = entry.model.metadata
    inputs = zip(entry.input_names, meanings.of_inputs(entry.graph, metadata.inputs), strict=False)
    outputs = zip(entry.output_names, meanings.of_outputs(entry.graph, metadata.outputs), strict=False)
    return replace(entry, input_meanings=dict(inputs), output_meanings=dict(outputs))


def _explained(info: TensorInfo, meaning: Meaning) -> TensorInfo:
    return replace(info, **{name: getattr(meaning, name) for name in _PUBLISHED})


def _with_shapes(entry: Entry, shapes: Mapping[str, Sequence[int | None]]) -> Entry:
    tensors, resized = list(entry.graph.tensors), False
    for name, shape in shapes.items():
        index = entry.graph.inputs[_position(name, entry.input_names, "input")]
        old = tensors[index]
        if (old.shape or old.has_rank) and len(shape) != len(old.shape):
            raise InputError(f"input {name!r} is {describe(old.dtype, old.shape)}; {list(shape)} has another rank")
        resized |= not old.shape or any(was not in (None, now) for was, now in zip(old.shape, shape, strict=True))
        defaults = old.default_shape or (1,) * len(shape)
        default_shape = tuple(size or default for size, default in zip(shape, defaults, strict=False))
        tensors[index] = replace(old, shape=tuple(shape), has_rank=True, default_shape=default_shape)
    return replace(entry.with_graph(replace(entry.graph, tensors=tuple(tensors))), resized=resized)


def _with_outputs(entry: Entry, names: Sequence[str]) -> Entry:
    names = tuple(dict.fromkeys(names))
    outputs = tuple(entry.graph.outputs[_position(name, entry.output_names, "output")] for name in names)
    return replace(entry.with_graph(without_dead_ops(replace(entry.graph, outputs=outputs))), output_names=names)
