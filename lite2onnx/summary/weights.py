"""Which constants are weights, and their statistics."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lite2onnx.model import Array, Op, Subgraph, Tensor
from lite2onnx.model.constants import Weights
from lite2onnx.model.operators import facts

_CHUNK = 1 << 16


@dataclass(frozen=True)
class Weight:
    name: str
    shape: tuple[int, ...]
    dtype: str
    """As stored, such as "float16" or "int4"."""
    size: int
    bytes: int
    """In the file, which for sparse weights is less than their size suggests."""
    _tensor: Tensor = field(repr=False, compare=False)

    @classmethod
    def of(cls, tensor: Tensor) -> "Weight":
        shape = tensor.default_shape
        return cls(tensor.name, shape, tensor.type_name.lower(), math.prod(shape), tensor.stored_bytes, tensor)

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("name", "shape", "dtype", "size", "bytes", "mean", "std")}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Weight":
        """A weight that has its statistics already, and so needs no tensor."""
        weight = object.__new__(cls)
        vars(weight).update(values)
        return weight

    @cached_property
    def mean(self) -> float:
        """The mean of the real numbers that the weights stand for, or of their magnitudes if they are complex."""
        with np.errstate(all="ignore"):
            return sum(float(chunk.sum()) for chunk in _reals(self._tensor)) / self.size

    @cached_property
    def std(self) -> float:
        with np.errstate(all="ignore"):
            squares = sum(float(np.square(chunk - self.mean).sum()) for chunk in _reals(self._tensor))
        return math.sqrt(squares / self.size)


class WeightTable:
    """Gives each weight to the first operator that uses it, however many tensors and subgraphs share its bytes."""

    def __init__(self) -> None:
        self._weights: dict[Hashable, Weight] = {}

    @property
    def weights(self) -> tuple[Weight, ...]:
        return tuple(self._weights.values())

    def parameters(self, graph: Subgraph) -> Iterator[int | None]:
        """The count for each operator. None for one that only unpacks a constant, which is done once, on loading."""
        stored = {index: tensor for index, tensor in enumerate(graph.tensors) if tensor.data is not None}
        for op in graph.ops:
            is_unary = len(op.operands) == len(op.outputs) == 1
            if facts(op.name).unpacks and is_unary and op.operands[0] in stored:
                stored[op.outputs[0]] = stored[op.operands[0]]
                yield None
                continue
            constants = ((position, stored[index]) for position, index in enumerate(op.inputs) if index in stored)
            yield sum(self._enter(tensor) for position, tensor in constants if _is_weight(tensor, op, position))

    def _enter(self, tensor: Tensor) -> int:
        assert tensor.data is not None
        key = tensor.data.__array_interface__["data"][0], tensor.data.nbytes
        if key in self._weights or not tensor.data.size:
            return 0
        self._weights[key] = Weight.of(tensor)
        return tensor.data.size


def _is_weight(tensor: Tensor, op: Op, position: int) -> bool:
    """Plain integers are shapes, axes and indices, unless a convolution, a product or a cell computes with them."""
    if tensor.dtype.kind in "fc" or tensor.quantization is not None:
        return True
    return facts(op.name).work == "products" and position > 0 and not tensor.dtype.hasobject


def _reals(tensor: Tensor) -> Iterator[Array]:
    """A constant's real numbers in small pieces, since a whole embedding table in float64 may not fit."""
    data, scale, zero_point = Weights(tensor).parts()
    arrays = [np.abs(data) if data.dtype.kind == "c" else data, scale, zero_point]
    pieces = np.nditer(arrays, ["external_loop", "buffered"], op_dtypes=["f8"] * 3, buffersize=_CHUNK)
    return ((stored - zero_point) * scale for stored, scale, zero_point in pieces)
