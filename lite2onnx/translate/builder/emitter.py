"""What operator translators write with. It decides layout, dequantizes, casts and folds while it emits."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.limits import Limits
from lite2onnx.model import DType, Shape
from lite2onnx.translate import kernels
from lite2onnx.translate.builder import qdq
from lite2onnx.translate.builder.entries import entries_of, moved_entries
from lite2onnx.translate.builder.folding import can_fold, fold
from lite2onnx.translate.builder.graph import Graph
from lite2onnx.translate.builder.layout import (
    NCHW,
    Order,
    inverse,
    natural,
    positive_axis,
    unit_axes,
    with_unit_axes,
    without,
)
from lite2onnx.translate.builder.nodes import element_type, infer
from lite2onnx.translate.builder.value import Dim, Scalarlike, Value, each_present
from lite2onnx.translate.target import Target

Operand: TypeAlias = Scalarlike | Sequence[Dim] | None
"""A list becomes an int64 vector, and None an optional input left out."""


_LARGEST_FOLD = 1 << 16
"""A constant that grows beyond this many elements stays a node, so that files stay small."""


class Builder:
    """Users' translators may rely on `emit`, `map`, `view` and `const`."""

    __module__ = "lite2onnx"

    def __init__(
        self, graph: Graph, target: Target, limits: Limits, *, rounding: bool = True, compact: bool = False
    ) -> None:
        self.graph = graph
        self.target = target
        self.limits = limits
        self.rounding = rounding
        """False when quantized tensors are computed in float and only clamped."""
        self.holds_integers = rounding and target.integer_kernels
        """Whether quantized tensors are integers in the graph."""
        self.compact = compact
        """Whether quantized weights are decoded by nodes, and not now."""
        self._largest_fold: float = _LARGEST_FOLD
        self._rules_in_use: set[str] = set()

    @contextlib.contextmanager
    def folding_any_size(self) -> Iterator[None]:
        """For values that must be constants, however large."""
        outer = self._largest_fold, self.compact
        self._largest_fold = math.inf
        self.compact = False
        try:
            yield
        finally:
            self._largest_fold, self.compact = outer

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
        operands, qtype = qdq.prepare(self, op_type, operands)
        results = self._cast_around(op_type, operands, shapes, attributes)
        qdq.keep_rounding(self, op_type, operands, results)
        if qtype:
            results = [qdq.encoded(result, qtype) for result in results]
        return [result.transposed(inverse(order)) for result in results] if order else results

    def map(self, op_type: str, *inputs: Scalarlike | None, **attributes: Any) -> Value:
        """Add an elementwise node, with broadcasting, in whichever order its largest input already has."""
        operands = self._lift(op_type, inputs)
        present = [x for x in operands if x is not None]
        rank = max(x.rank for x in present)
        reordered = [x for x in present if x.rank == rank and x.order != natural(rank)]
        if not reordered:
            return self.emit(op_type, *operands, **attributes)
        order = min(reordered, key=lambda x: len(unit_axes(x.shape))).order
        aligned = each_present(lambda x: self._aligned(x, order), operands)
        return self.emit(op_type, *aligned, order=order, **attributes)

    def view(self, x: Value | None, order: Order | None = None) -> Any:
        """`x` with its axes in `order`, by default TFLite's. A tensor is transposed to each order at most once."""
        if x is None:
            return None
        if order:
            x = x.transposed(order)
        if x.order == natural(x.rank):
            return x
        transposes = self.graph.memo.transposes
        if (x.name, x.order) not in transposes:
            transposes[x.name, x.order] = self._transpose(x).name
        return replace(x, name=transposes[x.name, x.order], order=natural(x.rank))

    def _transpose(self, x: Value) -> Value:
        stored = qdq.integers(x.as_stored)
        longer_axes = without(x.order, unit_axes(x.shape))
        moves_only_unit_axes = longer_axes == natural(len(longer_axes))
        is_dropped = self.target.channel_last and x.order in (NCHW, inverse(NCHW))
        if moves_only_unit_axes and not is_dropped and _is_reshape_target(x.shape):
            return self.emit("Reshape", stored, [size or -1 for size in x.shape], shape=x.shape)
        return self.emit("Transpose", stored, perm=inverse(x.order))

    def _as_in_memory(self, x: Value) -> Value:
        """An image that a node is about to reshape, in the order in which the runtime has it."""
        return self.view(x) if self.target.channel_last and x.order == NCHW else x

    def cast(self, x: Value, dtype: DTypeLike) -> Value:
        if x.dtype == dtype:
            return x
        if x.is_constant and x.dtype == np.float16 and np.dtype(dtype) == np.float32:
            # Half the operators of many models, so it skips inference.
            return self.const(x.array, dtype)
        return self.map("Cast", x, to=element_type(np.dtype(dtype)))

    def vector(self, dims: Sequence[Dim]) -> Value:
        if any(isinstance(dim, int) and not -(2**63) <= dim < 2**63 for dim in dims):
            raise Malformed("one of its sizes does not fit 64 bits")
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
            return [self._as_dim(entry) for entry in entries.flat]
        if x.size is None or x.size > 1024:
            raise UnsupportedError("a list of sizes or indices has a length that is not known before run time")
        flat = self.cast(self.reshape(x, [x.size]), np.int64)
        return [self.emit("Gather", flat, self.scalar(position)) for position in range(x.size)]

    def _as_dim(self, entry: Value | int) -> Dim:
        if isinstance(entry, Value):
            return self.cast(self.reshape(entry, []), np.int64)
        return int(entry)

    def reshape(self, x: Value, dims: Sequence[Dim]) -> Value:
        if x.size is not None and known(dims) == x.shape:
            return x
        if known(dims).count(None) == 1 and all(size is None or size > 0 for size in known(dims)):
            dims = [size or -1 for size in known(dims)]  # the one open size follows from the others
        shape = _resolved(dims, x.size)
        if None not in known(dims) and shape.count(None) < 2 and _without_units(shape) == _without_units(x.shape):
            # Only unit axes come and go, so the data may stay in the order that it has.
            if shape == x.shape:
                return x
            x = self._as_in_memory(x)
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
        x = self._as_in_memory(x)
        return self.emit("Squeeze", x.as_stored, sorted(map(x.axis, gone)), order=without(x.order, gone))

    def unsqueeze(self, x: Value, axes: Sequence[int]) -> Value:
        new = {positive_axis(axis, x.rank + len(axes)) for axis in axes}
        if not new:
            return x
        order = with_unit_axes(x.order, new)
        return self.emit("Unsqueeze", x.as_stored, sorted(map(order.index, new)), order=order)

    def name_of(self, x: Value | None) -> str:
        if x is None:
            return ""
        return x.name if x.data is None else self.graph.initializer(x.data)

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
        data = [x for position in positions if (x := operands[position]) is not None]
        if not data:
            return self.node(op_type, operands, shapes, attributes)
        dtype = data[0].dtype
        working = kernels.working_dtype(dtype, self.target.kernel_types.get(op_type))
        if working == dtype:
            return self.node(op_type, operands, shapes, attributes)
        for other in data:
            if other.dtype != dtype:  # the casts would hide it
                raise Malformed(f"its operands mix {dtype} and {other.dtype}")

        def keeping_order(x: Value) -> Value:
            """As int64, the upper half of uint64 would come first. This swaps the halves, there and back."""
            return x + np.iinfo(np.int64).min if dtype == np.uint64 and op_type in kernels.ORDERING else x

        widened = list(operands)
        for position in positions:
            if (x := operands[position]) is not None:
                widened[position] = keeping_order(self.cast(x, working))
        first, *others = self.node(op_type, widened, shapes, attributes)
        if op_type not in kernels.KEEP_THEIR_RESULT_TYPE:
            first = self.cast(keeping_order(first), dtype)
        return [first, *others]

    def node(
        self, op_type: str, inputs: Sequence[Value | None], shapes: Sequence[Shape | None], attributes: dict[str, Any]
    ) -> list[Value]:
        """Add this node or the target's equivalent, or fold it. Its inputs are in natural order, and not quantized."""
        results = self._described(op_type, inputs, shapes, attributes)
        first = results[0]
        if self._folds(op_type, inputs, first):
            arrays = each_present(lambda x: x.data, inputs)
            return [self.const(fold(op_type, arrays, attributes, first.dtype, first.shape))]
        entries = moved_entries(op_type, inputs, attributes, first)
        if entries is not None and not any(isinstance(entry, Value) for entry in entries.flat):
            return [self.const(entries.astype(np.int64).astype(first.dtype))]
        if (equivalent := self._by_rule(op_type, inputs, attributes)) is not None:
            results = [replace(equivalent, shape=_merged(op_type, equivalent.shape, first.shape))]
        elif _is_fixed_reshape(op_type, inputs, first) and inputs[0] is not None:
            results = [self._reshaped(inputs[0], first)]
        else:
            names = self.graph.add(op_type, list(map(self.name_of, inputs)), len(results), attributes)
            results = [replace(result, name=name) for result, name in zip(results, names, strict=True)]
        if entries is not None and not results[0].is_constant:
            self.graph.memo.entries[results[0].name] = entries
        return results

    def contrib(self, op_type: str, *inputs: Value | None, dtype: DType, shape: Shape, **attributes: Any) -> Value:
        """Add one of ONNX Runtime's own operators, whose result ONNX cannot infer. Its inputs are taken as stored."""
        names = [self.name_of(self.view(x)) for x in inputs]
        (name,) = self.graph.add(op_type, names, 1, attributes, domain="com.microsoft")
        return self.placeholder(name, dtype, shape)

    def _by_rule(self, op_type: str, inputs: Sequence[Value | None], attributes: dict[str, Any]) -> Value | None:
        """Inside its own rule, an operator is emitted as it is."""
        if op_type not in self.target.rules or op_type in self._rules_in_use:
            return None
        self._rules_in_use.add(op_type)
        try:
            result: Value | None = self.view(self.target.rules[op_type](self, *inputs, **attributes))
        finally:
            self._rules_in_use.remove(op_type)
        return result

    def _described(
        self, op_type: str, inputs: Sequence[Value | None], shapes: Sequence[Shape | None], attributes: dict[str, Any]
    ) -> list[Value]:
        """A node's results, with their types and shapes and no names yet."""
        described = each_present(lambda x: (x.dtype, x.shape, x.data), inputs)
        inferred = infer(op_type, described, len(shapes), attributes)
        results = []
        for (dtype, found), given in zip(inferred, shapes, strict=True):
            shape = _merged(op_type, found, given)
            self.limits.check_tensor(shape, dtype.itemsize, "a computed tensor")
            results.append(self.placeholder("", dtype, shape))
        return results

    def _folds(self, op_type: str, inputs: Sequence[Value | None], result: Value) -> bool:
        present = [x for x in inputs if x is not None]
        if not can_fold(op_type) or result.size is None or not all(x.is_constant for x in present):
            return False
        return result.size <= max(self._largest_fold, sum(x.size or 0 for x in present))

    def _reshaped(self, x: Value, like: Value) -> Value:
        """A run of reshapes becomes one node, or none."""
        sources = self.graph.memo.reshape_sources
        if x.name in sources:
            x = self.placeholder(sources[x.name][0], x.dtype, sources[x.name][1])
        if None not in (x.size, like.size) and x.size != like.size:
            raise Malformed(f"{list(x.shape)} cannot be reshaped to {list(like.shape)}")
        if x.shape == like.shape:
            return x
        target = self.graph.initializer(np.array(_reshape_target(x.shape, like.shape), np.int64))
        (name,) = self.graph.add("Reshape", [self.name_of(x), target], 1, {})
        sources[name] = x.name, x.shape
        return replace(like, name=name)


def known(dims: Sequence[Dim]) -> Shape:
    return tuple(None if isinstance(dim, Value) else dim for dim in dims)


def _is_fixed_reshape(op_type: str, inputs: Sequence[Value | None], result: Value) -> bool:
    if op_type not in ("Reshape", "Squeeze", "Unsqueeze"):
        return False
    return _is_reshape_target(result.shape) and all(x is not None and x.is_constant for x in inputs[1:])


def _is_reshape_target(shape: Shape) -> bool:
    """Reshape works out one open size by itself, and takes a 0 to mean "as before"."""
    return shape.count(None) < 2 and 0 not in shape


def _reshape_target(before: Shape, after: Shape) -> list[int]:
    """An open batch that stays is written as 0, which keeps its name. ONNX Runtime reuses buffers by those names."""
    target = [size or -1 for size in after]
    if before[:1] == after[:1] == (None,) and math.prod(size or 0 for size in before[1:]) == math.prod(target[1:]):
        target[0] = 0
    return target


def _without_units(shape: Shape) -> list[int | None]:
    return [size for size in shape if size != 1]


def _resolved(dims: Sequence[Dim], size: int | None) -> Shape:
    """A reshape's result, with -1 worked out where it can be."""
    shape = known(dims)
    if size is None or None in shape:
        return tuple(None if dim == -1 else dim for dim in shape)
    try:
        return np.broadcast_to(False, size).reshape([dim or 0 for dim in shape]).shape
    except ValueError as error:
        raise Malformed(f"{size} elements cannot have the shape {list(shape)}") from error


def _merged(op_type: str, inferred: Shape | None, given: Shape | None) -> Shape:
    shape = given if inferred is None else inferred
    if inferred is not None and given is not None:
        if len(inferred) != len(given):
            raise Malformed(f"a result would have rank {len(inferred)}, not {len(given)}")
        shape = tuple(b if a is None else a for a, b in zip(inferred, given, strict=True))
    if shape is None:
        raise UnsupportedError(f"the rank of a {op_type}'s result is not known before run time")
    if any(size is not None and size < 0 for size in shape):
        raise Malformed(f"a result would have the shape {list(shape)}")
    return shape
