"""`lite2onnx bench`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from lite2onnx.cli import options, terminal
from lite2onnx.cli.files import models_in
from lite2onnx.cli.option_flags import with_option_flags
from lite2onnx.cli.samples import read_inputs, samples_for
from lite2onnx.errors import DeviceError, about
from lite2onnx.model import Array
from lite2onnx.options import Options
from lite2onnx.program import keywords_by_model, load
from lite2onnx.runtime.timing import times_ms

if TYPE_CHECKING:
    from lite2onnx.runtime.runner import RunnerOptions

_FEWEST_RUNS = 5
_MOST_RUNS = 1000
_SECONDS = 1.0


@dataclass(frozen=True)
class _Row:
    model: str
    device: str
    median_ms: float | None = None
    p95_ms: float | None = None
    max_diff: float | None = None
    runs: int = 0
    detail: str = ""
    skipped: str = ""
    """Why the device was not timed."""


@with_option_flags()
def bench(
    file: options.ModelFile,
    devices: Annotated[
        list[str] | None,
        typer.Option("--device", metavar="NAME", help="Only this device. Repeatable. By default, all installed."),
    ] = None,
    threads: options.Threads = None,
    adapter: options.Adapter = None,
    runs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Timed runs. By default, as many as fit in a second.")
    ] = None,
    as_json: options.Json = False,
    models: options.Models = None,
    tolerance: options.Tolerance = None,
    samples: options.Samples = None,
    no_cache: options.NoCache = False,
    limit: options.Limit = None,
    *,
    given: dict[str, Any],
) -> None:
    """Time each model on each device, and on the NumPy reference."""
    limits = options.limits(limit)
    chosen_adapter = options.adapter(adapter)
    sample_files = read_inputs(samples, limits)
    with about(file):
        found = models_in(file, models, limits)

    from lite2onnx.backends.device import DeviceOptions
    from lite2onnx.backends.devices import installed
    from lite2onnx.runtime.cache import Cache
    from lite2onnx.runtime.selection import check_name
    from lite2onnx.targets.cpu.integer_weights import gains_from_int8
    from lite2onnx.translate.support import check_supported
    from lite2onnx.verification.agreement import TOLERANCE, checked_tolerance
    from lite2onnx.verification.reference import ReferenceModel
    from lite2onnx.verification.verifier import Verifier

    threads = DeviceOptions.checked("auto", chosen_adapter, threads).threads
    settings: RunnerOptions = {"threads": threads, "adapter": chosen_adapter, "limits": limits}
    settings["cache"] = not no_cache
    settings["tolerance"] = TOLERANCE if tolerance is None else checked_tolerance(tolerance)
    cache = Cache.checked(not no_cache)
    names = list(dict.fromkeys(devices or [*(device.name for device in installed()), "reference"]))
    for device in names:
        check_name(device)
    with about(file):
        keywords = keywords_by_model(found, given, limits)
    rows = []
    may_gain = []
    shapes_timed = {}
    for name, data in found.items():
        with about(file), about(name):
            program = load(data, Options.checked(keywords[name]), limits)
            check_supported(program.entry)
            reference = ReferenceModel(program)
            settings["samples"] = own_samples = samples_for(sample_files, program, in_bundle=bool(name))
            probe = Verifier(reference, own_samples, settings["tolerance"], cache).probes[0]
            inputs = probe.inputs[: len(reference.own_inputs)]
            model = name or file.stem
            if gains_from_int8(program):
                may_gain.append(model)
            shapes_timed[model] = {info.name: x.shape for info, x in zip(reference.own_inputs, inputs, strict=True)}
            for device in terminal.progress(names, "timing"):
                chosen = keywords[name] | settings | {"device": device}
                rows.append(_measure(model, data, chosen, inputs, runs, bool(devices)))
    if as_json:
        terminal.print_json({"threads": threads, "inputs": shapes_timed, "results": list(map(asdict, rows))})
        return
    for model, timed in shapes_timed.items():
        sizes = ", ".join(str(list(shape)) for shape in timed.values()) or "no input"
        terminal.say((model, "bold"), f" on {sizes}, with {terminal.count(threads, 'thread')}")
        _show([row for row in rows if row.model == model])
        if model in may_gain:
            terminal.say("Its matrix products have quantized weights; on the CPU, --precision int8 is faster.")


def _measure(
    model: str, data: bytes, settings: "RunnerOptions", inputs: Sequence[Array], runs: int | None, was_asked_for: bool
) -> _Row:
    from lite2onnx.runtime.runner import Runner

    try:
        runner = Runner(data, **settings)
    except DeviceError as error:
        if was_asked_for:
            raise
        device = settings["device"]
        return _Row(model, device, skipped=str(error).removeprefix(f"cannot use {device}: "))
    with runner:
        run = partial(runner.run, *inputs)
        run()
        milliseconds = times_ms(run, _SECONDS, fewest=runs or _FEWEST_RUNS, most=runs or _MOST_RUNS)
    adopted = next(attempt for attempt in runner.attempts if attempt.adopted)
    median, p95 = np.percentile(milliseconds, [50, 95]).tolist()
    return _Row(model, runner.device, median, p95, adopted.max_diff, len(milliseconds), adopted.detail)


def _show(rows: Sequence[_Row]) -> None:
    def cells(row: _Row) -> list[terminal.Part]:
        if row.skipped:
            return [(row.device, "dim"), "-", "-", "-", (row.skipped, "dim")]
        return [row.device, (f"{row.median_ms:.3f}", "bold"), f"{row.p95_ms:.3f}", f"{row.max_diff:.2g}", row.detail]

    terminal.table(map(cells, rows), header=["device", "median ms", "p95 ms", "max |diff|"], right={1, 2, 3})
