"""`track_clip` and `track_clips`: what `lite2onnx track` does, from Python."""

import contextlib
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Unpack

from lite2onnx.errors import InputError
from lite2onnx.files.paths import names_a_folder
from lite2onnx.footage.shoot import plan
from lite2onnx.footage.shoot.plan import Format
from lite2onnx.footage.shoot.report import ClipReport
from lite2onnx.footage.shoot.running import run_many, run_one
from lite2onnx.footage.shoot.settings import Settings, StrPath, TrackOptions, paths


def track_clip(
    task: StrPath | Sequence[StrPath],
    clip: StrPath,
    output: StrPath,
    *,
    format: Format | None = None,
    draw: StrPath | None = None,
    resume: bool = False,
    **options: Unpack[TrackOptions],
) -> ClipReport:
    """Track a video, a picture or a folder of pictures, and write its records to the file `output`.

    `task` is the path of a bundle, or those of a pose, a face and a hand bundle. A failure raises.
    """
    if names_a_folder(output):
        raise InputError(f"{output} is a folder; name a file, or call track_clips")
    plan.check_order(paths(task), [Path(clip)])
    settings = Settings(task, options, resume=resume)
    return run_one(plan.one_clip(Path(clip), Path(output), format, draw), settings)


def track_clips(
    task: StrPath | Sequence[StrPath],
    clips: StrPath | Sequence[StrPath],
    folder: StrPath,
    *,
    executor: Executor | None = None,
    format: Format = "jsonl",
    draw: StrPath | None = None,
    resume: bool = False,
    progress: Callable[[ClipReport], object] | None = None,
    **options: Unpack[TrackOptions],
) -> list[ClipReport]:
    """Track each clip, or each video of a folder, into a file of its own in `folder`.

    The reports are in the order of the clips, and `progress` gets each as its clip ends. A clip that fails has an
    `error`, and the others go on. The workers of `executor` must see the same paths as the caller.
    """
    sources = paths(clips)
    plan.check_order(paths(task), sources)
    settings = Settings(task, options, resume=resume)
    planned = plan.many_clips(sources, folder, format, draw)
    reports = {}
    with contextlib.closing(run_many(planned, settings, executor)) as ending:
        for report in ending:
            reports[report.output] = report
            if progress:
                progress(report)
    return [reports[clip.output] for clip in planned]
