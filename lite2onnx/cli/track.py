"""`lite2onnx track`."""

import contextlib
import functools
import math
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lite2onnx.cli import options, terminal
from lite2onnx.cli.bars import OPENING, shoot_bar
from lite2onnx.cli.option_flags import choices
from lite2onnx.errors import InputError
from lite2onnx.files.paths import names_a_folder
from lite2onnx.footage.shoot import plan
from lite2onnx.footage.shoot.report import ClipReport
from lite2onnx.footage.shoot.running import run_many, run_one
from lite2onnx.footage.shoot.settings import Settings, TrackOptions

if TYPE_CHECKING:
    Format = plan.Format
else:
    Format = choices(plan.FORMATS)


def track(
    task: Annotated[
        Path, typer.Argument(metavar="TASK", readable=False, help="A hand, gesture, pose, face or holistic bundle.")
    ],
    sources: Annotated[
        list[Path], typer.Argument(metavar="INPUT", readable=False, help="Videos, pictures, and folders of either.")
    ],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="PATH", help="A file, or a folder. By default, standard output."),
    ] = None,
    form: Annotated[
        Format | None, typer.Option("--format", case_sensitive=False, help="By default the file's extension, or jsonl.")
    ] = None,
    draw: Annotated[
        str | None, typer.Option(metavar="PATH", help="Also write the footage with skeletons on it: a file or folder.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Skip finished clips, and carry on with the others.")
    ] = False,
    jobs: Annotated[int, typer.Option("--jobs", "-j", metavar="N", min=1, help="Clips at once, in N processes.")] = 1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the clips on this Dask cluster.")
    ] = None,
    more_tasks: Annotated[
        list[Path] | None,
        typer.Option("--with", metavar="TASK", readable=False, help="Join pose, face and hand bundles. Repeatable."),
    ] = None,
    num_hands: options.NumHands = None,
    num_poses: options.NumPoses = None,
    num_faces: options.NumFaces = None,
    detect_every: options.DetectEvery = 1,
    smooth: Annotated[bool, typer.Option("--smooth", help="Smooth the landmarks; write the raw ones too.")] = False,
    smooth_parts: Annotated[
        bool, typer.Option("--smooth-parts", help="Smooth a holistic tracker's face and hands.")
    ] = False,
    mirrored: options.Mirrored = False,
    fps: Annotated[
        float | None, typer.Option(metavar="RATE", min=0.01, max=10_000, help="By default the video's own, or 30.")
    ] = None,
    min_detection: options.MinDetection = 0.5,
    min_presence: options.MinPresence = 0.5,
    min_tracking: options.MinTracking = 0.5,
    quantize: Annotated[bool, typer.Option("--quantize", help="On the CPU, run on integers where that pays.")] = False,
    quantize_budget: Annotated[
        float | None, typer.Option(metavar="X", help="How far that may move an output, as a share of its spread.")
    ] = None,
    device: Annotated[str, typer.Option(metavar="NAME", help="auto, fastest, gpu, or one such as cuda.")] = "auto",
    threads: options.Threads = None,
    adapter: options.Adapter = None,
    limit: options.Limit = None,
    no_cache: options.NoCache = False,
) -> None:
    """Track hands, bodies or faces in videos and pictures."""
    if fps is not None and math.isnan(fps):  # it passes a range
        raise typer.BadParameter("it must be a number", param_hint="--fps")
    if scheduler is not None and jobs > 1:
        raise typer.BadParameter("with --scheduler, the cluster's workers are the jobs", param_hint="--jobs")
    chosen = TrackOptions(
        min_detection=min_detection,
        min_presence=min_presence,
        min_tracking=min_tracking,
        detect_every=detect_every,
        smoothing=smooth,
        part_smoothing=smooth_parts,
        mirrored=mirrored,
        fps=fps,
        quantize=quantize,
        device=device,
        threads=threads,
        adapter=options.adapter(adapter),
        limits=options.limits(limit),
        cache=not no_cache,
    )
    if quantize_budget is not None:
        chosen["quantize_budget"] = quantize_budget
    if num_hands:
        chosen["num_hands"] = num_hands
    if num_poses:
        chosen["num_poses"] = num_poses
    if num_faces:
        chosen["num_faces"] = num_faces
    tasks = [task, *(more_tasks or ())]
    plan.check_order(tasks, sources)
    settings = Settings(tasks, chosen, resume=resume)
    clips = _planned(sources, None if output == "-" else output, form and str(form), draw)

    if scheduler is not None and clips[0].output is None:
        raise InputError("a cluster cannot write to standard output; name a file or a folder with -o")
    if len(clips) == 1 and scheduler is None:
        _track_one(clips[0], settings)
    else:
        with _executor(min(jobs, len(clips)), scheduler) as executor:
            _track_many(clips, settings, executor)


def _planned(sources: Sequence[Path], output: str | None, form: str | None, draw: str | None) -> list[plan.Clip]:
    is_to_a_folder = bool(output and names_a_folder(output))
    if len(sources) == 1 and not is_to_a_folder and not plan.holds_only_videos(sources[0]):
        return [plan.one_clip(sources[0], Path(output) if output else None, form, draw)]
    if not output:
        raise InputError("each clip gets a file of its own; name a folder for them with -o")
    return plan.many_clips(sources, output, form, draw)


def _executor(jobs: int, scheduler: str | None) -> contextlib.AbstractContextManager[Executor | None]:
    if scheduler is not None:
        from lite2onnx.footage.shoot.cluster import dask_executor

        return dask_executor(scheduler)
    if jobs > 1:
        from lite2onnx.footage.shoot.processes import Processes

        return Processes(jobs)
    return contextlib.nullcontext()


def _track_one(clip: plan.Clip, settings: Settings) -> None:
    with contextlib.ExitStack() as bars:
        bars.enter_context(terminal.bar(OPENING))

        @functools.cache
        def frames_bar() -> Callable[[float, int | None], None]:
            bars.close()
            return bars.enter_context(terminal.bar("tracking", hidden=clip.output is None and sys.stdout.isatty()))

        report = run_one(clip, settings, lambda done, total: frames_bar()(done, total))
    if clip.output:
        terminal.say(*_summary(report))


def _track_many(clips: Sequence[plan.Clip], settings: Settings, executor: Executor | None) -> None:
    errors = {}
    with shoot_bar(clips, settings.run) as on_end, contextlib.closing(run_many(clips, settings, executor)) as reports:
        for number, report in enumerate(reports, 1):
            on_end(report.output)
            terminal.say((f"[{number}/{len(clips)}] ", "dim"), *_summary(report))
            if report.error:
                errors[report.source] = report.error
    terminal.say((f"{len(clips) - len(errors):,} of {terminal.count(len(clips), 'clip')} tracked", "bold"))
    for clip in clips:
        if clip.source in errors:
            terminal.fail(errors[clip.source])
    if errors:
        raise typer.Exit(1)


def _summary(report: ClipReport) -> list[terminal.Part]:
    if report.error:
        return [(str(report.source), "bold"), ": ", ("failed", "red")]
    text = f": {report.subjects} in {report.found:,} of {terminal.count(report.frames, 'frame')}"
    if report.device is None:
        text += ", finished earlier"
    elif report.reused:
        text += f", resumed at frame {report.reused:,}"
    return [(str(report.output), "bold"), text, (", with damage" if report.damage else "", "yellow")]
