"""What a converted model records of its origin, so that it can be verified and traced from the file alone."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lite2onnx.errors import InvalidModelError
from lite2onnx.options import Options

_SOURCE = "lite2onnx.source_sha256"
_OPTIONS = "lite2onnx.options"
_TENSORS = "lite2onnx.tensors"
_TARGET = "lite2onnx.target"
_STATE = "lite2onnx.state"
_QUANTIZATION = "lite2onnx.quantization"
_COMPLEX = "lite2onnx.complex"


class Location(NamedTuple):
    """Where a TFLite tensor lies in the ONNX graph."""

    name: str
    order: tuple[int, ...]
    """For each of its axes there, the TFLite axis that it holds."""
    channels: int = 0
    """If it is reshaped or has further channels there: how many values each pixel has."""
    kept: tuple[int, ...] = ()
    """If some of its channels were dropped there: the others."""
    unit: float = 0
    """If it is quantized, and floats count its steps there: the real value of a count of 1."""


class StatePair(NamedTuple):
    """The input that takes a variable, and the output that gives its value for the next run."""

    input: str
    output: str
    variable: tuple[str | int, ...] = ()
    """A resource's container and name, or a tensor's subgraph and index. Every signature calls it the same."""


@dataclass(frozen=True)
class Provenance:
    source_sha256: str
    options: Options
    locations: Mapping[int, Location]
    """By the tensor's index in the converted subgraph."""
    target: str
    """Empty in the oldest files, which do not say."""
    state: tuple[StatePair, ...] = ()
    """In the order of the graph's last inputs and outputs. The oldest files have state, and do not list it."""
    quantization: str = ""
    """With `quantize=True`, the record of how the model was quantized."""
    complex: tuple[str, ...] = ()
    """The inputs and outputs whose last axis holds a real and an imaginary part."""

    def properties(self) -> dict[str, str]:
        locations = {index: at if at.unit else at[:4] if at.kept else at[:3] for index, at in self.locations.items()}
        properties = {
            _SOURCE: self.source_sha256,
            _OPTIONS: self.options.to_json(),
            _TENSORS: json.dumps(locations, separators=(",", ":")),
        }
        if self.target:
            properties[_TARGET] = self.target
        if self.state:
            properties[_STATE] = json.dumps([pair._asdict() for pair in self.state])
        if self.quantization:
            properties[_QUANTIZATION] = self.quantization
        if self.complex:
            properties[_COMPLEX] = json.dumps(self.complex)
        return properties

    @classmethod
    def read(cls, properties: Mapping[str, str]) -> "Provenance | None":
        """None for a model from another tool."""
        if not properties.keys() >= {_SOURCE, _OPTIONS, _TENSORS}:
            return None
        try:
            locations = {int(index): _location(*at) for index, at in json.loads(properties[_TENSORS]).items()}
            state = tuple(_state_pair(**pair) for pair in json.loads(properties.get(_STATE, "[]")))
            options = Options.checked(json.loads(properties[_OPTIONS]))
            target, quantization = properties.get(_TARGET, ""), properties.get(_QUANTIZATION, "")
            pairs = tuple(map(str, json.loads(properties.get(_COMPLEX, "[]"))))
            return cls(properties[_SOURCE], options, locations, target, state, quantization, pairs)
        except (AttributeError, TypeError, ValueError) as error:
            raise InvalidModelError(f"the ONNX model's lite2onnx metadata is damaged: {error}") from error


def _location(name: str, order: Sequence[int], channels: int, kept: Sequence[int] = (), unit: float = 0) -> Location:
    return Location(str(name), tuple(map(int, order)), int(channels), tuple(map(int, kept)), float(unit))


def _state_pair(input: str, output: str, variable: Sequence[str | int] = ()) -> StatePair:
    return StatePair(str(input), str(output), tuple(part if isinstance(part, int) else str(part) for part in variable))
