"""Looking inside a graph. Each method opens it with further inputs and outputs, and may raise `Disagreement`."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, product

import onnx

from lite2onnx.errors import InputError
from lite2onnx.model import Array
from lite2onnx.translate.provenance import Location
from lite2onnx.verification.checks.bounds import Bounds
from lite2onnx.verification.checks.seeding import Isolation, Values, feedable, last_nonzero_before, trial_feeds
from lite2onnx.verification.checks.stepwise import Disagreement, OperatorCheck
from lite2onnx.verification.graphs import COMPUTED, input_like, instrumented, locate
from lite2onnx.verification.outputs import compare_runs
from lite2onnx.verification.probes.search import Probe, is_all_zero
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx.verification.sessions import Opener, State

_GAINS = (2, 8, 0.5, 32)
"""Noise above a tensor's peak overcomes any bias, and noise below it stays clear of a clamp."""
_VALUES_TO_CHECK = 8_000_000
"""`isolate` makes further runs up to this many values in all. Small models need them, and can afford them."""
_ENOUGH_PLACES = 32
"""A RELU may hide a weight that meets fewer values than this, so the same noise is tried with the other sign."""


@dataclass(frozen=True)
class Inspector:
    reference: ReferenceModel
    graph: onnx.ModelProto
    open_graph: Opener
    bounds: Bounds

    @cached_property
    def locations(self) -> dict[int, Location]:
        return locate(self.graph, self.reference.entry)

    def follow(self, probes: Sequence[Probe], locations: Mapping[int, Location]) -> list[list[Array]]:
        """Check the tensors at `locations` on each probe. Returns the outputs that the reference reaches from them."""
        self.reference.reset()
        with closing(self._open(locations)) as session:
            return [self._check(session, probe.inputs, locations, {}) for probe in probes]

    def isolate(self, probes: Sequence[Probe]) -> None:
        """Check each operator by itself, on noise and on the values that the probes give it."""
        isolation = Isolation(self.graph, self.reference.entry.graph, self.locations)
        with closing(self._open(self.locations)) as whole:
            first = self._run_from_reset(whole, probes[0])
            fewest_runs = 1 if isolation.fewest_places(first) >= _ENOUGH_PLACES else 2
            values_per_run = max(sum(value.size for value in first.values()), 1)
            run_count = max(fewest_runs, _VALUES_TO_CHECK // values_per_run)

            noises = product(enumerate(_GAINS), (1, -1)) if isolation.has_noise else ()
            noisy = ((probes[0], isolation.with_noise(first, sign * gain, seed)) for (seed, gain), sign in noises)
            usual = ((probe, isolation.as_computed(self._run_from_reset(whole, probe))) for probe in probes)
            most_telling_first = chain(islice(noisy, 2), usual, noisy)
            fed = {name: input_like(name, x, any_shape=True) for name, x in isolation.as_computed(first).items()}
            with closing(self._open(self.locations, fed)) as session:
                for probe, feed in islice(most_telling_first, run_count):
                    self._check_from_reset(session, probe, feed)

    def seed_before(self, probe: Probe, outputs: Sequence[int]) -> list[int]:
        """Check outputs that are all zeros from seeded values before them. Returns those that stay all zeros."""
        if self.reference.options.batch:
            return list(outputs)
        last = last_nonzero_before(self.reference, probe.inputs, outputs)
        whole = {index for index in last & self.locations.keys() if self._is_whole(index)}
        cut = feedable(self.graph, self.reference.entry.graph, self.locations, whole)
        if not cut:
            return list(outputs)
        fed = {index: self.locations[index] for index in cut}
        with closing(self._open(fed)) as session:
            values = self._run_from_reset(session, probe)

        remaining = list(outputs)
        useful = []
        for feed, expected in trial_feeds(self.reference, probe.inputs, fed, values):
            still_zero = [position for position in remaining if is_all_zero(expected[position])]
            if still_zero != remaining or not remaining:
                useful.append(feed)
            remaining = still_zero
            if not remaining and len(useful) >= 2:
                break
        if useful:
            inputs = {name: input_like(name, x) for name, x in useful[0].items()}
            with closing(self._open(self.locations, inputs)) as session:
                for feed in useful:
                    self._check_from_reset(session, probe, feed)
        return remaining

    def _is_whole(self, index: int) -> bool:
        location = self.locations[index]
        quantization = self.reference.entry.graph.tensors[index].quantization
        return not location.channels and not location.kept and (quantization is None or quantization.per_tensor)

    def _open(self, locations: Mapping[int, Location], fed: Mapping[str, onnx.ValueInfoProto] | None = None) -> State:
        names = (location.name for location in locations.values())
        with instrumented(self.graph, len(self.reference.outputs), names, fed or {}) as graph:
            return self.open_graph(graph)

    def _run_from_reset(self, session: State, probe: Probe) -> Values:
        session.reset()
        return _by_name(session, session.run(probe.inputs))

    def _check_from_reset(self, session: State, probe: Probe, feed: Values) -> None:
        session.reset()
        self.reference.reset()
        try:
            self._check(session, probe.inputs, self.locations, feed)
        except Disagreement as found:
            raise Disagreement(f"with seeded values before it, {found}", found.divergence) from None

    def _check(
        self, session: State, inputs: Sequence[Array], locations: Mapping[int, Location], feed: Values
    ) -> list[Array]:
        results = session.run([*inputs, *feed.values()])
        check = OperatorCheck(self.reference, self.bounds, locations, _by_name(session, results), feed)
        del results[len(self.reference.outputs) :]  # so that the check can free each tensor as it goes
        try:
            reached = check.run(inputs)
        except InputError as error:
            raise Disagreement(f"its intermediate tensors are not valid ones: {error}") from None
        if fault := compare_runs(self.reference.outputs, [results], [reached], self.bounds.for_outputs).fault:
            raise Disagreement(fault)
        return reached


def _by_name(session: State, results: Iterable[Array]) -> dict[str, Array]:
    named = zip(session.result_names, results, strict=True)
    return {name.removesuffix(COMPUTED): value for name, value in named}
