"""Recurrent state. Each variable becomes an extra input, with its first value as the default, and an extra output."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lite2onnx.errors import UnsupportedError
from lite2onnx.model import Array
from lite2onnx.translate.builder import Builder, Value


class Handle(NamedTuple):
    """What a RESOURCE tensor holds. It is known while translating, so it never reaches the graph."""

    container: str
    name: str


class Variables:
    """All values are plain: quantized state is held as the real numbers that it stands for."""

    def __init__(self, g: Builder) -> None:
        self._g = g
        self.inputs: dict[Hashable, Value] = {}
        self.written: dict[Hashable, Value] = {}
        """The latest value of each variable that was assigned so far."""
        self.written_by: dict[Hashable, list[Hashable]] = {}
        """The variables that a branch or a loop may assign, for each that has been looked into."""

    def declare(self, key: Hashable, initial: Array) -> None:
        name = self._g.graph.fresh("state")
        self._g.graph.initializers[name] = initial
        self.inputs[key] = self._g.placeholder(name, initial.dtype, initial.shape)

    def __getitem__(self, key: Hashable) -> Value:
        return self.written.get(key, self.inputs[key])

    def __setitem__(self, key: Hashable, value: Value) -> None:
        if key not in self.inputs:
            self.declare(key, np.zeros([size or 0 for size in value.shape], value.dtype))
            self.inputs[key] = replace(self.inputs[key], shape=value.shape)  # an open size starts empty
        self.written[key] = value

    def updates(self) -> list[tuple[Value, Value]]:
        """Each variable's value before and after a run."""
        pairs = [(before, self[key]) for key, before in self.inputs.items()]
        for before, after in pairs:
            sizes = zip(before.shape, after.shape, strict=False)
            if (before.dtype, before.rank) != (after.dtype, after.rank) or any(b not in (None, a) for a, b in sizes):
                raise UnsupportedError("unsupported: a variable that changes its shape or type from run to run")
        return pairs
