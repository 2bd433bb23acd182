"""Valid values for inputs that are shapes, axes or permutations. They follow from the shapes that the file declares."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from lite2onnx.model import Array, Op, Shape, Subgraph, Tensor
from lite2onnx.model.interface import Entry
from lite2onnx.model.operators import facts

Rule: TypeAlias = Callable[[Array, Array], object]
"""From the shapes of an operator's data and of its result, the operand that leads from the one to the other."""


def _margins(before: Array, after: Array) -> Array:
    extra = after - before
    return np.stack([extra // 2, extra - extra // 2], axis=1)


_RULES: dict[tuple[str, int], Rule] = {
    ("MIRROR_PAD", 1): _margins,
    ("PAD", 1): _margins,
    ("PADV2", 1): _margins,
    ("RESIZE_BILINEAR", 1): lambda before, after: after[1:3],
    ("RESIZE_NEAREST_NEIGHBOR", 1): lambda before, after: after[1:3],
    ("SLICE", 1): lambda before, after: (before - after + 1) // 2,
    ("SLICE", 2): lambda before, after: after,
    ("STRIDED_SLICE", 1): lambda before, after: before - after,
    ("STRIDED_SLICE", 2): lambda before, after: before,
    ("STRIDED_SLICE", 3): lambda before, after: np.ones_like(before),
    ("TILE", 1): lambda before, after: after // np.maximum(before, 1),
    ("TOPK_V2", 1): lambda before, after: after[-1:],
}
"""By operator and operand, for results of their data's rank. One operator's rules agree with each other."""
_MOST_AXES = 8


def declared_value(graph: Subgraph, index: int, shape: tuple[int, ...]) -> Array | None:
    """A value of this shape for the integer tensor `index`, if an operator that reads it implies one."""
    aliases = {index}
    for op in graph.ops:
        if aliases.isdisjoint(op.operands) or not op.outputs:
            continue
        if op.name == "CAST":
            aliases.update(op.outputs)
        position = next(position for position, operand in enumerate(op.inputs) if operand in aliases)
        value = _implied(graph, op, position, math.prod(shape))
        if value is not None and np.size(value) == math.prod(shape):
            return np.reshape(value, shape)
    return None


def channels_of_one_group(graph: Subgraph) -> int | None:
    """What the first convolution with open channels takes. A multiple is valid too, but ONNX fixes the groups."""
    for op in graph.ops:
        if op.name in ("CONV_2D", "CONV_3D") and len(op.operands) > 1:
            x, kernel = (graph.tensors[index] for index in op.operands[:2])
            if x.shape[-1:] in ((), (None,)) and len(kernel.shape) > 3:
                return kernel.shape[3]
    return None


def table_keys(graph: Subgraph, index: int) -> Array | None:
    """The integer keys of a table in which the tensor `index` is looked up."""
    aliases = {index}
    for op in graph.ops:
        if op.name == "HASHTABLE_FIND" and op.operand(2) in aliases:
            keys = graph.tensors[op.operands[0]].data
            return keys.ravel() if keys is not None and keys.size and keys.dtype.kind in "iu" else None
        if (op.name == "CAST" or facts(op.name).copies) and op.operand(0) in aliases:
            aliases.update(op.outputs)
    return None


def known_strings(entry: Entry) -> Array:
    """The strings that the model holds, and for every four of them one that it does not."""
    tensors = (tensor for graph in entry.model.reachable(entry.index) for tensor in graph.tensors)
    held = [text for x in tensors if x.data is not None and x.dtype.hasobject for text in x.data.flat]
    return np.array([*held, *(f"unknown {number}" for number in range(len(held) // 4 + 2))], object)


def expected_lengths(graph: Subgraph) -> list[int]:
    """Lengths that an open axis may need: those that constant shapes and weights are made for."""
    lengths = []
    for op in graph.ops:
        known = facts(op.name)
        shape = _operand(graph, op, known.shape)
        if shape and shape.data is not None and shape.data.dtype.kind == "i":
            lengths.append(math.prod(size for size in shape.data.ravel()[:_MOST_AXES].tolist() if size > 0))
        weights = _operand(graph, op, known.weights)
        if weights and weights.data is not None:
            lengths += reversed(weights.data.shape[-2:])
    return list(dict.fromkeys(filter(None, lengths)))


def _operand(graph: Subgraph, op: Op, position: int | None) -> Tensor | None:
    if position is None or position >= len(op.inputs):
        return None
    index = op.inputs[position]
    return None if index is None else graph.tensors[index]


def _implied(graph: Subgraph, op: Op, position: int, count: int) -> Array | None:
    if (op.name, position) == ("Mfcc", 1):  # a sample rate, which must reach the highest frequency
        return np.array(max(16_000, 2 * int(op.options.get("upper_frequency_limit", 0))))
    if (op.name, position) == ("HASHTABLE_LOOKUP", 1):  # keys, which must ascend and differ
        return np.arange(count) * 2
    known = facts(op.name)
    data = _operand(graph, op, known.data)
    if data is None or len(data.shape) > _MOST_AXES:
        return None
    results = [graph.tensors[index] for index in op.outputs]
    before = data.shape
    after = results[0].shape if results[0].shape or results[0].has_rank else None
    if position == known.shape and known.sums_products and (after is None or None in after):
        return _transposed_convolution_shape(op, before, _operand(graph, op, known.weights))
    if position == known.shape:
        return _whole_shape(op, before, after, count)
    if position == known.permutation:
        return _permutation(before, after, count)
    if position == known.axes:
        return _axes(op, before, after, count)
    if after is None or None in after:
        return None
    if (op.name, position) == ("SPLIT_V", 1):
        return _split_sizes(before, results)
    if (op.name, position) == ("ONE_HOT", 1) and after:
        return np.array(after[op.options.get("axis", -1) % len(after)])
    if op.name.startswith("UNSORTED_SEGMENT") and position == 2:
        return np.array(after[:1])
    rule = _RULES.get((op.name, position))
    if rule is None or None in before or len(before) != len(after):
        return None
    return np.asarray(rule(np.array(before, np.int64), np.array(after, np.int64)))


def _whole_shape(op: Op, before: Shape, after: Shape | None, count: int) -> Array | None:
    wanted = (None,) * count if after is None else after
    if None not in wanted:
        return np.array(wanted)
    if op.name == "RESHAPE":
        sizes = [1 if size is None else size for size in wanted]
        sizes[wanted.index(None)] = -1
        return np.array(sizes)
    if op.name == "BROADCAST_TO" and None not in before and len(before) <= len(wanted):
        aligned = (1,) * (len(wanted) - len(before)) + before
        return np.array([size or max(old or 0, 2) for size, old in zip(wanted, aligned, strict=True)])
    return None


def _transposed_convolution_shape(op: Op, before: Shape, weights: Tensor | None) -> Array | None:
    """The shape from which the matching convolution leads to `before`."""
    if weights is None or None in before + weights.shape or not len(before) == len(weights.shape) >= 4:
        return None
    batch, *counts, _ = np.array(before)
    if op.name == "CONV_3D_TRANSPOSE":
        *window, filters, _ = np.array(weights.shape)
    else:
        filters, *window, _ = np.array(weights.shape)
    sizes = []
    for axis, count, size in zip("dhw"[-len(counts) :], counts, window, strict=False):
        stride = op.options.get(f"stride_{axis}", 1)
        span = (size - 1) * op.options.get(f"dilation_{axis}_factor", 1) + 1
        sizes.append(count * stride if op.options.get("padding") == "SAME" else (count - 1) * stride + span)
    return np.array([batch, *sizes, filters])


def _permutation(before: Shape, after: Shape | None, count: int) -> Array | None:
    if count > _MOST_AXES:
        return None
    rotated = [*range(1, count), 0]
    if after is None or len(before) != count:
        return np.array(rotated)
    # Starting from a rotation, the first that fits is seldom its own inverse, which would hide a mistake.
    for order in itertools.permutations(rotated):
        if _could_be([before[axis] for axis in order], after):
            return np.array(order)
    return None


def _axes(op: Op, before: Shape, after: Shape | None, count: int) -> Array | None:
    for axes, shape in _results_by_axes(op, before, count):
        if after is None or _could_be(shape, after):
            return np.resize(axes, count)  # the declared shape may need an axis to be named twice
    return None


def _results_by_axes(op: Op, before: Shape, count: int) -> Iterator[tuple[tuple[int, ...], list[int | None]]]:
    """Each choice of at most `count` axes, and the shape of the result that it gives."""
    rank = len(before)
    if op.name == "EXPAND_DIMS":
        for axis in reversed(range(rank + 1)):
            yield (axis,), [*before[:axis], 1, *before[axis:]]
        return
    for length in range(min(count, rank), 0, -1):
        for axes in itertools.combinations(reversed(range(rank)), length):
            if op.name in ("SPLIT", "SPLIT_V"):
                size = before[axes[0]]
                if op.name == "SPLIT" and size and size % len(op.outputs):
                    continue
                yield axes, [None if axis in axes else size for axis, size in enumerate(before)]
            elif op.options.get("keep_dims"):
                yield axes, [1 if axis in axes else size for axis, size in enumerate(before)]
            elif "keep_dims" in op.options or facts(op.name).decides:
                yield axes, [size for axis, size in enumerate(before) if axis not in axes]
            else:
                yield axes, list(before)


def _split_sizes(before: Shape, results: Sequence[Tensor]) -> Array | None:
    if any(len(result.shape) != len(before) or None in result.shape for result in results):
        return None
    sizes = np.array([result.shape for result in results], np.int64)
    return next((column for column, size in zip(sizes.T, before, strict=True) if column.sum() == size), None)


def _could_be(shape: Sequence[int | None], other: Shape) -> bool:
    return len(shape) == len(other) and all(a == b or None in (a, b) for a, b in zip(shape, other, strict=True))
