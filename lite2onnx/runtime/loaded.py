"""A model that has been read, and what the runners of its signatures have in common."""

from collections.abc import Callable
from typing import Generic, TypeVar

from lite2onnx.files.locks import fork_safe_lock
from lite2onnx.limits import Limits
from lite2onnx.options import Options
from lite2onnx.program import Program, program_of
from lite2onnx.reader import Source, read_bytes, read_model
from lite2onnx.verification.sessions import Variables

R = TypeVar("R")


class LoadedModel(Generic[R]):
    """Its signatures share their variables, as they do in one LiteRT interpreter."""

    def __init__(self, source: Source, limits: Limits) -> None:
        self.source = read_bytes(source)
        self.limits = limits
        self.model = read_model(self.source, limits)
        self.variables = Variables()
        self._runners: dict[int, R] = {}
        self._opening = fork_safe_lock()

    def program(self, options: Options) -> Program:
        return program_of(self.model, options, self.limits)

    def runner(self, subgraph: int, open_runner: Callable[[], R]) -> R:
        with self._opening:
            if subgraph not in self._runners:
                self._runners[subgraph] = open_runner()
            return self._runners[subgraph]

    def forget(self, subgraph: int, closed: R, *, everything: bool) -> list[R]:
        """Drop a runner that was closed. With `everything`, the others are dropped too, and returned."""
        with self._opening:
            if self._runners.get(subgraph) is closed:
                del self._runners[subgraph]
            return [self._runners.pop(index) for index in list(self._runners)] if everything else []
