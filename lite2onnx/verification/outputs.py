"""Comparing a model's outputs with the reference's, end to end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lite2onnx.model import Array
from lite2onnx.verification.agreement import FLOOR, Bound, Difference, compare
from lite2onnx.verification.reference import ReferenceModel


@dataclass(frozen=True)
class Comparison:
    """How the outputs of one run differ."""

    differences: list[Difference]
    fault: str
    """The first, with its output's name. Empty if all agree."""


def compare_outputs(
    reference: ReferenceModel,
    actual: Sequence[Array],
    expected: Sequence[Array],
    tolerance: float,
    drift: Sequence[float] = (),
) -> Comparison:
    """A quantized output may be a step off, and any may be off by its `drift`."""
    differences = []
    for position, info in enumerate(reference.outputs):
        if position >= len(actual):
            differences.append(Difference(math.inf, "is missing"))
            continue
        allowed = drift[position] if drift else 0
        bound = Bound(tolerance, floor=max(allowed, FLOOR), steps=max(allowed, info.scale is not None))
        differences.append(compare(np.asarray(actual[position]), expected[position], bound))
    named = zip(reference.outputs, differences, strict=True)
    faults = [f"output {info.name!r} {difference.fault}" for info, difference in named if difference.fault]
    return Comparison(differences, faults[0] if faults else "")


def first_fault(comparisons: Sequence[Comparison]) -> str:
    return next((comparison.fault for comparison in comparisons if comparison.fault), "")


def by_output(comparisons: Sequence[Comparison]) -> list[tuple[Difference, ...]]:
    """For each output, its differences in all runs."""
    return list(zip(*(comparison.differences for comparison in comparisons), strict=True))


def largest_errors(comparisons: Sequence[Comparison]) -> list[float]:
    return [max(difference.error for difference in output) for output in by_output(comparisons)]
