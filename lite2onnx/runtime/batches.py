"""A model whose batch is open, on a GPU that wants fixed sizes: a session for each of a few sizes that arrive."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import replace

from lite2onnx.files.locks import fork_safe_lock
from lite2onnx.model.interface import TensorInfo
from lite2onnx.options import Options
from lite2onnx.program import Program
from lite2onnx.verification.sessions import Arrays, State

_MOST_KEPT = 4
_LARGEST_WORTH_FIXING = 16
"""In a larger batch, launches are a small part of a run, and verifying would stall the caller."""
_RUNS_TO_DISPLACE = 50
"""Once all places are taken, a size must come this often in a row, or the time would go to verifying."""


def has_open_batch(inputs: Sequence[TensorInfo]) -> bool:
    """Whether some first axis is open, and no other."""
    return any(None in info.shape[:1] for info in inputs) and not any(None in info.shape[1:] for info in inputs)


def options_for(program: Program, size: int) -> Options:
    """The program's options, with its open batch fixed at `size`."""
    options = program.options
    if options.batch:
        return replace(options, batch=size)
    fixed = {info.name: (size, *info.shape[1:]) for info in program.entry.inputs if None in info.shape}
    return replace(options, shapes={**(options.shapes or {}), **fixed})


class BatchSizes:
    """`general` takes any size. `open_size(size)` gives a verified session for one, or None if there can be none."""

    def __init__(
        self,
        general: State,
        inputs: Sequence[TensorInfo],
        open_size: Callable[[int], State | None],
        largest: float = _LARGEST_WORTH_FIXING,
    ) -> None:
        self._general = general
        self._open_size = open_size
        self._largest = largest
        self._input_names = [info.name for info in inputs]
        self._open_inputs = [info.name for info in inputs if None in info.shape]
        self._kept: OrderedDict[int, State] = OrderedDict()
        """The one that ran longest ago comes first."""
        self._failed: set[int] = set()
        self._waiting_size = 0
        self._waiting_runs = 0
        self._lock = fork_safe_lock()
        self._is_opening = False

    @property
    def fixed_sizes(self) -> list[int]:
        with self._lock:
            return sorted(self._kept)

    def run(self, inputs: Arrays, cancel: threading.Event | None = None) -> Arrays:
        sizes = {len(inputs[name]) for name in self._open_inputs}
        session = self.session_for(sizes.pop()) if len(sizes) == 1 else self._general
        # By position, since the graphs need not agree on names, and some may give inner tensors too.
        return dict(zip(self._general.result_names, session.run(list(inputs.values()), cancel), strict=False))

    def as_state(self, output_count: int) -> State:
        return State(self, self._input_names, self._general.result_names[:output_count])

    def session_for(self, size: int) -> State:
        with self._lock:
            if size in self._kept:
                self._kept.move_to_end(size)
                self._waiting_runs = 0
                return self._kept[size]
            if not self._deserves_a_place(size):
                return self._general
            self._is_opening = True  # meanwhile, other threads go on with what there is
        try:
            session = self._open_size(size)
        finally:
            self._is_opening = False
        self.keep(size, session)
        return session or self._general

    def close(self) -> None:
        with self._lock:
            sessions = [self._general, *self._kept.values()]
            self._kept.clear()
        for session in sessions:
            session.close()

    def _deserves_a_place(self, size: int) -> bool:
        if self._is_opening or size in self._failed or not 0 < size <= self._largest:
            return False
        if size != self._waiting_size:
            self._waiting_size = size
            self._waiting_runs = 0
        self._waiting_runs += 1
        return len(self._kept) < _MOST_KEPT or self._waiting_runs >= _RUNS_TO_DISPLACE

    def keep(self, size: int, session: State | None) -> None:
        with self._lock:
            if session is None:
                self._failed.add(size)
                return
            self._kept[size] = session
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)  # not closed: another thread may still be running it
