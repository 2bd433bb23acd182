"""A TFLite model as plain, immutable data. Tensors are known by index: real files repeat and omit names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int | None, ...]
"""None is a dimension left open."""
ACTIVATION = "fused_activation_function"


@dataclass(frozen=True, eq=False)
class Quantization:
    """real = (stored - zero_point) * scale.

    `scale` (float32) and `zero_point` (int64) have one shape: [1] per tensor, [n] along `axis`, or, with a
    `block_size`, the tensor's own shape with one entry for each block of its last axis.
    """

    scale: Array
    zero_point: Array
    axis: int = 0
    block_size: int = 0
    block_shape: tuple[int, ...] = ()
    """The file's own blocks, where it gives their size along every axis."""

    @property
    def per_tensor(self) -> bool:
        return self.scale.size == 1


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    dtype: DType
    """Sub-byte integers are widened to 8 bits and bfloat16 to float32; types that NumPy lacks are `object`."""
    shape: Shape
    """As the file declares it. Only inputs, constants and variables are bound by it: LiteRT recomputes the rest."""
    data: Array | None = None
    """The read-only value of a constant, dense even where the file has it sparse."""
    quantization: Quantization | None = None
    is_variable: bool = False
    has_rank: bool = False
    """Set by converters that track shapes: tells a scalar from an unknown shape."""
    default_shape: tuple[int, ...] = ()
    """The shape that LiteRT allocates until it is told the open dimensions."""
    type_name: str = ""
    """The schema's name for the stored type, such as INT4 or RESOURCE."""
    stored_bytes: int = 0
    unsupported: str = ""
    """Why this tensor cannot be used, if it cannot."""
    stands_for: int | None = None
    """Set by a pass: a tensor whose elements this one holds, with more channels or with pixels packed together."""
    channels_of: tuple[int, tuple[int, ...]] | None = None
    """Set by a pass: a tensor, and which of its channels this one holds. The others were dropped."""
    steps_of: tuple[int, float] | None = None
    """Set by a pass: a quantized tensor whose steps this one counts, and the real value of one of them."""

    @classmethod
    def constant(cls, data: Array, quantization: Quantization | None = None) -> "Tensor":
        return cls("", data.dtype, data.shape, data, quantization, has_rank=True, default_shape=data.shape)

    @property
    def is_real(self) -> bool:
        """Whether it holds floats, or integers that stand for them."""
        return self.dtype.kind == "f" or self.quantization is not None

    @property
    def is_state(self) -> bool:
        return self.is_variable or self.type_name == "RESOURCE"


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    """The schema's name, such as CONV_2D, or a custom operator's own."""
    inputs: tuple[int | None, ...]
    """None is an optional operand left out."""
    outputs: tuple[int, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    """Every option, in snake case, with defaults filled in and enums by name."""
    explicit: frozenset[str] = frozenset()
    """The options that differ from their defaults. Whoever runs the operator must honour each, or refuse."""
    is_custom: bool = False
    version: int = 1
    intermediates: tuple[int, ...] = ()
    position: int = 0
    """Its place in the file, which stays when others are dropped."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """A composite's own options, which its decomposition has built in."""
    refusal: str = ""
    """The form of the operator that the reader could not lower, such as "with its axis computed at run time"."""

    def __str__(self) -> str:
        if self.name.startswith("INTERNAL_") and not self.is_custom:  # a pass made it of the one at that position
            return f"operator {self.position}"
        return f"operator {self.position} ({self.name})"

    @property
    def activation(self) -> str:
        return str(self.options.get(ACTIVATION, "NONE"))

    def operand(self, position: int | None) -> int | None:
        """None for an operand that is left out, at the end or in the middle."""
        return None if position is None or position >= len(self.inputs) else self.inputs[position]

    @cached_property
    def operands(self) -> tuple[int, ...]:
        """The inputs that are present."""
        return tuple(index for index in self.inputs if index is not None)

    @cached_property
    def callees(self) -> tuple[int, ...]:
        """The subgraphs that it runs."""
        if self.is_custom:
            return ()
        single = (value for name, value in self.options.items() if name.endswith("subgraph_index"))
        return (*single, *self.options.get("branch_subgraph_indices", ()))


@dataclass(frozen=True, eq=False)
class Subgraph:
    name: str
    tensors: tuple[Tensor, ...]
    ops: tuple[Op, ...]
    """In an order in which they can run."""
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True)
class Signature:
    key: str
    subgraph: int
    inputs: tuple[tuple[str, int], ...]
    """Pairs of name and tensor."""
    outputs: tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Normalization:
    """An input expects (pixel - mean) / std."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


@dataclass(frozen=True)
class Meaning:
    """What the publisher says of one input or output."""

    description: str = ""
    labels: tuple[str, ...] = ()
    labels_its_values: bool = False
    """Whether a label goes with a value, as with a detector's classes, rather than with a place on the last axis."""
    is_boxes: bool = False
    sample_rate: int | None = None
    tokenizer: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Metadata:
    """What the publisher says of the model."""

    about: Mapping[str, str] = field(default_factory=dict)
    """Its name, description, version, author and license, as far as they are given."""
    normalization: Mapping[int, Normalization] = field(default_factory=dict)
    """By the position of the input."""
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By the name of the packed file."""
    inputs: tuple[Meaning, ...] = ()
    outputs: tuple[Meaning, ...] = ()
    """As the publisher lists them, which may not be the model's order: see `meanings`."""


@dataclass(frozen=True, eq=False)
class Model:
    subgraphs: tuple[Subgraph, ...]
    signatures: tuple[Signature, ...] = ()
    metadata: Metadata = field(default_factory=Metadata)
    description: str = ""
    sha256: str = ""
    marks_ranks: bool = False
    """Whether its converter sets `Tensor.has_rank` at all."""

    def reachable(self, root: int) -> Iterator[Subgraph]:
        """Subgraph `root` and all that it calls, each once."""
        pending, seen = [root], {root}
        while pending:
            subgraph = self.subgraphs[pending.pop()]
            yield subgraph
            called = {callee for op in subgraph.ops for callee in op.callees} - seen
            pending += sorted(called)
            seen |= called
