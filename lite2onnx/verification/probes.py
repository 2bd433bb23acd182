"""Seeded inputs on which a model does something worth checking.

Nothing is known of the domain of an arbitrary model, so the reference is asked: candidates that it rejects, or that
end in NaN or in nothing but zeros, give way to others.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lite2onnx.errors import InputError, InvalidModelError, LimitError, VerificationError
from lite2onnx.interface import TensorInfo
from lite2onnx.model import Array, Op
from lite2onnx.operators import facts
from lite2onnx.verification.arguments import bind
from lite2onnx.verification.oracle import Observer, Oracle

Sample: TypeAlias = Array | Sequence[ArrayLike] | Mapping[str, ArrayLike]
"""The inputs of one run: one array, a list of them in the model's order, or a mapping by name."""

_WHOLE_NUMBERS = (-2, 2)
"""This range is rounded, so that tests for equality come true."""
_FLOATS = (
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
_INTEGERS = ((0, 10), (-9, 10), (1, 5), (0, 4), (0, 2), (1, 3), (0, 100), (1, 2), (0, 1))
# Open sizes by axis; the last serves any further axes. Odd ones test SAME padding, even ones suit U-Nets.
_SIZES = ((1, 32, 48), (2, 37, 23), (2, 64), (3,), (1, 8), (12,), (1, 128), (1, 224), (1, 256), (1, 512), (1,))
_MOST_CANDIDATES = 80
_STEPS_WITH_STATE = 4


class Probe(NamedTuple):
    inputs: list[Array]
    expected: list[Array]


@dataclass(frozen=True)
class _Recipe:
    floats: tuple[tuple[float, float], ...]
    integers: tuple[tuple[int, int], ...]
    """Like `floats`, a range for each input."""
    sizes: tuple[int, ...]
    ascending: bool = False
    share_true: float = 0.5


def find_probes(oracle: Oracle, samples: Sequence[Sample] = ()) -> list[Probe]:
    """The caller's samples, then seeded inputs. For a model with state they are consecutive steps from a reset."""
    given = [_bound(oracle.inputs, sample) for sample in samples]
    probes = [Probe(inputs, _from_reset(oracle, inputs)) for inputs in given]
    try:
        probes += _search(oracle, probes, _STEPS_WITH_STATE if oracle.is_stateful else 2)
    except VerificationError:
        if not probes:
            raise
    if oracle.is_stateful:
        oracle.reset()
        probes = [Probe(probe.inputs, oracle.run(probe.inputs)) for probe in probes]
    oracle.reset()
    return probes


def as_samples(samples: Iterable[Sample]) -> list[Sample]:
    """A lone array or mapping is one sample, not a list of rows or of names."""
    return [samples] if isinstance(samples, np.ndarray | Mapping) else list(samples)


def is_all_zero(array: Array) -> bool:
    """Only zeros, NaN or nothing: what a broken model gives too."""
    return not np.any(array[np.isfinite(array)])


def all_zero_outputs(probes: Sequence[Probe]) -> list[int]:
    outputs = zip(*(probe.expected for probe in probes), strict=True)
    return [position for position, arrays in enumerate(outputs) if all(map(is_all_zero, arrays))]


def _bound(inputs: Sequence[TensorInfo], sample: Sample) -> list[Array]:
    if isinstance(sample, Mapping):
        return bind(inputs, (), sample)
    return bind(inputs, [sample] if isinstance(sample, np.ndarray | np.generic) else sample, {})


def _from_reset(oracle: Oracle, inputs: list[Array], observe: Observer | None = None) -> list[Array]:
    oracle.reset()
    return oracle.run(inputs, observe=observe)


def _refuse_vanished_image(_: int, op: Op, index: int, value: Array) -> Array:
    if "padding" in op.options and not value.size:
        raise InputError(f"the image is smaller than the window of {op}")
    return value


def _search(oracle: Oracle, given: list[Probe], count: int) -> list[Probe]:
    kept: list[Probe] = []
    spare: list[Probe] = []
    for probe in _valid_probes(oracle):
        finite = all(np.isfinite(output).all() for output in probe.expected)
        useful = len(kept) < count or all_zero_outputs([*given, *kept, probe]) != all_zero_outputs(given + kept)
        (kept if finite and useful else spare).append(probe)
        if len(kept) >= count and not all_zero_outputs(given + kept):
            break
    spare.sort(key=lambda probe: len(all_zero_outputs([probe])))
    return kept + spare[: max(count - len(kept), 0)]


def _valid_probes(oracle: Oracle) -> Iterator[Probe]:
    rng = np.random.default_rng(0)
    found, working, failure = 0, None, None
    has_open_sizes = any(None in info.shape for info in oracle.inputs)
    for number in range(_MOST_CANDIDATES):
        fresh = _recipe(oracle, number, found, rng)
        for recipe in (fresh, replace(working, floats=fresh.floats)) if working else (fresh,):
            inputs = [_draw(oracle, position, recipe, rng) for position in range(len(oracle.inputs))]
            try:
                expected = _from_reset(oracle, inputs, _refuse_vanished_image if has_open_sizes else None)
            except (InputError, InvalidModelError, LimitError) as error:
                if not _depends_on_inputs(oracle, error, number):
                    raise
                failure = failure or error
                continue
            found, working = found + 1, recipe
            yield Probe(inputs, expected)
            break
        if found == len(_FLOATS):
            return
    if not found:
        if not isinstance(failure, InputError) and failure:
            raise failure
        raise VerificationError(f"no input was found that the model accepts, so pass samples of your own: {failure}")


def _depends_on_inputs(oracle: Oracle, error: Exception, number: int) -> bool:
    """Whether another candidate may fare better. Reaching a limit is slow, so that gets few tries."""
    if isinstance(error, InputError):
        return True
    varied = any(None in info.shape or info.dtype.kind != "f" for info in oracle.inputs)
    return varied and (number < 2 or not isinstance(error, LimitError))


def _recipe(oracle: Oracle, number: int, found: int, rng: np.random.Generator) -> _Recipe:
    count, sizes = len(oracle.inputs), _SIZES[number % len(_SIZES)]
    floats = [_FLOATS[found % len(_FLOATS)]] * count
    for position, scaling in oracle.entry.model.metadata.normalization.items():
        if not found and position < count and scaling.mean and scaling.std and 1e-3 < scaling.std[0] < 1e6:
            floats[position] = -scaling.mean[0] / scaling.std[0], (255 - scaling.mean[0]) / scaling.std[0]
    if number < len(_INTEGERS):
        return _Recipe(
            tuple(floats), (_INTEGERS[number],) * count, sizes, share_true=(0.5, 0.5, 0.97, 0.03)[number % 4]
        )
    # Inputs may each need a range of their own, and segment ids must be sorted.
    integers = tuple(_INTEGERS[choice] for choice in rng.integers(len(_INTEGERS), size=count))
    return _Recipe(tuple(floats), integers, sizes, ascending=number % 2 == 1)


def _draw(oracle: Oracle, position: int, recipe: _Recipe, rng: np.random.Generator) -> Array:
    info, shape = oracle.inputs[position], _shape(oracle, position, recipe)
    oracle.limits.check_tensor(shape, info.dtype.itemsize, f"input {info.name!r}")
    if info.dtype.kind == "f":
        low, high = recipe.floats[position]
        with np.errstate(all="ignore"):
            values = rng.random(shape, np.float32) * (high - low) + low
            return np.asarray(np.rint(values) if (low, high) == _WHOLE_NUMBERS else values, info.dtype)
    if info.dtype.kind == "b":
        return np.asarray(rng.random(shape) < recipe.share_true)
    if (known := _shape_or_axes(oracle, position)) is not None and known.shape == shape:
        return known.astype(info.dtype)
    limits, (low, high) = np.iinfo(info.dtype), recipe.integers[position]
    if info.scale is not None or (info.dtype.itemsize == 1 and (low, high) in _INTEGERS[:2]):
        low, high = limits.min, limits.max + 1
    numbers = rng.integers(max(low, limits.min), high, shape, info.dtype)
    return np.sort(numbers, None).reshape(shape) if recipe.ascending else np.asarray(numbers)


def _shape(oracle: Oracle, position: int, recipe: _Recipe) -> tuple[int, ...]:
    shape = oracle.inputs[position].shape
    axes = (0, 3, 1, 2) if oracle.options.layout == "nchw" and len(shape) == 4 else range(len(shape))
    defaults = oracle.entry.graph.tensors[oracle.entry.graph.inputs[position]].default_shape

    def open_size(axis: int) -> int:
        # A default other than the placeholder 1 is a size that the model is known to take.
        known = defaults[axis] > 1 and recipe.sizes in (_SIZES[0], _SIZES[-1])
        return defaults[axis] if known else recipe.sizes[min(axis, len(recipe.sizes) - 1)]

    return tuple(open_size(axis) if size is None else size for size, axis in zip(shape, axes, strict=True))


def _shape_or_axes(oracle: Oracle, position: int) -> Array | None:
    """An input that is an operator's output shape, or its list of axes, has to match what the file declares."""
    graph = oracle.entry.graph
    for op in graph.ops:
        at = facts(op.name).shape
        if at is not None and op.inputs[at : at + 1] == (graph.inputs[position],) and op.outputs:
            shape = graph.tensors[op.outputs[0]].shape
            return None if None in shape else np.array(shape)
        if op.options.get("keep_dims") is False and op.inputs[1:2] == (graph.inputs[position],) and op.outputs:
            source, result, axes = (graph.tensors[index] for index in (op.operands[0], op.outputs[0], op.operands[-1]))
            gone = len(source.shape) - len(result.shape)
            return np.resize(np.arange(gone), axes.default_shape) if result.has_rank and gone > 0 else None
    return None
