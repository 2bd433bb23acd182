"""What a converted model records of its origin, so that it can be verified and traced from the file alone."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from lite2onnx.errors import InvalidModelError
from lite2onnx.options import Options

_SOURCE, _OPTIONS, _TENSORS = (f"lite2onnx.{key}" for key in ("source_sha256", "options", "tensors"))


class Tap(NamedTuple):
    """Where a TFLite tensor lies in the ONNX graph."""

    name: str
    order: tuple[int, ...]
    """For each of its axes there, the TFLite axis that it holds."""
    channels: int = 0
    """If it is reshaped or has further channels there: how many values each pixel has."""


@dataclass(frozen=True)
class Provenance:
    source_sha256: str
    options: Options
    taps: Mapping[int, Tap]
    """By the tensor's index in the converted subgraph."""

    def properties(self) -> dict[str, str]:
        taps = json.dumps(self.taps, separators=(",", ":"))
        return {_SOURCE: self.source_sha256, _OPTIONS: self.options.to_json(), _TENSORS: taps}

    @classmethod
    def read(cls, properties: Mapping[str, str]) -> "Provenance | None":
        """None for a model from another tool."""
        if not properties.keys() >= {_SOURCE, _OPTIONS, _TENSORS}:
            return None
        try:
            listed = json.loads(properties[_TENSORS])
            taps = {int(i): Tap(str(name), tuple(map(int, order)), int(n)) for i, (name, order, n) in listed.items()}
            return cls(properties[_SOURCE], Options.checked(json.loads(properties[_OPTIONS])), taps)
        except (AttributeError, TypeError, ValueError) as error:
            raise InvalidModelError(f"the ONNX model's lite2onnx metadata is damaged: {error}") from error
