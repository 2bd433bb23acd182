"""`lite2onnx verify`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lite2onnx import targets
from lite2onnx.cli import options, reports, terminal
from lite2onnx.cli.files import models_in, title
from lite2onnx.cli.option_flags import with_option_flags
from lite2onnx.cli.samples import read_inputs, samples_for
from lite2onnx.errors import InputError, about
from lite2onnx.model.interface import Entry
from lite2onnx.program import keywords_by_model
from lite2onnx.reader.external import sha256_of

if TYPE_CHECKING:
    from lite2onnx.runtime.verify import Report
    from lite2onnx.translate.provenance import Provenance


@with_option_flags()
def verify(
    file: options.ModelFile,
    converted: Annotated[
        Path | None,
        typer.Argument(metavar="ONNX", readable=False, help="Any tool's conversion of it. By default, a fresh one."),
    ] = None,
    device: Annotated[
        str, typer.Option(metavar="NAME", help="A device such as gpu or cuda, or opencv, openvino or tract.")
    ] = "cpu",
    adapter: options.Adapter = None,
    target: Annotated[
        options.TargetName | None,
        typer.Option(case_sensitive=False, help="Of a fresh conversion. In another runtime, portable by default."),
    ] = None,
    tolerance: options.Tolerance = None,
    samples: options.Samples = None,
    as_json: options.Json = False,
    models: options.Models = None,
    limit: options.Limit = None,
    *,
    given: dict[str, Any],
) -> None:
    """Check a conversion, and find the first operator that is wrong."""
    limits = options.limits(limit)
    chosen_adapter = options.adapter(adapter)
    sample_files = read_inputs(samples, limits)
    with about(file):
        found = models_in(file, models, limits)

    from lite2onnx.runtime import verify as verification
    from lite2onnx.verification.agreement import TOLERANCE
    from lite2onnx.verification.graphs import provenance_of

    where = verification.checked_device(device, chosen_adapter)
    tolerance = TOLERANCE if tolerance is None else tolerance
    stored = None
    if converted is not None:
        with about(converted):
            stored = verification.load_onnx(converted)
            origin = provenance_of(stored)
        found = _source_among(found, origin)
    with about(file):
        keywords = keywords_by_model(found, given, limits)
    results = {}
    for name, data in found.items():
        with about(file), about(name):
            samples_of = partial(samples_for, sample_files, in_bundle=bool(name))
            program, graph = verification.load_both(data, stored, device, target, keywords[name], limits, samples_of)
            results[name] = verification.verify_loaded(program, graph, where, samples_of(program), tolerance)
        if not as_json:
            terminal.say((title(file, name), "bold"), " against ", (str(converted or "a fresh conversion"), "bold"))
            _show(targets.of(provenance_of(graph)).prepare(program).entry, results[name])
    if as_json:
        documents = {name: {"max_diff": report.max_diff} | asdict(report) for name, report in results.items()}
        terminal.print_json(documents.get("") or {"ok": all(results.values()), "models": documents})
    if not all(results.values()):
        raise typer.Exit(1)


def _source_among(models: dict[str, bytes], origin: "Provenance | None") -> dict[str, bytes]:
    """The model of a bundle that an ONNX file was made from."""
    if len(models) == 1:
        return models
    for name, data in models.items():
        if origin and origin.source_sha256 == sha256_of(data):
            return {name: data}
    raise InputError(f"say with --model which model the ONNX file was made from: {', '.join(models)}")


def _show(entry: Entry, report: "Report") -> None:
    terminal.table(
        [("output", "dim"), info.name, reports.differences(info, report)]
        for info in entry.outputs
        if info.name in report.errors
    )
    if report.ok:
        reports.show_agreement(entry.outputs, report)
    elif (first := report.divergence) is None:
        terminal.say(("  differs", "bold red"), f" on {report.device}: {report.reason}")
    else:
        culprit = f"operator {first.index}, {first.operator}"
        terminal.say(("  differs", "bold red"), f" on {report.device}, first at ", (culprit, "bold"))
        facts = {
            "options": ", ".join(f"{name}={value}" for name, value in first.options.items()),
            "inputs": ", ".join(str(list(shape)) for shape in first.input_shapes),
            "result": f"{first.output} {first.fault}",
        }
        terminal.table([(f"  {key}", "dim"), value] for key, value in facts.items() if value)
