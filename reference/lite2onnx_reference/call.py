"""What a kernel may know beyond its operands and options."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from lite2onnx.errors import InputError
from lite2onnx.limits import Limits
from lite2onnx.model import Array, DType, Op, Subgraph, Tensor
from lite2onnx_reference.quantization import QuantizedType


def require(condition: object, problem: str) -> None:
    """Reject operands that LiteRT rejects. The driver says which operator it was."""
    if not condition:
        raise InputError(problem)


@dataclass
class State:
    """What a model remembers between runs. Arrays are replaced, never changed, so a shallow copy is a snapshot."""

    variables: dict[tuple[int, int], Array] = field(default_factory=dict)
    """By subgraph and tensor."""
    resources: dict[Hashable, Array] = field(default_factory=dict)
    initialized: set[int] = field(default_factory=set)
    """The subgraphs that CALL_ONCE has run."""

    def copy(self) -> "State":
        return State(dict(self.variables), dict(self.resources), set(self.initialized))


class Run(Protocol):
    """One run of a model."""

    state: State
    limits: Limits
    rounding: bool

    def subgraph(self, index: int, inputs: Sequence[Array]) -> list[Array]: ...

    def count_trip(self) -> None: ...


@dataclass
class Call:
    """One execution of one operator."""

    run: Run
    graph: Subgraph
    op: Op
    updates: dict[int, Array] = field(default_factory=dict)
    """New values for the variables among the operands, by position. The kernel fills this in."""

    def operand(self, position: int) -> Tensor:
        index = self.op.inputs[position]
        if index is None:
            raise InputError(f"operand {position} is missing")
        return self.graph.tensors[index]

    def result(self, position: int = 0) -> Tensor:
        return self.graph.tensors[self.op.outputs[position]]

    def result_integers(self, position: int = 0) -> DType:
        """The type of a result that holds indices or sizes."""
        require(self.result(position).dtype.kind == "i", f"its indices cannot be {self.result(position).type_name}")
        return self.result(position).dtype

    def check_size(self, shape: Iterable[int], dtype: DType) -> None:
        """To be called before allocating anything whose size the model chooses."""
        shape = tuple(shape)
        require(min(shape, default=0) >= 0, f"the shape {list(shape)} has a negative size")
        self.run.limits.check_tensor(shape, dtype.itemsize, f"a tensor of shape {list(shape)}")

    def full(self, shape: Iterable[int], value: Array | float, dtype: DType) -> Array:
        shape = tuple(shape)
        self.check_size(shape, dtype)
        return np.full(shape, value, dtype)

    def zero(self, like: Array) -> int:
        """The value of the result's type that stands for 0."""
        quantization = self.result().quantization
        return int(quantization.zero_point.flat[0]) if quantization and like.dtype.kind in "iu" else 0

    def snap(self, real: Array, qtype: QuantizedType | None) -> Array:
        """What is left of `real` after LiteRT has held it in an integer."""
        if qtype is None:
            return real
        return np.asarray(qtype.steps(real) * qtype.scale) if self.run.rounding else qtype.clamp(real)
