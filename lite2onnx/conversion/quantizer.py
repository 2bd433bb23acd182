"""`quantize=True`: calibrating a float model, holding it to its budget, and making it again from a file's record."""

import bisect
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache

import numpy as np

from lite2onnx.conversion import calibration
from lite2onnx.conversion.calibration import Inputs
from lite2onnx.conversion.distance import Yardstick
from lite2onnx.errors import InputError, InvalidModelError
from lite2onnx.model import Array, Subgraph
from lite2onnx.passes.quantization.cost import CostModel
from lite2onnx.passes.quantization.layers import CONVOLUTIONS, Layer, find_heads, find_layers, fuse_clamps
from lite2onnx.passes.quantization.plan import Plan
from lite2onnx.passes.quantization.ranges import Statistics, make_plan
from lite2onnx.passes.quantization.rewriting import on_integers
from lite2onnx.program import Program
from lite2onnx.translate.support import check_supported
from lite2onnx.verification import saved
from lite2onnx.verification.probes import Sample, bound_samples
from lite2onnx.verification.reference import ReferenceModel

_VERSION = 1
"""Of the record. Raise it when `on_integers` makes another graph of the same plan."""
_HEADROOM = 0.9
"""A model is held to this share of its budget: another CPU rounds some ties the other way, and measures anew."""
_MOST_STAGES = 12
_RUNS_TO_RANK = 3


@dataclass(frozen=True)
class QuantizationReport:
    """What `quantize=True` did to a model, and what that cost."""

    __module__ = "lite2onnx"

    budget: float
    on_integers: tuple[int, ...] = ()
    """The positions of the convolutions that run on integers, in the file's list of operators."""
    in_float: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The positions of the other convolutions, under the reason why they stay in float."""
    distances: Mapping[str, float] = field(default_factory=dict)
    """Each output's distance from the float model's, on inputs that did not calibrate it."""
    calibrated_on: str = ""
    """ "pictures", which are made up, or "samples"; empty if no convolution runs on integers."""
    input_ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The values that calibration saw in each input whose range the model does not state. Others are clipped."""

    @property
    def fault(self) -> str:
        """Empty if every output is within the budget."""
        name, distance = max(self.distances.items(), key=lambda item: item[1], default=("", 0))
        if distance <= self.budget:
            return ""
        return f"output {name!r} is {distance:.1%} from the float model's, and quantize_budget allows {self.budget:.1%}"

    @property
    def assumption(self) -> str:
        """Empty unless the range of an input had to be guessed."""
        if self.calibrated_on != "pictures" or not self.input_ranges:
            return ""
        names = ", ".join(map(repr, self.input_ranges))
        return (
            f"the model does not state the range of {names}, so it was quantized for -1 to 1; for another, pass samples"
        )

    def __str__(self) -> str:
        total = len(self.on_integers) + sum(map(len, self.in_float.values()))
        parts = [f"{len(self.on_integers)} of {total} convolutions on integers"]
        if self.distances:
            parts.append(f"within {max(self.distances.values()):.1%} of the float model")
        parts += [f"{len(positions)} in float ({reason})" for reason, positions in self.in_float.items()]
        return ", ".join(parts)


def quantized(
    program: Program, samples: Sequence[Sample] = (), store: saved.Store | None = None, *, has_vnni: bool = False
) -> Program:
    """`program` on integers, if its options ask for that. It suits any CPU, unless it is for one that `has_vnni`."""
    if not program.options.quantize or program.quantization:
        return program
    check_supported(program.entry)
    original, runs = _one_at_a_time(program, samples)
    reference = ReferenceModel(original)
    if store is None or reference.has_user_kernels:
        return from_record(program, _record(reference, runs, has_vnni))
    parts = program.entry.model.sha256, original.options.to_json(), has_vnni
    key = saved.key_of("quantization", *parts, arrays=(array for run in runs for array in run))
    entry = store.read(key)
    if entry is None:
        entry = {"record": np.frombuffer(_record(reference, runs, has_vnni).encode(), np.uint8)}
        store.write(key, entry)
    return from_record(program, entry["record"].tobytes().decode())


def from_record(program: Program, record: str) -> Program:
    """The quantized program that a record describes. It runs nothing, so it is the same on every machine."""
    try:
        document = json.loads(record)
        if document["version"] != _VERSION:
            raise ValueError(f"its version is {document['version']!r:.20}, and this lite2onnx reads {_VERSION}")
        with np.errstate(all="raise", under="ignore"):
            plan = Plan.from_document(document["plan"])
            graph = on_integers(program.entry.graph, plan)
        result = replace(program.with_graph(graph), quantization=record, is_calibrated=bool(plan.results))
        report_of(result)
        _calibrating(result)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, zlib.error) as error:
        raise InvalidModelError(
            f"the record of its quantization is damaged, or is for other options: {error}"
        ) from error
    return result


def report_of(program: Program) -> QuantizationReport:
    fields = json.loads(program.quantization)["report"]
    return QuantizationReport(
        program.options.quantize_budget,
        tuple(map(int, fields["on_integers"])),
        {reason: tuple(map(int, positions)) for reason, positions in fields["in_float"].items()},
        {name: float(distance) for name, distance in fields["distances"].items()},
        str(fields["calibrated_on"]),
        {name: (float(low), float(high)) for name, (low, high) in fields["input_ranges"].items()},
    )


def measured_again(original: Program, program: Program, samples: Sequence[Sample]) -> QuantizationReport:
    """The report of `program` with fresh distances: on those `samples` that did not calibrate it.

    Without any, the made-up pictures that checked it do so again. If samples checked it, the recorded distances stand.
    """
    report = report_of(program)
    original, runs = _one_at_a_time(original, samples)
    calibrating = _calibrating(program)
    runs = [run for run in runs if _digest(run) not in calibrating]
    if not runs and report.calibrated_on == "pictures" and (inputs := calibration.made_up(ReferenceModel(original))):
        runs = inputs.checking
    if not runs or not report.on_integers:
        return report
    return replace(report, distances=Yardstick(original, runs).distances(original.with_graph(program.entry.graph)))


def _one_at_a_time(program: Program, samples: Sequence[Sample]) -> tuple[Program, Sequence[Sequence[Array]]]:
    """The program without `batch=` and `layout=`, which must not change its quantization, and samples to suit."""
    reference = ReferenceModel(program)
    runs = [run for sample in bound_samples(reference, samples) for run in reference.model_runs(sample)]
    return replace(program, options=replace(program.options, batch=None, layout="nhwc")), runs


def _record(reference: ReferenceModel, samples: Sequence[Sequence[Array]], has_vnni: bool) -> str:
    plan, report = _Search(reference, has_vnni).run(samples)
    calibrating = list(map(_digest, calibration.from_samples(samples).calibrating))
    document = {"version": _VERSION, "report": asdict(report), "calibrating": calibrating, "plan": plan.to_document()}
    return json.dumps(document, separators=(",", ":"))


def _calibrating(program: Program) -> set[str]:
    """The digests of the samples that calibrated it."""
    return set(json.loads(program.quantization)["calibrating"])


def _digest(run: Sequence[Array]) -> str:
    return saved.key_of(arrays=run)[:16]


class _Search:
    """Starts from all convolutions, and leaves in float those that cannot, do not pay, or cost too much."""

    def __init__(self, reference: ReferenceModel, has_vnni: bool) -> None:
        self._reference = reference
        self._program = reference.program
        self._graph = fuse_clamps(reference.entry.graph)
        self._has_vnni = has_vnni
        self._budget = reference.options.quantize_budget
        self._remaining = _float_convolutions(self._graph)
        self._in_float: dict[str, tuple[int, ...]] = {}
        self._seen: dict[int, Statistics] = {}

    def run(self, samples: Sequence[Sequence[Array]]) -> tuple[Plan, QuantizationReport]:
        inputs = self._inputs(samples) if self._remaining else None
        layers = self._worthwhile_layers(inputs) if inputs else []
        distances: dict[str, float] = {}
        if inputs and layers:
            self._seen = calibration.observe(self._reference, inputs.calibrating, are_made_up=inputs.are_made_up)
            layers = [layer for layer in layers if self._seen.keys() >= {*layer.images, layer.result}]
            self._keep(layers, "their values were not finite in calibration")
            layers, distances = self._within_budget(layers, inputs)
            self._keep(layers, "on integers they would exceed the budget")
        report = QuantizationReport(self._budget, tuple(self._remaining), self._in_float)
        if inputs and layers:
            ranges = calibration.assumed_ranges(self._reference, inputs)
            source = "pictures" if inputs.are_made_up else "samples"
            report = replace(report, distances=distances, calibrated_on=source, input_ranges=ranges)
        return self._plan(layers), report

    def _keep(self, layers: Sequence[Layer], reason: str) -> None:
        """The convolutions that are not among `layers` stay in float, for this reason."""
        kept = {layer.op.position for layer in layers}
        if dropped := tuple(position for position in self._remaining if position not in kept):
            self._in_float[reason] = dropped
        self._remaining = [position for position in self._remaining if position in kept]

    def _inputs(self, samples: Sequence[Sequence[Array]]) -> Inputs | None:
        if self._reference.is_stateful:
            self._keep([], "the model has state, in which errors would add up")
            return None
        if len(samples) == 1:
            raise InputError("quantize needs two samples or more, since some calibrate it and others check it")
        inputs = calibration.from_samples(samples) if samples else calibration.made_up(self._reference)
        if inputs is None:
            self._keep([], "the model's inputs are not all pictures, so it needs samples to calibrate on")
        return inputs

    def _worthwhile_layers(self, inputs: Inputs) -> list[Layer]:
        """One run gives the shapes, which decide this. A model that would lose is never calibrated."""
        try:
            self._seen = calibration.observe(self._reference, inputs.calibrating[:1], are_made_up=inputs.are_made_up)
        except (InputError, InvalidModelError):
            if not inputs.are_made_up:
                raise
            self._keep([], "the model rejects made-up pictures, so it needs samples to calibrate on")
            return []
        eligible = layers = list(find_layers(self._graph, self._shapes()))
        self._keep(layers, "no integer kernel takes their weights or their activation")
        heads = find_heads(self._graph)
        layers = [layer for layer in layers if layer.op not in heads]
        self._keep(layers, "they compute the outputs, for which 8 bits are too few")
        costs = CostModel(self._graph, self._shapes(), has_vnni=self._has_vnni)
        worthwhile = costs.worthwhile(layers)
        self._keep(worthwhile, costs.reason_against([layer for layer in layers if layer not in worthwhile], eligible))
        return worthwhile

    def _within_budget(self, layers: list[Layer], inputs: Inputs) -> tuple[list[Layer], dict[str, float]]:
        yardstick = Yardstick(self._program, inputs.checking)
        distances = yardstick.distances(self._with(layers))
        if self._holds(distances):
            return layers, distances

        costs = CostModel(self._graph, self._shapes(), has_vnni=self._has_vnni)
        stages = self._costliest_first(layers, costs, inputs)

        @cache
        def without(count: int) -> tuple[list[Layer], dict[str, float]]:
            dropped = {layer for stage in stages[:count] for layer in stage}
            kept = costs.worthwhile([layer for layer in layers if layer not in dropped])
            return kept, yardstick.distances(self._with(kept)) if kept else {}

        counts = range(len(stages) + 1)
        return without(bisect.bisect_left(counts, True, lo=1, key=lambda count: self._holds(without(count)[1])))

    def _costliest_first(self, layers: list[Layer], costs: CostModel, inputs: Inputs) -> list[list[Layer]]:
        """Stages of consecutive layers, by the error that each adds for the time that it saves."""
        yardstick = Yardstick(self._program, inputs.calibrating[:_RUNS_TO_RANK])

        def error_for_time(stage: list[Layer]) -> float:
            error = max(yardstick.distances(self._with(stage)).values())
            return error * error / max(sum(map(costs.saving, stage)), 1)  # independent errors add up in their squares

        length = -(-len(layers) // _MOST_STAGES)
        stages = [layers[start : start + length] for start in range(0, len(layers), length)]
        return sorted(stages, key=error_for_time, reverse=True)

    def _holds(self, distances: Mapping[str, float]) -> bool:
        return all(distance <= _HEADROOM * self._budget for distance in distances.values())

    def _shapes(self) -> dict[int, tuple[int, ...]]:
        return {index: seen.shape for index, seen in self._seen.items()}

    def _plan(self, layers: Sequence[Layer]) -> Plan:
        return make_plan(self._graph, layers, self._seen, full_weights=self._has_vnni)

    def _with(self, layers: Sequence[Layer]) -> Program:
        return self._program.with_graph(on_integers(self._program.entry.graph, self._plan(layers)))


def _float_convolutions(graph: Subgraph) -> list[int]:
    convolutions = (op for op in graph.ops if op.name in CONVOLUTIONS and not op.is_custom)
    return [op.position for op in convolutions if graph.tensors[op.outputs[0]].dtype.kind == "f"]
