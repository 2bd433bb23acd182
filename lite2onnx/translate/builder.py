"""What operator translators write with. It decides layout, dequantizes, casts and folds while it emits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lite2onnx.errors import UnsupportedError
from lite2onnx.limits import Limits
from lite2onnx.model import Array, DType, Shape, Tensor
from lite2onnx.translate import kernels, qdq
from lite2onnx.translate.entries import entries_of, moved_entries
from lite2onnx.translate.folding import can_fold, fold
from lite2onnx.translate.graph import Graph, element_type, infer
from lite2onnx.translate.layout import Order, inverse, natural, positive_axis, unit_axes, with_unit_axes, without
from lite2onnx.translate.target import Target
from lite2onnx.translate.value import Dim, Scalarlike, Value

Operand: TypeAlias = Scalarlike | Sequence[Dim] | None
"""A list becomes an int64 vector, and None an optional input left out."""


@dataclass(frozen=True)
class Site:
    """What the file declares of the operator being translated."""

    inputs: tuple[Tensor | None, ...] = ()
    outputs: tuple[Tensor, ...] = ()
    intermediates: tuple[Tensor, ...] = ()


class Builder:
    """Users' translators may rely on `emit`, `map`, `view` and `const`."""

    def __init__(self, graph: Graph, target: Target, limits: Limits, *, rounding: bool = True) -> None:
        self.graph = graph
        self.target = target
        self.limits = limits
        self.rounding = rounding
        """False when quantized tensors are computed in float and only clamped."""
        self.site = Site()
        self.largest_fold: float = 1 << 16
        """A constant that grows beyond this many elements stays a node, so that files stay small."""

    def const(self, data: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        array = np.asarray(data, dtype)
        return Value(self, array.dtype, array.shape, order=natural(array.ndim), data=array)

    def placeholder(self, name: str, dtype: DType, shape: Shape) -> Value:
        return Value(self, dtype, shape, name, natural(len(shape)))

    def emit(
        self, op_type: str, *inputs: Operand, order: Order | None = None, shape: Shape | None = None, **attributes: Any
    ) -> Value:
        """Add an ONNX node. It sees each input with its axes as the value lists them.

        `order` says that the result's axes are in that order of TFLite's. `shape`, in the node's own order, adds to
        what ONNX can infer.
        """
        return self.emit_many(op_type, *inputs, shapes=[shape], order=order, **attributes)[0]

    def emit_many(
        self,
        op_type: str,
        *inputs: Operand,
        shapes: Sequence[Shape | None],
        order: Order | None = None,
        **attributes: Any,
    ) -> list[Value]:
        operands = [self.view(operand) for operand in self._lift(op_type, inputs)]
        operands, encoding = qdq.prepare(self, op_type, operands)
        results = self._cast_around(op_type, operands, shapes, attributes)
        if encoding:
            results = [qdq.encoded(result, encoding) for result in results]
        return [result.transposed(inverse(order)) for result in results] if order else results

    def map(self, op_type: str, *inputs: Scalarlike | None, **attributes: Any) -> Value:
        """Add an elementwise node, with broadcasting, in whichever order its largest input already has."""
        operands = self._lift(op_type, inputs)
        rank = max(operand.rank for operand in operands if operand)
        laid_out = [x for x in operands if x and x.rank == rank and x.order != natural(rank)]
        if not laid_out:
            return self.emit(op_type, *operands, **attributes)
        order = min(laid_out, key=lambda x: len(unit_axes(x.shape))).order
        return self.emit(op_type, *(x and self._aligned(x, order) for x in operands), order=order, **attributes)

    def view(self, x: Value | None, order: Order | None = None) -> Any:
        """`x` with its axes in `order`, by default TFLite's. A tensor is transposed to each order at most once."""
        if x is None:
            return None
        x = x.transposed(order) if order else x
        if x.order == natural(x.rank):
            return x
        key = "view", x.name, x.order
        if key not in self.graph.memo:
            stored = qdq.integers(x.as_stored)
            moving = without(x.order, unit_axes(x.shape))
            if moving == natural(len(moving)) and x.shape.count(None) < 2 and 0 not in x.shape:
                moved = self.emit("Reshape", stored, [size or -1 for size in x.shape], shape=x.shape)
            else:
                moved = self.emit("Transpose", stored, perm=inverse(x.order))
            self.graph.memo[key] = moved.name
        return replace(x, name=self.graph.memo[key], order=natural(x.rank))

    def cast(self, x: Value, dtype: DTypeLike) -> Value:
        return x if x.dtype == dtype else self.map("Cast", x, to=element_type(np.dtype(dtype)))

    def vector(self, dims: Sequence[Dim]) -> Value:
        if not any(isinstance(dim, Value) for dim in dims):
            return self.const(np.array(dims, np.int64))
        return self.emit("Concat", *(self.reshape(self.scalar(dim), [1]) for dim in dims), axis=0)

    def scalar(self, dim: Dim) -> Value:
        return dim if isinstance(dim, Value) else self.const(dim, np.int64)

    def elements(self, x: Value) -> list[Dim]:
        """The entries of a small integer tensor, in row-major order."""
        if x.is_constant:
            return list(x.ints())
        if (entries := entries_of(x)) is not None:
            return [self.cast(self.reshape(e, []), np.int64) if isinstance(e, Value) else int(e) for e in entries.flat]
        if x.size is None or x.size > 1024:
            raise UnsupportedError("a list of sizes or indices has a length that is not known before run time")
        flat = self.cast(self.reshape(x, [x.size]), np.int64)
        return [self.emit("Gather", flat, self.scalar(position)) for position in range(x.size)]

    def reshape(self, x: Value, dims: Sequence[Dim]) -> Value:
        if known(dims).count(None) == 1 and all(size is None or size > 0 for size in known(dims)):
            dims = [size or -1 for size in known(dims)]  # the one open size follows from the others
        shape = _resolved(dims, x.size)
        if None not in known(dims) and shape.count(None) < 2 and _without_units(shape) == _without_units(x.shape):
            # Only unit axes come and go, so the data may stay in the order that it has.
            if shape == x.shape:
                return x
            order = with_unit_axes(without(x.order, unit_axes(x.shape)), unit_axes(shape))
            stored = [-1 if shape[axis] is None else shape[axis] or 0 for axis in order]
            return self.emit("Reshape", x.as_stored, stored, order=order, allowzero=int(0 in shape))
        may_be_empty = 0 in shape or None in known(dims)
        target = [dim if size is None else size for size, dim in zip(shape, dims, strict=True)]
        return self.emit("Reshape", x, target, shape=shape, allowzero=int(may_be_empty))

    def squeeze(self, x: Value, axes: Sequence[int]) -> Value:
        gone = {positive_axis(axis, x.rank) for axis in axes}
        if not gone:
            return x
        return self.emit("Squeeze", x.as_stored, sorted(map(x.axis, gone)), order=without(x.order, gone))

    def unsqueeze(self, x: Value, axes: Sequence[int]) -> Value:
        new = {positive_axis(axis, x.rank + len(axes)) for axis in axes}
        if not new:
            return x
        order = with_unit_axes(x.order, new)
        return self.emit("Unsqueeze", x.as_stored, sorted(map(order.index, new)), order=order)

    def name_of(self, x: Value | None) -> str:
        return "" if x is None else x.name if x.data is None else self.graph.initializer(x.data)

    def _lift(self, op_type: str, inputs: Sequence[Operand]) -> list[Value | None]:
        peers = (inputs[position] for position in kernels.data_inputs(op_type, len(inputs)))
        dtype = next((peer.dtype for peer in peers if isinstance(peer, Value)), np.dtype(np.float32))
        return [self._as_value(operand, dtype) for operand in inputs]

    def _as_value(self, operand: Operand, dtype: DType) -> Value | None:
        if operand is None or isinstance(operand, Value):
            return operand
        if isinstance(operand, Sequence):
            return self.vector(operand)
        return self.const(operand, None if isinstance(operand, np.ndarray) else dtype)

    def _aligned(self, x: Value, order: Order) -> Value:
        if not x.rank:
            return x
        x = self.unsqueeze(x, range(len(order) - x.rank)).transposed(order)
        # Core ML takes a PRelu's slope only as [C, 1, 1].
        return self.squeeze(x, [0]) if x.is_constant and x.shape[0] == 1 else x

    def _cast_around(
        self, op_type: str, operands: list[Value | None], shapes: Sequence[Shape | None], attributes: dict[str, Any]
    ) -> list[Value]:
        positions = kernels.data_inputs(op_type, len(operands))
        dtype = next((x.dtype for position in positions if (x := operands[position])), None)
        if dtype is None or (working := kernels.working_dtype(dtype, self.target.kernel_types.get(op_type))) == dtype:
            return self.node(op_type, operands, shapes, attributes)
        widened = [self.cast(x, working) if x and position in positions else x for position, x in enumerate(operands)]
        first, *others = self.node(op_type, widened, shapes, attributes)
        return [first if op_type in kernels.KEEP_THEIR_RESULT_TYPE else self.cast(first, dtype), *others]

    def node(
        self, op_type: str, inputs: Sequence[Value | None], shapes: Sequence[Shape | None], attributes: dict[str, Any]
    ) -> list[Value]:
        """Add exactly this node, or fold it. Its inputs are plain: in their natural order, and not quantized."""
        inferred = infer(op_type, [(x.dtype, x.shape, x.data) if x else None for x in inputs], len(shapes), attributes)
        results = [
            self.placeholder("", dtype, _merged(op_type, found, given))
            for (dtype, found), given in zip(inferred, shapes, strict=True)
        ]
        for result in results:
            self.limits.check_tensor(result.shape, result.dtype.itemsize, "a computed tensor")
        first = results[0]
        if can_fold(op_type) and first.size is not None and all(x.is_constant for x in inputs if x):
            arrays: list[Array | None] = [x.data if x else None for x in inputs]
            if first.size <= max(self.largest_fold, sum(array.size for array in arrays if array is not None)):
                return [self.const(fold(op_type, arrays, attributes, first.dtype, first.shape))]
        entries = moved_entries(op_type, inputs, attributes, first)
        if entries is not None and not any(isinstance(entry, Value) for entry in entries.flat):
            return [self.const(entries.astype(np.int64).astype(first.dtype))]
        if op_type in ("Reshape", "Squeeze", "Unsqueeze") and (x := inputs[0]) and _has_fixed_target(inputs, first):
            results = [self._reshaped(x, first)]
        else:
            names = self.graph.add(op_type, list(map(self.name_of, inputs)), len(results), attributes)
            results = [replace(result, name=name) for result, name in zip(results, names, strict=True)]
        if entries is not None:
            self.graph.memo["entries", results[0].name] = entries
        return results

    def _reshaped(self, x: Value, like: Value) -> Value:
        """A run of reshapes becomes one node, or none."""
        source: Value = self.graph.memo.get(("reshaped", x.name), x)
        if None not in (source.size, like.size) and source.size != like.size:
            raise ValueError(f"{list(x.shape)} cannot be reshaped to {list(like.shape)}")
        if source.shape == like.shape:
            return source
        target = self.graph.initializer(np.array([size or -1 for size in like.shape], np.int64))
        (name,) = self.graph.add("Reshape", [self.name_of(source), target], 1, {})
        self.graph.memo["reshaped", name] = source
        return replace(like, name=name)


def known(dims: Sequence[Dim]) -> Shape:
    return tuple(None if isinstance(dim, Value) else dim for dim in dims)


def _has_fixed_target(inputs: Sequence[Value | None], result: Value) -> bool:
    return all(x and x.is_constant for x in inputs[1:]) and result.shape.count(None) < 2 and 0 not in result.shape


def _without_units(shape: Shape) -> list[int | None]:
    return [size for size in shape if size != 1]


def _resolved(dims: Sequence[Dim], size: int | None) -> Shape:
    """A reshape's result, with -1 worked out where it can be."""
    shape = known(dims)
    if size is None or None in shape:
        return tuple(None if dim == -1 else dim for dim in shape)
    return np.broadcast_to(False, size).reshape([dim or 0 for dim in shape]).shape


def _merged(op_type: str, inferred: Shape | None, given: Shape | None) -> Shape:
    if inferred is not None and given is not None:
        shape: Shape | None = tuple(b if a is None else a for a, b in zip(inferred, given, strict=True))
    else:
        shape = given if inferred is None else inferred
    if shape is None:
        raise UnsupportedError(f"the rank of a {op_type}'s result is not known before run time")
    if any(size is not None and size < 0 for size in shape):
        raise ValueError(f"a result would have the shape {list(shape)}")
    return shape
