"""The random numbers of a caller's runs."""

import operator

import numpy as np

from lite2onnx.errors import InputError
from lite2onnx.model import Array
from lite2onnx.verification.reference import ReferenceModel


class SeededNoise:
    """Without a seed, every start gives other numbers."""

    def __init__(self, reference: ReferenceModel, seed: int | None) -> None:
        if seed is not None and (isinstance(seed, bool) or not hasattr(seed, "__index__") or operator.index(seed) < 0):
            raise InputError(f"seed must be a whole number from 0 on, not {seed!r}")
        self._reference = reference if reference.entry.noise else None
        self._seed = seed
        self.restart()

    def restart(self) -> None:
        self._rng = np.random.default_rng(self._seed) if self._reference else None

    def added_to(self, arrays: list[Array]) -> list[Array]:
        return self._reference.with_noise(arrays, self._rng) if self._reference and self._rng else arrays
