"""Seeded values for a graph's intermediate tensors, which reach the parts that no input of the model excites."""

import math
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import TypeAlias

import numpy as np
import onnx

from lite2onnx.errors import InputError, LimitError
from lite2onnx.model import Array, Op, Subgraph, Tensor
from lite2onnx.model.operators import facts
from lite2onnx.translate.builder.qtype import other_sign
from lite2onnx.translate.provenance import Location
from lite2onnx.verification.agreement import peak
from lite2onnx.verification.graphs import from_graph
from lite2onnx.verification.probes.recipes import FLOAT_RANGES, uniform
from lite2onnx.verification.probes.search import is_all_zero
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx_reference.quantization import to_real, to_stored

Values: TypeAlias = Mapping[str, Array]
"""A graph's values by name, in the graph's own form."""

_POOL_MARGIN = 1 << 16
"""Tensors take their noise from one pool, each from another start."""
_LARGEST_AMPLITUDE = 1e3
_LARGEST_FLOAT16_AMPLITUDE = 16


class Isolation:
    """Cuts a graph after each arithmetic operator, so that each can be given inputs of its own in a single run.

    Inputs of operators that take any numbers become noise, which meets every weight. The others keep the values that
    they have on a probe, and so stay valid.
    """

    def __init__(self, graph: onnx.ModelProto, model: Subgraph, locations: Mapping[int, Location]) -> None:
        self._model = model
        self._locations = locations
        arithmetic = [op for op in model.ops if facts(op.name).work != "none" and not facts(op.name).unpacks]
        results = {index for op in arithmetic for index in op.outputs if _is_real(model.tensors[index])}
        self.fed = feedable(graph, model, locations, results)
        self._noisy = self._unrestricted()

    @property
    def has_noise(self) -> bool:
        return bool(self._noisy)

    def as_computed(self, values: Values) -> dict[str, Array]:
        return {name: values[name] for name in (self._locations[index].name for index in self.fed)}

    def with_noise(self, values: Values, gain: float, seed: int) -> dict[str, Array]:
        """A feed whose noise reaches `gain` times each tensor's peak. The opposite gain gives the opposite noise."""
        feed = self.as_computed(values)
        rng = np.random.default_rng(seed)
        largest = max(value.size for value in feed.values())
        pool = rng.random(largest + _POOL_MARGIN, np.float32) * 2 - 1
        if seed % 2:  # mostly small, so that single terms decide the sums
            pool *= pool * pool
        for index in self._noisy:
            name = self._locations[index].name
            like = values[name]
            if like.size > 1:  # a lone number may be a size or a threshold
                tensor = self._model.tensors[index]
                start = rng.integers(_POOL_MARGIN)
                noise = pool[start : start + like.size].reshape(like.shape)
                feed[name] = _in_form_of(like, noise * _amplitude(like, tensor, gain), tensor, self._locations[index])
        return feed

    def fewest_places(self, values: Values) -> int:
        """How many values of noise each weight meets at least, in one run: the pixels of the smallest tensor."""
        counts = []
        for index in self._noisy:
            location = self._locations[index]
            sizes = zip(values[location.name].shape, location.order, strict=False)
            counts.append(math.prod(size for size, axis in sizes if axis != len(location.order) - 1))
        return min(counts, default=0)

    def _unrestricted(self) -> list[int]:
        """The fed tensors from which no restricted operator can be reached without passing another fed one."""
        restricted: set[int] = set()
        for op in reversed(self._model.ops):
            feeds_a_restricted_op = restricted.intersection(op.outputs) - set(self.fed)
            if feeds_a_restricted_op or not _takes_any_numbers(op):
                restricted.update(op.operands)
            if facts(op.name).decides:
                restricted.update(op.outputs)  # they may be indices, though they are floats
        return [index for index in self.fed if index not in restricted and self._can_hold_noise(index)]

    def _can_hold_noise(self, index: int) -> bool:
        quantization = self._model.tensors[index].quantization
        is_padded = bool(self._locations[index].channels)  # what pads the channels must stay zero
        return not is_padded and (quantization is None or quantization.per_tensor)


def feedable(graph: onnx.ModelProto, model: Subgraph, locations: Mapping[int, Location], wanted: Set[int]) -> list[int]:
    """The `wanted` tensors that can become inputs, because the graph reads them wherever the model does.

    A translation may instead reach past a tensor, to what it was computed from.
    """
    owners: dict[str, int] = {}  # several tensors may lie in one value; the first one computes it
    for index in (index for op in model.ops for index in op.outputs if index in locations):
        owners.setdefault(locations[index].name, index)
    outputs = {value.name for value in graph.graph.output}
    fed = {name: index for name, index in owners.items() if index in wanted and name not in outputs}
    while bypassed := _bypassed(graph, model, locations, fed):
        fed = {name: index for name, index in fed.items() if name not in bypassed}
    return list(fed.values())


def _bypassed(
    graph: onnx.ModelProto, model: Subgraph, locations: Mapping[int, Location], fed: Mapping[str, int]
) -> set[str]:
    """The fed values that some tensor is computed from in the model, but not in the graph."""
    graph_sources = _nearest_fed(graph, fed.keys())
    model_sources: dict[int, set[str]] = {}
    bypassed: set[str] = set()
    for op in model.ops:
        operands = () if op.name in ("RANK", "SHAPE") else op.operands
        sources = {source for index in operands for source in model_sources.get(index, ())}
        for index in op.outputs:
            name = locations[index].name if index in locations else ""
            if name in fed and fed[name] != index:
                is_mere_view = sources == {name} and facts(op.name).work == "none"
                if not is_mere_view:
                    bypassed.add(name)
            elif name:
                bypassed |= sources - graph_sources.get(name, set())
            model_sources[index] = {name} if name in fed else sources
    for index, output in zip(model.outputs, graph.graph.output, strict=False):  # those of the state come after
        bypassed |= model_sources.get(index, set()) - graph_sources.get(output.name, set())
    return bypassed


def _nearest_fed(graph: onnx.ModelProto, fed: Set[str]) -> dict[str, set[str]]:
    """For each value of the graph, the fed values that it is computed from with no other fed value in between."""
    found: dict[str, set[str]] = {}
    for node in graph.graph.node:
        sources: set[str] = set()
        for name in node.input:
            sources |= {name} if name in fed else found.get(name, set())
        found.update(dict.fromkeys(node.output, sources))
    return found


def last_nonzero_before(reference: ReferenceModel, inputs: Sequence[Array], outputs: Sequence[int]) -> set[int]:
    """The last tensors that are not all zeros, on the way to the outputs at these positions, which are."""
    model = reference.entry.graph
    nonzero: set[int] = set()

    def note(_: int, op: Op, index: int, value: Array) -> Array:
        if not is_all_zero(value) and not is_all_zero(to_real(value, model.tensors[index])):
            nonzero.add(index)
        return value

    reference.run_from_reset(inputs, note)
    zero = {model.outputs[position] for position in outputs}
    last: set[int] = set()
    for op in reversed(model.ops):
        if not zero.isdisjoint(op.outputs):
            zero.update(index for index in op.operands if index not in nonzero)
            last.update(nonzero.intersection(op.operands))
    return last


def trial_feeds(
    reference: ReferenceModel, inputs: Sequence[Array], fed: Mapping[int, Location], values: Values
) -> Iterator[tuple[dict[str, Array], list[Array]]]:
    """Seeded values for the `fed` tensors, range by range, each with the outputs that the reference makes of them."""
    rng = np.random.default_rng(0)
    tensors = reference.entry.graph.tensors
    feed: dict[str, Array] = {}

    def substitute(_: int, op: Op, index: int, value: Array) -> Array:
        if index not in fed:
            return value
        return from_graph(feed[fed[index].name], fed[index], tensors[index], value.dtype)

    for bounds in FLOAT_RANGES:
        for index, location in fed.items():
            like = values[location.name]
            real = uniform(bounds, rng.random(like.shape, np.float32))
            feed[location.name] = _in_form_of(like, real, tensors[index], location)
        try:
            outputs = reference.run_from_reset(inputs, substitute)
        except (InputError, LimitError):
            continue
        if all(np.isfinite(output).all() for output in outputs):
            yield dict(feed), outputs


def _is_real(tensor: Tensor) -> bool:
    return tensor.dtype.kind == "f" or tensor.quantization is not None


def _takes_any_numbers(op: Op) -> bool:
    known = facts(op.name)
    if known.decides or known.partial or (op.is_custom and not known.sums_products):
        return False
    return known.sums_products or known.sums or known.elementwise or known.copies


@np.errstate(all="ignore")
def _amplitude(like: Array, tensor: Tensor, gain: float) -> float:
    if tensor.quantization:
        extremes = np.array([np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max], tensor.dtype)
        return float(np.clip(gain, -1, 1)) * peak(to_real(extremes, tensor))
    largest = _LARGEST_FLOAT16_AMPLITUDE if like.dtype == np.float16 else _LARGEST_AMPLITUDE
    return float(np.clip(gain * max(peak(like), 1), -largest, largest))


@np.errstate(all="ignore")
def _in_form_of(like: Array, real: Array, tensor: Tensor, location: Location) -> Array:
    """Real numbers as values of `tensor`, held as the graph holds `like`."""
    if tensor.quantization:
        real = to_stored(real, tensor)
        if location.unit:
            real = np.round(to_real(real, tensor) / location.unit)
        elif like.dtype.kind == "f":
            real = to_real(real, tensor)
        elif real.dtype == np.int8 and like.dtype == np.uint8:
            return other_sign(real)
    elif like.dtype.kind == "b":
        return np.asarray(real > real.mean())
    return np.asarray(real, like.dtype)
