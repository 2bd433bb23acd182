"""Comparing a model's outputs with the reference's, end to end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from lite2onnx.model import Array
from lite2onnx.model.interface import TensorInfo
from lite2onnx.verification.agreement import FLOOR, Bound, Difference, compare

RunOutputs: TypeAlias = Sequence[Sequence[Array]]
"""The outputs of each run, in the model's order."""


@dataclass(frozen=True)
class Comparison:
    differences: dict[str, list[Difference]]
    """For each output, how it differs in each run."""
    fault: str
    """The first fault, with its output's name. Empty if all agree."""

    @property
    def errors(self) -> dict[str, float]:
        return {name: max(run.error for run in runs) for name, runs in self.differences.items()}

    @property
    def faults_every_output(self) -> bool:
        return all(any(run.fault for run in runs) for runs in self.differences.values())

    @property
    def is_conclusive(self) -> bool:
        """False if an output agrees only because it is near zero on both sides."""
        return all(any(run.is_conclusive for run in runs) for runs in self.differences.values())


def compare_runs(
    outputs: Sequence[TensorInfo],
    actual: RunOutputs,
    expected: RunOutputs,
    tolerance: float,
    drift: dict[str, float] | None = None,
) -> Comparison:
    """A quantized output may be a step off, and any output may be off by its `drift`."""
    differences: dict[str, list[Difference]] = {info.name: [] for info in outputs}
    fault = ""
    for found, wanted in zip(actual, expected, strict=True):
        for position, info in enumerate(outputs):
            allowed = drift[info.name] if drift else 0
            bound = Bound(tolerance, floor=max(allowed, FLOOR), steps=max(allowed, info.scale is not None))
            difference = Difference(math.inf, "is missing")
            if position < len(found):
                difference = compare(np.asarray(found[position]), wanted[position], bound)
            differences[info.name].append(difference)
            if difference.fault and not fault:
                fault = f"output {info.name!r} {difference.fault}"
    return Comparison(differences, fault)
