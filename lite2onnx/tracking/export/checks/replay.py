"""Stand-ins for a tracker's networks, which give the answers that a graph had, if they are asked what it asked."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from lite2onnx.errors import VerificationError
from lite2onnx.model import Array
from lite2onnx.runtime.runner import Runner
from lite2onnx.tracking.vision.crop import PIXEL
from lite2onnx.tracking.vision.networks import Networks
from lite2onnx.verification.agreement import Bound, compare

CLOSELY = Bound(tolerance=5e-5, floor=1e-5)
"""For geometry, which NumPy computes in float64."""
_MOVED_SHARE = 0.1
"""Of a crop's values: float32 rounds a few positions to the next step, and more of them in a large frame."""
_LARGEST_MOVE = 2 * (2 / PIXEL + 1 / 255)
"""A step along both axes and a grey level, between black and white, where they are -1 and 1."""


class Exchange(NamedTuple):
    """What went into a network and what came out, with a row for each slot."""

    inputs: Sequence[Array | None]
    """None for one that the network does not read."""
    outputs: Sequence[Array]


class Replay(Networks):
    def __init__(self, real: Networks) -> None:
        # There, crops are floats and go one at a time.
        super().__init__(real.bundle, {"device": "cpu", "threads": 1, "limits": real.limits})
        self._stand_ins = {name: _StandIn(name, opened.runner) for name, opened in real.opened.items()}

    def open(self, name: str, **keywords: Any) -> Runner:
        return cast(Runner, self._stand_ins[name])

    def load(self, exchanges: Mapping[str, Exchange], slots: Iterable[int]) -> None:
        slots = list(slots)
        for name, exchange in exchanges.items():
            self._stand_ins[name].load(exchange, slots)


class _StandIn:
    """The tracker asks for some of the slots, in their order. Which one it means is told by what it asks."""

    device = "cpu"

    def __init__(self, name: str, runner: Runner) -> None:
        self._name = name
        self.inputs = runner.inputs
        self.outputs = runner.outputs

    def load(self, exchange: Exchange, slots: Sequence[int]) -> None:
        self._exchange = exchange
        self._slots = iter(slots)

    def run(self, *expected: Array) -> dict[str, Array]:
        faults = []
        for slot in self._slots:
            pairs = zip(self._exchange.inputs, expected, strict=True)
            fault = next(filter(None, (_input_fault(x[slot], wanted) for x, wanted in pairs if x is not None)), "")
            if not fault:
                return {info.name: y[slot] for info, y in zip(self.outputs, self._exchange.outputs, strict=True)}
            faults.append(fault)
        raise VerificationError(f"the input of {self._name} {next(iter(faults), 'is missing')}")


def _input_fault(actual: Array, expected: Array) -> str:
    actual = actual.reshape(expected.shape)
    if expected.ndim < 4:
        return compare(actual, expected, CLOSELY).fault
    difference = abs(actual - expected)
    share = np.mean(~(difference <= CLOSELY.floor))
    if share > _MOVED_SHARE or not difference.max() <= _LARGEST_MOVE:
        return f"is another crop: {share:.0%} of its values differ, by up to {difference.max():.2g}"
    return ""
