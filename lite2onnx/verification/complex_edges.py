"""Complex arrays around a graph, which has a last axis of two for each number's real and imaginary parts."""

import threading
from collections.abc import Collection

import numpy as np

from lite2onnx.model import Array
from lite2onnx.verification.sessions import Arrays, Session


class ComplexEdges:
    """A `Session` around another. `names` are those of the inputs and outputs that are complex."""

    def __init__(self, session: Session, names: Collection[str]) -> None:
        self._session = session
        self._names = names
        self.warm_up_runs = getattr(session, "warm_up_runs", 0)

    def run(self, inputs: Arrays, cancel: threading.Event | None = None) -> Arrays:
        pairs = {name: np.stack([z.real, z.imag], axis=-1) for name, z in inputs.items() if name in self._names}
        outputs = self._session.run(inputs | pairs, cancel)
        return outputs | {name: _as_complex(y) for name, y in outputs.items() if name in self._names}

    def close(self) -> None:
        self._session.close()


def _as_complex(pairs: Array) -> Array:
    """An array that is not made of pairs stays as it is, for verification to find."""
    if pairs.shape[-1:] != (2,) or pairs.dtype not in (np.float32, np.float64):
        return pairs
    return np.ascontiguousarray(pairs).view(np.result_type(pairs, np.complex64))[..., 0]
