"""Opening the networks of a pipeline, and running one on several crops."""

import logging
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from lite2onnx.backends.devices import Adapter
from lite2onnx.errors import InputError, InvalidModelError, Lite2OnnxError
from lite2onnx.limits import Limits
from lite2onnx.model import Array
from lite2onnx.runtime.runner import Runner, RunnerOptions
from lite2onnx.runtime.selection import Attempt

log = logging.getLogger(__name__)

_TIMED_RUNS = 3


class NetworkOptions(TypedDict, total=False):
    """Those of `Runner`'s keywords that are left to choose once a pipeline has settled inputs and outputs."""

    device: str
    threads: int | None
    adapter: Adapter
    tolerance: float
    report: Callable[[Attempt], object] | None
    limits: Limits
    dequantize: bool


def open_network(model: bytes, options: NetworkOptions, batch: int | None = None) -> Runner:
    """Channel-first, which is how crops come and how convolutions want them."""
    if others := sorted(options.keys() - NetworkOptions.__annotations__.keys()):
        is_known = others[0] in RunnerOptions.__annotations__
        raise InputError(f"the tracker sets {others[0]}= itself" if is_known else f"unknown option: {others[0]}")
    return Runner(model, layout="nchw", batch=batch, **options)


def input_size(runner: Runner) -> int:
    match [(info.dtype.name, *info.shape) for info in runner.inputs]:
        case [("float32", 1, 3, int(height), width)] if height == width:
            return height
    raise InvalidModelError(f"it should take one square float32 image, but takes {', '.join(map(str, runner.inputs))}")


def check_outputs(runner: Runner, shapes: Sequence[tuple[int, ...]]) -> None:
    if [(info.dtype, *info.shape) for info in runner.outputs] != [(np.float32, 1, *shape) for shape in shapes]:
        wanted = ", ".join(f"float32{[1, *shape]}" for shape in shapes)
        raise InvalidModelError(f"it should give {wanted}, but gives {', '.join(map(str, runner.outputs))}")


class CropNetwork:
    """Runs any number of crops: one by one, or two at a time where that is faster."""

    def __init__(self, model: bytes, options: NetworkOptions) -> None:
        self._model, self._options = model, options
        self.single = open_network(model, options)
        self.size = input_size(self.single)
        self.paired: Runner | None = None
        self._has_tried_pairs = False

    def run(self, crops: NDArray[np.float32], *, in_pairs: bool) -> list[list[Array]]:
        """The outputs for each crop. The first call `in_pairs` opens a second session, however few its crops."""
        if in_pairs and not self._has_tried_pairs:
            self.paired, self._has_tried_pairs = self._open_pair(), True
        results: list[list[Array]] = []
        while rest := len(crops) - len(results):
            runner, count = (self.paired, 2) if in_pairs and self.paired and rest > 1 else (self.single, 1)
            outputs = runner.run(crops[len(results) :][:count]).values()
            results += map(list, zip(*outputs, strict=True))
        return results

    def close(self) -> None:
        self.single.close()
        if self.paired:
            self.paired.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """The receiving process may have another device, on which pairs pay differently."""
        return type(self), (self._model, {**self._options, "report": None})

    def _open_pair(self) -> Runner | None:
        device = self.single.device
        try:
            paired = open_network(self._model, {**self._options, "device": device, "report": None}, batch=2)
        except Lite2OnnxError as error:
            log.info("crops go one by one, since a batch of two cannot be had: %s", error)
            return None
        # The CPU gains a little, which timing would see only now and then: results would differ from run to run.
        if device == "cpu" or _seconds_per_run(paired) < 2 * _seconds_per_run(self.single):
            return paired
        log.info("crops go one by one, since a batch of two is no faster on %s", device)
        paired.close()
        return None


def _seconds_per_run(runner: Runner) -> float:
    blank = np.zeros([size or 1 for size in runner.inputs[0].shape], np.float32)
    times = []
    for _ in range(_TIMED_RUNS):
        start = time.perf_counter()
        runner.run(blank)
        times.append(time.perf_counter() - start)
    return statistics.median(times)
