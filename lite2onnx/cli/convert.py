"""`lite2onnx convert`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from lite2onnx import targets
from lite2onnx.cli import advice, options, reports, terminal
from lite2onnx.cli.companions import Companions
from lite2onnx.cli.destinations import Destinations, Piece
from lite2onnx.cli.files import models_in, title
from lite2onnx.cli.option_flags import with_option_flags
from lite2onnx.cli.samples import InputFile, Sample, read_inputs, samples_for
from lite2onnx.errors import Lite2OnnxError, VerificationError, about
from lite2onnx.files.atomic import staged
from lite2onnx.limits import Limits
from lite2onnx.options import Options
from lite2onnx.program import Program, keywords_by_model, load
from lite2onnx.reader import read_model
from lite2onnx.reader.external import weights_of

if TYPE_CHECKING:
    import onnx

    from lite2onnx.backends.device import Adapter
    from lite2onnx.runtime.verify import Report


@with_option_flags(without=["signature"])
def convert(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE", readable=False, help=".tflite, .task and .litertlm files.")
    ],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="PATH", help="A file, or a folder. By default, beside each FILE."),
    ] = None,
    target: Annotated[
        options.TargetName, typer.Option(case_sensitive=False, help="The runtime or device that the graph is made for.")
    ] = "plain",
    device: Annotated[
        str, typer.Option(metavar="NAME", help="Where to verify it: a device, or opencv, openvino or tract.")
    ] = "cpu",
    adapter: options.Adapter = None,
    models: options.Models = None,
    signatures: Annotated[
        list[str] | None,
        typer.Option("--signature", metavar="NAME", help="Which signature to take. Repeatable, for a file each."),
    ] = None,
    all_signatures: Annotated[bool, typer.Option("--all-signatures", help="Write a file for each signature.")] = False,
    with_files: Annotated[
        bool, typer.Option("--with-files", help="Also write the metadata as JSON, and packed files such as labels.")
    ] = False,
    tolerance: options.Tolerance = None,
    samples: options.Samples = None,
    limit: options.Limit = None,
    *,
    given: dict[str, Any],
) -> None:
    """Convert models to ONNX, verified before they are written."""
    limits = options.limits(limit)
    if signatures and all_signatures:
        raise typer.BadParameter("it cannot be combined with --signature", param_hint="--all-signatures")
    check = _Check(device, options.adapter(adapter), read_inputs(samples, limits), tolerance)
    job = _Job(str(target), Options.checked(given), limits, check, signatures or (), all_signatures, with_files)
    sources = list(dict.fromkeys(files))
    destinations = Destinations(sources, output, samples or ())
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


class _Converted(NamedTuple):
    program: Program
    graph: "onnx.ModelProto"
    report: "Report"


@dataclass(frozen=True)
class _Check:
    device: str
    adapter: "Adapter"
    samples: Sequence[InputFile]
    tolerance: float | None

    def run(self, program: Program, graph: "onnx.ModelProto", samples: Sequence[Sample]) -> "Report":
        from lite2onnx.runtime.verify import checked_device, verify_loaded
        from lite2onnx.verification.agreement import TOLERANCE

        where = checked_device(self.device, self.adapter)
        tolerance = TOLERANCE if self.tolerance is None else self.tolerance
        return verify_loaded(program, graph, where, samples, tolerance)


@dataclass(frozen=True)
class _Job:
    target: str
    options: Options
    limits: Limits
    check: _Check
    signatures: Sequence[str]
    all_signatures: bool
    with_files: bool

    def pieces(self, name: str, data: bytes, chosen: Options) -> dict[Piece, Options]:
        """The files to make of one model, with the options of each."""
        keys = list(dict.fromkeys(self.signatures))
        if self.all_signatures:
            keys = [signature.key for signature in read_model(data, self.limits).signatures]
        if not keys:
            return {Piece(name): chosen}
        if len(keys) == 1:
            return {Piece(name): replace(chosen, signature=keys[0])}
        return {Piece(name, key): replace(chosen, signature=key) for key in keys}

    def run(self, data: bytes, chosen: Options, source: Path, name: str) -> _Converted:
        heading = title(source, name)
        with terminal.bar(f"translating {heading}"):
            program = load(data, chosen, self.limits)  # a bad file is refused before the slow imports

            from lite2onnx.conversion import quantized_for, translate

            target = targets.named(self.target)
            samples = samples_for(self.check.samples, program, in_bundle=bool(name))
            graph = translate(quantized_for(target, program, samples), target)
        with terminal.bar(f"verifying {heading} on {self.check.device}"):
            report = self.check.run(program, graph, samples)
        if not report.ok:
            raise VerificationError(f"not written, because it fails verification: {report.reason}")
        return _Converted(program, graph, report)


def _convert_file(source: Path, models: dict[str, bytes], job: _Job, destinations: Destinations) -> None:
    """All the files of one source are written, or none."""
    pieces: dict[Piece, Options] = {}
    for name, keywords in keywords_by_model(models, job.options.changed(), job.limits).items():
        with about(name):
            pieces |= job.pieces(name, models[name], Options.checked(keywords))
    for weights in weights_of(models.get("", b"")):
        destinations.protect(source.parent / weights)
    folder = destinations.folder(source, pieces)
    converted = {}
    for piece, chosen in pieces.items():
        with about(piece.model), about(_signature_label(piece)):
            converted[piece] = job.run(models[piece.model], chosen, source, piece.model)
    paths = destinations.claim(source, pieces)
    companions = Companions(source, models, job.limits)
    contents = {}
    if job.with_files:
        written = {piece: (paths[piece], each.program.entry, each.graph) for piece, each in converted.items()}
        contents = companions.contents(written, destinations)

    from lite2onnx.files.saving import stage_model

    with staged() as stage:
        if folder:
            stage.make_folder(folder)
        for piece, result in converted.items():
            stage_model(stage, result.graph, paths[piece])
        for path, data in contents.items():
            stage.make_folder(path.parent)
            with stage.file(path) as draft:
                draft.write_bytes(data)
    for piece, result in converted.items():
        heading = ", ".join(filter(None, [title(source, piece.model), _signature_label(piece)]))
        terminal.say((heading, "bold"), " -> ", (str(paths[piece]), "bold"))
        outputs = reports.show_interface(result.program.entry, result.graph, result.report)
        reports.show_agreement(outputs, result.report)
        for note in advice.on_conversion(result.program, job.target, result.graph, len(models[piece.model])):
            reports.note(note)
    for path in contents:
        terminal.say(("  also wrote ", "dim"), str(path))
    if not job.with_files and (names := companions.names()):
        reports.note(f"{source.name} also holds {names}; --with-files writes such files, and the metadata as JSON")


def _signature_label(piece: Piece) -> str:
    return "" if piece.signature is None else f"signature {piece.signature!r}"
