"""Seeded inputs on which a model does something worth checking.

Nothing is known of the domain of an arbitrary model, so the reference is asked: candidates that it rejects, or that
end in NaN or in nothing but zeros, give way to others.
"""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lite2onnx.errors import InputError, InvalidModelError, LimitError, VerificationError
from lite2onnx.model import Array, Op
from lite2onnx.model.interface import TensorInfo
from lite2onnx.model.operators import facts
from lite2onnx.verification.agreement import peak
from lite2onnx.verification.arguments import bind
from lite2onnx.verification.probes.pictures import is_picture
from lite2onnx.verification.probes.recipes import FLOAT_RANGES, RECIPE_COUNT, Recipe, draw, nth_recipe, stated_range
from lite2onnx.verification.reference import ReferenceModel

Sample: TypeAlias = Array | Sequence[ArrayLike] | Mapping[str, ArrayLike]
"""The inputs of one run: one array, a list of them in the model's order, or a mapping by name."""

_STEPS_WITH_STATE = 4
_AMPLE_VALUES = 100_000_000
"""A quantized model that computes this many values is well enough checked on one probe, and each costs seconds."""
_LARGE_INTEGERS = (
    {8: (395_000_000 << 32, 395_000_001 << 32), 4: (1 << 25, 1 << 26)},
    {8: (400 << 32, 401 << 32), 4: (0, 1 << 16)},
)
"""By the size of the type. int32 goes beyond what float32 can count. int64 is a time in nanoseconds, beyond what
float64 can count, or else in milliseconds; only the low 32 bits differ, which is what some kernels get wrong."""
_LARGEST_ANGLE = 1 << 12
"""Beyond this, one last place of an angle moves its sine by about the tolerance, and GPUs reduce it no better."""
_REJECTIONS = (InputError, InvalidModelError, LimitError)


@dataclass(frozen=True)
class Probe:
    inputs: list[Array]
    expected: list[Array]
    is_extra: bool = False
    """Whether the probe tries a larger scale, which may be far from what the model was made for."""


def find_probes(
    reference: ReferenceModel, samples: Sequence[Sample] = (), *, at_least_two: bool = False
) -> list[Probe]:
    """The caller's samples, then seeded inputs. For a model with state they are consecutive steps from a reset."""
    given = (reference.with_noise(inputs, np.random.default_rng(0)) for inputs in bound_samples(reference, samples))
    probes = [Probe(inputs, reference.run_from_reset(inputs)) for inputs in given]
    try:
        probes += _Search(reference).probes(probes, at_least_two)
    except VerificationError:
        if not probes:
            raise
    if reference.is_stateful:
        probes = list(_in_sequence(reference, probes, len(samples)))
    reference.reset()
    return probes


def _in_sequence(reference: ReferenceModel, probes: Sequence[Probe], given_count: int) -> Iterator[Probe]:
    """The probes as consecutive steps. A seeded one that the earlier steps have made invalid is left out."""
    reference.reset()
    for number, probe in enumerate(probes):
        with contextlib.suppress(*([InputError] if number >= given_count else [])):
            yield replace(probe, expected=reference.run(probe.inputs))


def as_samples(samples: Iterable[Sample]) -> list[Sample]:
    """A lone array or mapping is one sample, not a list of rows or of names."""
    return [samples] if isinstance(samples, np.ndarray | Mapping) else list(samples)


def bound_samples(reference: ReferenceModel, samples: Sequence[Sample]) -> list[list[Array]]:
    """Each sample's arrays, checked, in the model's order."""
    return [bind_sample(reference.own_inputs, sample) for sample in samples]


def is_all_zero(array: Array) -> bool:
    """Whether the array holds only zeros, NaN or nothing, which a broken model gives too."""
    return not peak(array)


def all_zero_outputs(probes: Sequence[Probe]) -> list[int]:
    outputs = zip(*(probe.expected for probe in probes), strict=True)
    return [position for position, arrays in enumerate(outputs) if all(map(is_all_zero, arrays))]


def bind_sample(inputs: Sequence[TensorInfo], sample: Sample) -> list[Array]:
    if isinstance(sample, Mapping):
        return bind(inputs, (), sample)
    if isinstance(sample, np.ndarray | np.generic):
        return bind(inputs, [sample], {})
    return bind(inputs, sample, {})


class _Search:
    def __init__(self, reference: ReferenceModel) -> None:
        self._reference = reference
        self._rng = np.random.default_rng(0)
        self._has_open_sizes = any(None in info.shape for info in reference.inputs)
        self._valid_recipes: list[Recipe] = []
        self._value_count = 0
        """How many values the last run computed."""

    def probes(self, given: list[Probe], at_least_two: bool) -> list[Probe]:
        wanted = _STEPS_WITH_STATE if self._reference.is_stateful else 2
        kept: list[Probe] = []
        spare: list[Probe] = []
        for probe in self._valid_probes():
            is_costly = self._reference.rounds and self._value_count > _AMPLE_VALUES
            if is_costly and not self._reference.is_stateful and not at_least_two:
                wanted = 1
            is_finite = all(output.dtype.hasobject or np.isfinite(output).all() for output in probe.expected)
            shows_more = all_zero_outputs([*given, *kept, probe]) != all_zero_outputs(given + kept)
            if is_finite and (len(kept) < wanted or shows_more):
                kept.append(probe)
            else:
                spare.append(probe)
            if len(kept) >= wanted and not all_zero_outputs(given + kept):
                break
        spare.sort(key=lambda probe: len(all_zero_outputs([probe])))
        kept += spare[: max(wanted - len(kept), 0)]
        return [*kept, *self._at_a_larger_scale(), *self._with_large_integers()]

    def _valid_probes(self) -> Iterator[Probe]:
        failure = None
        for number in range(RECIPE_COUNT):
            fresh = nth_recipe(self._reference, number, len(self._valid_recipes), self._rng)
            known = [replace(last, floats=fresh.floats) for last in self._valid_recipes[-1:]]
            for recipe in (fresh, *known):
                inputs = draw(self._reference, recipe, self._rng)
                self._value_count = 0
                try:
                    inputs = self._reference.with_noise(inputs, self._rng)
                    expected = self._reference.run_from_reset(inputs, self._observe)
                except _REJECTIONS as error:
                    if not self._depends_on_inputs(error, number):
                        raise
                    failure = failure or error
                    continue
                self._valid_recipes.append(recipe)
                yield Probe(inputs, expected)
                break
            if len(self._valid_recipes) == len(FLOAT_RANGES):
                return
        if self._valid_recipes:
            return
        if failure and not isinstance(failure, InputError):
            raise failure
        raise VerificationError(f"no input was found that the model accepts, so pass samples of your own: {failure}")

    def _observe(self, _: int, op: Op, index: int, value: Array) -> Array:
        if self._has_open_sizes and op.options.get("padding") == "VALID" and not value.size:
            raise InputError(f"the image is smaller than the window of {op}")
        self._value_count += value.size
        return value

    def _depends_on_inputs(self, error: Exception, number: int) -> bool:
        """Whether another candidate may fare better. Reaching a limit is slow, so that gets few tries."""
        if isinstance(error, InputError):
            return True
        inputs_vary = self._has_open_sizes or any(info.dtype.kind != "f" for info in self._reference.inputs)
        return inputs_vary and (number < 2 or not isinstance(error, LimitError))

    def _at_a_larger_scale(self) -> list[Probe]:
        """A probe for models that take pixels from 0 to 255, or features well beyond 1, and do not say so."""
        reference = self._reference
        recipe = self._valid_recipes[0]
        floats = list(recipe.floats)
        for position, info in enumerate(reference.inputs):
            if info.dtype.kind == "f" and not stated_range(reference, position):
                shape = tuple(size or 32 for size in reference.input_shapes[position])
                floats[position] = (0, 255) if is_picture(shape) else (-10, 10)
        if reference.is_stateful or tuple(floats) == recipe.floats:  # the steps of a model with state reach 10 already
            return []
        return self._first_extra([replace(recipe, floats=tuple(floats), pictures=True)])

    def _with_large_integers(self) -> list[Probe]:
        """A probe with large integers in all inputs, or else in one, since the others may be indices."""
        inputs = self._reference.inputs
        wide = [k for k, info in enumerate(inputs) if info.dtype.kind in "iu" and info.dtype.itemsize >= 4]
        wide = [k for k in wide if inputs[k].scale is None]
        if not wide:
            return []
        groups = dict.fromkeys([tuple(wide), *((k,) for k in wide[:4])])
        recipes = []
        for group in groups:
            for ranges in _LARGE_INTEGERS:
                integers = list(self._valid_recipes[0].integers)
                for position in group:
                    integers[position] = ranges[inputs[position].dtype.itemsize]
                recipes.append(replace(self._valid_recipes[0], integers=tuple(integers)))
        return self._first_extra(recipes)

    def _first_extra(self, recipes: Sequence[Recipe]) -> list[Probe]:
        """The first probe on which nothing overflows. A large number may be a size or a count, so limits are narrow."""
        limits = self._reference.limits
        narrow = replace(
            limits,
            tensor_bytes=min(limits.tensor_bytes, max(32 * self._value_count, 1 << 24)),
            loop_trips=min(limits.loop_trips, 1000),
        )
        reference = ReferenceModel(replace(self._reference.program, limits=narrow))
        for recipe in recipes:
            inputs = draw(self._reference, recipe, self._rng)
            with contextlib.suppress(*_REJECTIONS):
                inputs = reference.with_noise(inputs, self._rng)
                return [Probe(inputs, reference.run_from_reset(inputs, _WellDefined(reference, inputs)), is_extra=True)]
        return []


class _WellDefined:
    """An observer that rejects a run in which something overflows, since runtimes differ on what comes of that."""

    def __init__(self, reference: ReferenceModel, inputs: Sequence[Array]) -> None:
        self._graph = reference.entry.graph
        self._extents: dict[int, tuple[float, float, int]] = {}
        for index, x in zip(self._graph.inputs, reference.as_model_inputs(inputs), strict=True):
            if not x.dtype.hasobject:
                self._note(index, x)

    def __call__(self, _: int, op: Op, index: int, value: Array) -> Array:
        low, high, _ = self._note(index, value)
        if not np.isfinite([low, high]).all() or self._overflows(op, index, value):
            raise InputError(f"{op} overflows")
        if op.name in ("SIN", "COS") and self._largest(op.operands[0]) > _LARGEST_ANGLE:
            raise InputError(f"{op} has an angle that float32 does not resolve")
        return value

    def _note(self, index: int, value: Array) -> tuple[float, float, int]:
        real = value.real
        self._extents[index] = float(real.min(initial=0)), float(real.max(initial=0)), value.size
        return self._extents[index]

    def _largest(self, index: int) -> float:
        low, high, _ = self._extents.get(index, (0, 0, 0))
        return max(high, -low)

    def _overflows(self, op: Op, index: int, value: Array) -> bool:
        if value.dtype.kind not in "iu" or self._graph.tensors[index].quantization:
            return False
        known = facts(op.name)
        bounds = np.iinfo(value.dtype)
        for operand in op.operands:
            low, high, size = self._extents.get(operand, (0, 0, 0))
            largest = self._largest(operand)
            if op.name == "CAST" and not bounds.min <= low <= high <= bounds.max:
                return True
            term_count = max(size / max(value.size, 1), len(op.operands))
            if known.sums and largest * term_count > bounds.max:
                return True
            if known.partial and largest >= bounds.bits:  # a power, mostly
                return op.name != "DIV"
        return False
