"""`lite2onnx convert`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lite2onnx import targets
from lite2onnx.cli import options, reports, terminal
from lite2onnx.cli.destinations import Destinations
from lite2onnx.cli.failures import about
from lite2onnx.cli.files import Sample, models_in, read_samples, title
from lite2onnx.cli.option_flags import choices, with_option_flags
from lite2onnx.errors import Lite2OnnxError, VerificationError
from lite2onnx.interface import Entry
from lite2onnx.limits import Limits
from lite2onnx.options import Options
from lite2onnx.program import load

if TYPE_CHECKING:
    import onnx

    from lite2onnx.runtime.verify import Report


if TYPE_CHECKING:
    TargetChoice = str
else:
    TargetChoice = choices(targets.NAMES)


@with_option_flags()
def convert(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE", readable=False, help=".tflite models and .task bundles.")
    ],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="PATH", help="A file, or a folder. By default, beside each FILE."),
    ] = None,
    target: Annotated[
        TargetChoice, typer.Option(case_sensitive=False, help="The runtime or device that the graph is made for.")
    ] = "plain",
    models: options.Models = None,
    tolerance: options.Tolerance = None,
    samples: options.Samples = None,
    limit: options.Limit = None,
    *,
    given: dict[str, Any],
) -> None:
    """Convert models to ONNX, verified before they are written."""
    limits = options.limits(limit)
    job = _Job(str(target), Options.checked(given), tolerance, read_samples(samples, limits), limits)
    sources = list(dict.fromkeys(files))
    destinations = Destinations(sources, output)
    failures = []
    for source in terminal.progress(sources, "converting"):
        try:
            with about(source):
                _convert_file(source, models_in(source, models, limits), job, destinations)
        except Lite2OnnxError as error:
            failures.append(str(error))
    if len(sources) > 1:
        terminal.say((f"{len(sources) - len(failures)} of {len(sources)} files converted", "bold"))
    for failure in failures:
        terminal.fail(failure)
    if failures:
        raise typer.Exit(1)


@dataclass(frozen=True)
class _Converted:
    entry: Entry
    graph: "onnx.ModelProto"
    report: "Report"


@dataclass(frozen=True)
class _Job:
    target: str
    options: Options
    tolerance: float | None
    samples: Sequence[Sample]
    limits: Limits

    def run(self, data: bytes) -> _Converted:
        program = load(data, self.options, self.limits)  # a bad file is refused before the slow imports

        from lite2onnx.conversion import translate
        from lite2onnx.runtime.verify import verify
        from lite2onnx.verification.agreement import TOLERANCE

        graph = translate(program, targets.named(self.target))
        tolerance = TOLERANCE if self.tolerance is None else self.tolerance
        report = verify(data, graph, tolerance=tolerance, samples=self.samples, limits=self.limits)
        if not report.ok:
            raise VerificationError(f"not written, because it fails verification: {report.reason}")
        return _Converted(program.entry, graph, report)


def _convert_file(source: Path, models: dict[str, bytes], job: _Job, destinations: Destinations) -> None:
    """All of a bundle's models are written, or none."""
    folder = destinations.folder(source, models)
    converted = {}
    for name, data in models.items():
        with about(name):
            converted[name] = job.run(data)
    paths = destinations.claim(source, models)

    from lite2onnx.saving import staged

    with staged() as stage:
        if folder:
            stage.make_folder(folder)
        for name, result in converted.items():
            stage.add(result.graph, paths[name])
    for name, result in converted.items():
        terminal.say((title(source, name), "bold"), " -> ", (str(paths[name]), "bold"))
        _show(result, job)


def _show(result: _Converted, job: _Job) -> None:
    inputs, outputs = reports.interface_of(result.entry, result.graph)
    reports.show_interface(inputs, outputs, result.report)
    reports.show_agreement(outputs, result.report)
    others = [signature.key for signature in result.entry.model.signatures if signature.subgraph != result.entry.index]
    if others and job.options.signature is None:
        reports.note(f"the model has other signatures, {', '.join(map(repr, others))}; pick one with --signature")
