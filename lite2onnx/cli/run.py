"""`lite2onnx run`."""

import itertools
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
import typer

from lite2onnx.cli import answers, options, samples, terminal
from lite2onnx.cli.files import models_in, title
from lite2onnx.cli.option_flags import with_option_flags
from lite2onnx.errors import InputError, OutputError, about
from lite2onnx.files.atomic import staged
from lite2onnx.files.paths import inode, names_a_folder
from lite2onnx.footage.shoot.plan import distinct_names
from lite2onnx.model import Array, Normalization
from lite2onnx.options import Options
from lite2onnx.program import Program, load

if TYPE_CHECKING:
    from lite2onnx.runtime.runner import Runner


@with_option_flags(only=("signature", "shapes", "mean", "std"))
def run(
    file: options.ModelFile,
    sources: Annotated[
        list[Path], typer.Argument(metavar="INPUT", readable=False, help="Pictures, and .npy or .npz files.")
    ],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="PATH", help="Save the outputs: a .npz or .npy file, or a folder."),
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", min=1, help="The number of a classifier's labels to show.")] = 5,
    min_score: Annotated[float, typer.Option(metavar="P", help="The least score of a detector's box to show.")] = 0.3,
    seed: Annotated[int | None, typer.Option(metavar="N", min=0, help="For a model that draws random numbers.")] = None,
    as_json: options.Json = False,
    models: options.Models = None,
    device: Annotated[str, typer.Option(metavar="NAME", help="auto, fastest, gpu, or one such as cuda.")] = "auto",
    threads: options.Threads = None,
    adapter: options.Adapter = None,
    no_cache: options.NoCache = False,
    limit: options.Limit = None,
    *,
    given: dict[str, Any],
) -> None:
    """Run a model on pictures or arrays, and show its answers."""
    limits = options.limits(limit)
    chosen_adapter = options.adapter(adapter)
    scaling = _normalization(given.pop("mean", None), given.pop("std", None))
    with about(file):
        name, data = _only_model(models_in(file, models, limits))
        with about(name):
            program = load(data, Options.checked(given), limits)
    files = (samples.read_input(source, limits) for source in sources)  # one at a time: photos are large
    runs = [_Run.of(group, program, scaling) for group in samples.runs_of(files, program)]
    if scaling and not any(each.picture_size for each in runs):
        raise InputError("--mean and --std are for pictures; arrays go in as they are")
    paths = _destinations(output, [each.sources[0] for each in runs], len(program.entry.outputs), [file, *sources])

    from lite2onnx.runtime.runner import Runner

    with terminal.bar(f"opening and verifying {title(file, name)}"), about(file), about(name):
        runner = Runner(
            data, device, threads, adapter=chosen_adapter, limits=limits, cache=not no_cache, seed=seed, **given
        )
    documents = []
    with runner, staged() as stage:
        for each, path in itertools.zip_longest(runs, paths):
            outputs = each.outputs(runner)
            found = answers.answer(program.entry, outputs, each.picture_size, top, min_score)
            documents.append({"inputs": list(map(str, each.sources)), **found})
            if not as_json:
                terminal.say((each.name, "bold"))
                answers.show(found, min_score)
            if path:
                stage.make_folder(path.parent)
                with stage.file(path) as draft:
                    _save(outputs, draft)
    if as_json:
        terminal.print_json({"device": runner.device, "runs": documents})


class _Run(NamedTuple):
    sources: list[Path]
    arrays: samples.Sample
    picture_size: tuple[int, int] | None

    @classmethod
    def of(cls, files: Sequence[samples.InputFile], program: Program, scaling: Normalization | None) -> "_Run":
        size = next((file.picture_size for file in files if file.picture_size), None)
        return cls([file.path for file in files], samples.prepared(files, program, given=scaling), size)

    @property
    def name(self) -> str:
        return ", ".join(map(str, self.sources))

    def outputs(self, runner: "Runner") -> dict[str, Array]:
        runner.reset()
        by_name: dict[str, Any] = self.arrays if isinstance(self.arrays, dict) else {}
        with about(self.name):
            return runner.run(**by_name) if by_name else runner.run(*self.arrays)


def _normalization(mean: Sequence[float] | None, std: Sequence[float] | None) -> Normalization | None:
    if (mean is None) != (std is None):
        raise typer.BadParameter("give both --mean and --std, or neither")
    return Normalization(tuple(mean), tuple(std)) if mean and std else None


def _only_model(models: Mapping[str, bytes]) -> tuple[str, bytes]:
    if len(models) > 1:
        raise InputError(f"say with --model which one to run: {', '.join(models)}; for landmarks, use `track`")
    [only] = models.items()
    return only


def _destinations(output: str | None, sources: Sequence[Path], outputs: int, inputs: Sequence[Path]) -> list[Path]:
    """A file for each run, or none."""
    if output is None:
        return []
    path = Path(output)
    if names_a_folder(output) or path.suffix.lower() not in (".npy", ".npz"):
        if path.suffix and not names_a_folder(output):
            raise InputError(f"-o must end in .npz or .npy, or in / for a folder, unlike {path}")
        paths = [path / f"{name}.npz" for name in distinct_names(sources)]
    elif len(sources) > 1:
        raise InputError(f"each run gets a file of its own, so -o must be a folder, not {path}")
    elif path.suffix.lower() == ".npy" and outputs != 1:
        raise InputError(f"the model has {outputs} outputs, so -o must end in .npz, unlike {path}")
    else:
        paths = [path]
    taken = set(map(inode, inputs)) - {None}
    if clash := next((each for each in paths if inode(each) in taken), None):
        raise OutputError(f"cannot write {clash}: it is an input")
    return paths


def _save(outputs: Mapping[str, Array], path: Path) -> None:
    """Strings are saved as text, so that nothing needs a pickle. `numpy.savez` would refuse an output called `file`."""
    as_text = np.vectorize(answers.as_text, otypes=[str])
    arrays = {name: as_text(array) if array.dtype == object else array for name, array in outputs.items()}
    if path.suffix.lower() == ".npy":
        [only] = arrays.values()
        with path.open("wb") as file:
            np.save(file, only, allow_pickle=False)
        return
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)
