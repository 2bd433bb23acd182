"""All that is asked of a runtime, and the one way in which state is carried from run to run."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias

from lite2onnx.errors import InputError
from lite2onnx.files.locks import fork_safe_lock
from lite2onnx.model import Array
from lite2onnx.translate.provenance import StatePair

if TYPE_CHECKING:  # the reference runs without it
    import onnx

Arrays: TypeAlias = dict[str, Array]


class Session(Protocol):
    """An open graph. It takes and gives arrays by name, and remembers nothing. A failure is a `DeviceError`."""

    def run(self, inputs: Arrays, cancel: threading.Event | None = None) -> Arrays: ...

    def close(self) -> None: ...


class Variables:
    """The values that runs have left behind. The signatures of a model share them."""

    def __init__(self) -> None:
        self.values: dict[Hashable, Array] = {}
        self.lock = fork_safe_lock()


class State:
    """A session with the variables that it carries. It takes and gives arrays in the model's order."""

    def __init__(
        self, session: Session, inputs: Sequence[str], outputs: Sequence[str], pairs: Sequence[StatePair] = ()
    ) -> None:
        self.session = session
        self.variables = Variables()
        self.first_values: dict[Hashable, Array | None] = {}
        """For the variables that do not start from the graph's default. With None, another signature must run first."""
        self.warm_up_runs: int = getattr(session, "warm_up_runs", 0)
        """How many runs pass before the session starts to replay recorded commands; 0 if it never does."""
        self._input_names = inputs
        self._carried = [(pair.variable or pair.input, pair.input, pair.output) for pair in pairs]
        updates = {pair.output for pair in pairs}
        self.result_names = [name for name in outputs if name not in updates]

    def run(self, arrays: Sequence[Array], cancel: threading.Event | None = None) -> list[Array]:
        if cancel is not None and not hasattr(cancel, "is_set"):
            raise InputError(f"cancel must be a threading.Event that is set to stop the run, not {cancel!r}")
        inputs = dict(zip(self._input_names, arrays, strict=True))
        inputs.pop("", None)  # as in ONNX, the empty name stands for an input that is left out
        outputs = self._run_with_variables(inputs, cancel) if self._carried else self.session.run(inputs, cancel)
        return [outputs[name] for name in self.result_names]

    def reset(self) -> None:
        with self.variables.lock:
            self.variables.values.clear()

    def close(self) -> None:
        with self.variables.lock:
            self.session.close()

    def _run_with_variables(self, inputs: Arrays, cancel: threading.Event | None) -> Arrays:
        with self.variables.lock:
            values = self.variables.values
            for variable, name, _ in self._carried:
                if variable in values:
                    inputs[name] = values[variable]
                elif (first := self.first_values.get(variable)) is not None:
                    inputs[name] = first
                elif variable in self.first_values:
                    raise InputError(f"the variable {variable[-1]!r} has no value yet; run a signature that assigns it")
            outputs = self.session.run(inputs, cancel)
            for variable, _, name in self._carried:
                values[variable] = outputs[name]
        return outputs


Opener: TypeAlias = Callable[["onnx.ModelProto"], State]
"""Opens a graph, perhaps with further inputs and outputs, which it has only during the call."""
