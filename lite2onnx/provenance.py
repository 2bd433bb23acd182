"""What a converted model records of its origin, so that it can be verified and traced from the file alone."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from lite2onnx.errors import InvalidModelError
from lite2onnx.options import Options

_SOURCE = "lite2onnx.source_sha256"
_OPTIONS = "lite2onnx.options"
_TENSORS = "lite2onnx.tensors"
_TARGET = "lite2onnx.target"


class Location(NamedTuple):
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
    locations: Mapping[int, Location]
    """By the tensor's index in the converted subgraph."""
    target: str
    """Empty in the oldest files, which do not say."""

    def properties(self) -> dict[str, str]:
        return {
            _SOURCE: self.source_sha256,
            _OPTIONS: self.options.to_json(),
            _TENSORS: json.dumps(self.locations, separators=(",", ":")),
            _TARGET: self.target,
        }

    @classmethod
    def read(cls, properties: Mapping[str, str]) -> "Provenance | None":
        """None for a model from another tool."""
        if not properties.keys() >= {_SOURCE, _OPTIONS, _TENSORS}:
            return None
        try:
            locations = {
                int(index): Location(str(name), tuple(map(int, order)), int(channels))
                for index, (name, order, channels) in json.loads(properties[_TENSORS]).items()
            }
            options = Options.checked(json.loads(properties[_OPTIONS]))
            return cls(properties[_SOURCE], options, locations, properties.get(_TARGET, ""))
        except (AttributeError, TypeError, ValueError) as error:
            raise InvalidModelError(f"the ONNX model's lite2onnx metadata is damaged: {error}") from error
