"""All that verification asks of a runtime."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeAlias

import onnx

from lite2onnx.model import Array


class Session(Protocol):
    """An open ONNX model, which carries its own state from run to run. A failure is a `DeviceError`."""

    @property
    def result_names(self) -> Sequence[str]:
        """The outputs that `run` returns: all but the state."""

    @property
    def warm_up_runs(self) -> int:
        """How many runs pass before it starts to replay recorded commands; 0 if it never does."""

    def run(self, arrays: Sequence[Array], /) -> list[Array]: ...

    def reset(self) -> None: ...

    def close(self) -> None: ...


Opener: TypeAlias = Callable[[onnx.ModelProto], Session]
"""Opens a graph, perhaps with further inputs and outputs, which it has only during the call."""
