"""What verification keeps in a cache: NumPy's work, and never a session's."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Protocol

import numpy as np

from lite2onnx.model import Array
from lite2onnx.verification.probes import Probe
from lite2onnx.verification.reference import ReferenceModel


class Store(Protocol):
    """Named arrays under a key. A read returns exactly what was written by this version of the code, or nothing."""

    def read(self, key: str) -> Mapping[str, Array] | None: ...

    def write(self, key: str, arrays: Mapping[str, Array]) -> None: ...


def key_of(*parts: object, arrays: Iterable[Array] = ()) -> str:
    digest = hashlib.sha256(json.dumps(parts).encode())
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def probes_key(reference: ReferenceModel, samples: Sequence[Sequence[Array]], at_least_two: bool) -> str:
    model = reference.entry.model.sha256
    arrays = (array for sample in samples for array in sample)
    return key_of(
        "probes",
        model,
        reference.program.quantization,
        reference.options.to_json(),
        asdict(reference.limits),
        at_least_two,
        arrays=arrays,
    )


def write_probes(store: Store, key: str, probes: Sequence[Probe]) -> None:
    arrays = {"is_extra": np.array([probe.is_extra for probe in probes])}
    for number, probe in enumerate(probes):
        arrays |= {f"input_{number}_{position}": x for position, x in enumerate(probe.inputs)}
        arrays |= {f"output_{number}_{position}": y for position, y in enumerate(probe.expected)}
    store.write(key, arrays)


def read_probes(store: Store, key: str, reference: ReferenceModel) -> list[Probe]:
    """The probes that were saved under `key`, if any."""
    arrays = store.read(key)
    if arrays is None:
        return []
    return [
        Probe(
            [arrays[f"input_{number}_{position}"] for position in range(len(reference.inputs))],
            [arrays[f"output_{number}_{position}"] for position in range(len(reference.outputs))],
            bool(is_extra),
        )
        for number, is_extra in enumerate(arrays["is_extra"])
    ]
