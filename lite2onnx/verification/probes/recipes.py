"""Recipes for a model's inputs, from the most likely to be valid to the least."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from lite2onnx.model import Array
from lite2onnx.model.interface import TensorInfo
from lite2onnx.verification.probes.declared import (
    channels_of_one_group,
    declared_value,
    expected_lengths,
    known_strings,
    table_keys,
)
from lite2onnx.verification.probes.pictures import is_picture, picture
from lite2onnx.verification.reference import ReferenceModel

Range: TypeAlias = tuple[float, float]

RECIPE_COUNT = 80
_WHOLE_NUMBERS = (-2, 2)
"""This range is rounded, so that tests for equality come true."""
FLOAT_RANGES = (
    (0, 1),
    (-1, 1),
    (1, 4),
    (-10, 10),
    (0, 255),
    _WHOLE_NUMBERS,
    (0.1, 0.9),
    (-1, 0),
    (-1e3, 1e3),
    (0, 0.01),
    (-1e5, 1e5),
)
_INTEGER_RANGES = ((0, 10), (-9, 10), (1, 5), (0, 4), (0, 2), (1, 3), (0, 100), (1, 2), (0, 1))
_SHARES_TRUE = (0.5, 0.5, 0.97, 0.03)
_SIZES = ((1, 32, 48), (2, 37, 23), (2, 64), (3,), (1, 8), (12,), (1, 128), (1, 224), (1, 256), (1, 512), (1,))
"""Open sizes by axis; the last serves any further axes. Odd ones test SAME padding, and even ones suit U-Nets."""


@dataclass(frozen=True)
class Recipe:
    floats: tuple[Range, ...]
    """A range for each input, as in `integers`."""
    integers: tuple[tuple[int, int], ...]
    sizes: tuple[int, ...]
    length: int = 0
    """If not 0, each input's last open axis is sized for a constant that expects this length."""
    pictures: bool = False
    """Whether inputs that look like images get a picture in place of noise."""
    follows_declared_shapes: bool = True
    ascending: bool = False
    share_true: float = 0.5


def nth_recipe(reference: ReferenceModel, number: int, valid: int, rng: np.random.Generator) -> Recipe:
    """Each recipe tries other integers and sizes. Floats are seldom the obstacle: they change after a `valid` one."""
    count = len(reference.inputs)
    floats = [FLOAT_RANGES[valid % len(FLOAT_RANGES)]] * count
    if valid < 2:
        known_range = stated_range if valid == 0 else _published_range
        floats = [known_range(reference, position) or floats[position] for position in range(count)]
    sizes = _SIZES[number % len(_SIZES)]
    if number < len(_INTEGER_RANGES):
        integers = (_INTEGER_RANGES[number],) * count
        share_true = _SHARES_TRUE[number % len(_SHARES_TRUE)]
        return Recipe(tuple(floats), integers, sizes, pictures=valid != 1, share_true=share_true)

    # Inputs may each need a range of their own, and segment ids must be sorted.
    integers = tuple(_INTEGER_RANGES[choice] for choice in rng.integers(len(_INTEGER_RANGES), size=count))
    lengths = [0, *expected_lengths(reference.entry.graph)[:6]]
    return Recipe(
        tuple(floats),
        integers,
        sizes,
        length=lengths[number // len(_SIZES) % len(lengths)],
        follows_declared_shapes=number % 3 > 0,
        ascending=number % 2 == 1,
    )


def stated_range(reference: ReferenceModel, position: int) -> Range | None:
    """The range of a float input, if the metadata gives its normalisation or it is quantized straight away."""
    return _published_range(reference, position) or _quantized_range(reference, position)


def _published_range(reference: ReferenceModel, position: int) -> Range | None:
    scaling = reference.entry.model.metadata.normalization.get(position)
    if scaling and scaling.mean and scaling.std and 1e-3 < scaling.std[0] < 1e6:
        return -scaling.mean[0] / scaling.std[0], (255 - scaling.mean[0]) / scaling.std[0]
    return None


def _quantized_range(reference: ReferenceModel, position: int) -> Range | None:
    graph = reference.entry.graph
    index = graph.inputs[position]
    readers = [op for op in graph.ops if index in op.operands]
    if len(readers) == 1 and readers[0].name == "QUANTIZE":
        index = readers[0].outputs[0]
    info = TensorInfo.of("", graph.tensors[index])
    if info.scale is None or info.zero_point is None or info.dtype.kind not in "iu":
        return None
    bounds = np.iinfo(info.dtype)
    return (bounds.min - info.zero_point) * info.scale, (bounds.max - info.zero_point) * info.scale


def draw(reference: ReferenceModel, recipe: Recipe, rng: np.random.Generator) -> list[Array]:
    """The inputs that a caller gives."""
    arrays = []
    for position, info in enumerate(reference.own_inputs):
        shape = _shape(reference, position, recipe)
        reference.limits.check_tensor(shape, info.dtype.itemsize, f"input {info.name!r}")
        if info.dtype.kind == "f":
            array = _floats(info, shape, recipe.floats[position], recipe.pictures, rng)
        elif info.dtype.kind == "c":
            real, imag = (uniform(recipe.floats[position], rng.random(shape)) for _ in range(2))
            array = np.asarray(real + 1j * imag, info.dtype)
        elif info.dtype.kind == "O":
            array = np.asarray(rng.choice(known_strings(reference.entry), shape), object)
        elif info.dtype.kind == "b":
            array = np.asarray(rng.random(shape) < recipe.share_true)
        else:
            array = _integers(reference, position, shape, recipe, rng)
        arrays.append(reference.in_layout(array))
    return arrays


def uniform(bounds: Range, unit: Array) -> Array:
    """Numbers from [0, 1), spread over a range."""
    low, high = bounds
    values = np.asarray(unit * (high - low) + low)
    return np.asarray(np.rint(values)) if bounds == _WHOLE_NUMBERS else values


def _floats(info: TensorInfo, shape: tuple[int, ...], bounds: Range, pictures: bool, rng: np.random.Generator) -> Array:
    unit = picture(shape, rng) if pictures and is_picture(shape) else rng.random(shape, np.float32)
    with np.errstate(all="ignore"):
        return uniform(bounds, unit).astype(info.dtype)


def _integers(
    reference: ReferenceModel, position: int, shape: tuple[int, ...], recipe: Recipe, rng: np.random.Generator
) -> Array:
    info = reference.inputs[position]
    graph = reference.entry.graph
    if recipe.follows_declared_shapes and info.scale is None:
        known = declared_value(graph, graph.inputs[position], shape)
        if known is not None:
            return known.astype(info.dtype)

    bounds = np.iinfo(info.dtype)
    if recipe.pictures and (keys := table_keys(graph, graph.inputs[position])) is not None:
        return np.asarray(rng.choice(keys, shape) + (rng.random(shape) < 0.25)).astype(info.dtype)  # some miss
    low, high = recipe.integers[position]
    is_signal = info.scale is not None or (info.dtype.itemsize == 1 and (low, high) in _INTEGER_RANGES[:2])
    if is_signal:
        # A positive range stands for positive real numbers, which roots and logarithms need.
        low = min((info.zero_point or 0) + 1, bounds.max) if low > 0 else bounds.min
        high = bounds.max + 1
    low = max(low, bounds.min)
    if is_signal and recipe.pictures and is_picture(shape):
        return np.floor(picture(shape, rng).astype(np.float64) * (high - low) + low).astype(info.dtype)
    numbers = np.asarray(rng.integers(low, high, shape, info.dtype))
    return np.sort(numbers, None).reshape(shape) if recipe.ascending else numbers


def _shape(reference: ReferenceModel, position: int, recipe: Recipe) -> tuple[int, ...]:
    """A shape for the input at `position`, in the model's own order of axes."""
    shape = reference.input_shapes[position]
    defaults = reference.entry.graph.tensors[reference.entry.graph.inputs[position]].default_shape
    open_axes = [axis for axis, size in enumerate(shape) if size is None]
    sizes = [1 if size is None else size for size in shape]
    fixed_count = max(math.prod(sizes), 1)
    for axis in open_axes:
        sizes[axis] = recipe.sizes[min(axis, len(recipe.sizes) - 1)]
        # A default other than the placeholder 1 is a size that the model is known to take.
        is_our_batch = axis == 0 and reference.options.batch  # the reference runs once for each sample
        if defaults[axis] > 1 and not is_our_batch and recipe.sizes in (_SIZES[0], _SIZES[-1]):
            sizes[axis] = defaults[axis]
    if recipe.follows_declared_shapes and len(shape) > 3 and shape[-1] is None and defaults[-1] <= 1:
        sizes[-1] = channels_of_one_group(reference.entry.graph) or sizes[-1]
    if recipe.length and open_axes:
        # The constant may expect that many elements in all, or that many along the last open axis.
        counts_all_elements = recipe.length % fixed_count == 0 and not recipe.ascending
        sizes[open_axes[-1]] = recipe.length // fixed_count if counts_all_elements else recipe.length
    return tuple(sizes)
