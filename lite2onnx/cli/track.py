"""`lite2onnx track`."""

import contextlib
import importlib.util
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from fractions import Fraction
from pathlib import Path
from typing import Annotated

import typer

from lite2onnx.cli import options, terminal
from lite2onnx.cli.failures import about
from lite2onnx.errors import InputError, Lite2OnnxError, OutputError


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


def _threshold(meaning: str) -> object:
    return typer.Option(metavar="P", min=0, max=1, help=meaning)


def track(
    task: Annotated[Path, typer.Argument(metavar="TASK", readable=False, help="A hand landmarker .task bundle.")],
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", readable=False, help="A video, a picture or a folder of frames.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, standard output.")
    ] = None,
    form: Annotated[
        Format | None, typer.Option("--format", case_sensitive=False, help="By default csv if FILE ends in .csv.")
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the picture or clip, with the skeletons on it.")
    ] = None,
    num_hands: Annotated[int, typer.Option(metavar="N", min=1, help="The most hands to find.")] = 2,
    detect_every: Annotated[int, typer.Option(metavar="N", min=1, help="Look for missing hands once in N frames.")] = 1,
    smooth: Annotated[bool, typer.Option("--smooth", help="Smooth the landmarks; write the raw ones too.")] = False,
    mirrored: Annotated[bool, typer.Option("--mirrored", help="The input is a mirror image, as in a selfie.")] = False,
    fps: Annotated[
        float | None, typer.Option(metavar="RATE", min=0.01, max=10_000, help="By default the video's own, or 30.")
    ] = None,
    min_detection: Annotated[float, _threshold("The least score of a palm.")] = 0.5,
    min_presence: Annotated[float, _threshold("The presence that a hand must exceed.")] = 0.5,
    min_tracking: Annotated[float, _threshold("The overlap above which a palm is a hand already tracked.")] = 0.5,
    device: Annotated[str, typer.Option(metavar="NAME", help="auto, fastest, or a device such as cuda.")] = "auto",
    threads: options.Threads = None,
    adapter: options.Adapter = None,
    limit: options.Limit = None,
) -> None:
    """Track hands in a video, a picture or a folder of frames."""
    if not all(map(importlib.util.find_spec, ("av", "PIL"))):
        raise Lite2OnnxError("track needs the `video` extra: pip install av pillow")
    from lite2onnx.hands.tracker import HandTracker
    from lite2onnx.media import drawing, footage, records

    output = None if output == Path("-") else output
    is_csv = form is Format.CSV if form else output is not None and output.suffix.lower() == ".csv"
    layout = (records.Csv if is_csv else records.JsonLines)(with_raw=smooth)
    with contextlib.ExitStack() as stack:
        frames = stack.enter_context(footage.open_footage(source, _rate(fps)))
        _check_destinations([path for path in (output, draw) if path], [task, *frames.files])
        paint = stack.enter_context(drawing.open_painter(draw, frames)) if draw else None
        with about(task):
            tracker = HandTracker(
                task,
                num_hands,
                min_hand_detection_confidence=min_detection,
                min_hand_presence_confidence=min_presence,
                min_tracking_confidence=min_tracking,
                detect_every=detect_every,
                smoothing=smooth,
                mirrored=mirrored,
                device=device,
                threads=threads,
                adapter=options.adapter(adapter),
                limits=options.limits(limit),
            )
        stack.enter_context(tracker)
        write = stack.enter_context(_appending(output, layout.header()))
        advance = stack.enter_context(_progress(frames.count, hidden=output is None and sys.stdout.isatty()))
        done = with_hands = 0
        for shot in frames.shots:
            with about(shot.file or source):
                hands = tracker.detect(shot.pixels) if frames.is_picture else tracker.track(shot.pixels, shot.seconds)
            write(layout.text(shot, hands))
            if paint:
                paint(shot, hands)
            done, with_hands = done + 1, with_hands + bool(hands)
            advance()
    if output:
        terminal.say((str(output), "bold"), f": hands in {with_hands:,} of {terminal.count(done, 'frame')}")


def _rate(fps: float | None) -> Fraction | None:
    if fps is not None and not fps > 0:  # NaN passes a range
        raise typer.BadParameter("it must be a number", param_hint="--fps")
    return None if fps is None else Fraction(fps).limit_denominator(1001)


def _check_destinations(destinations: list[Path], inputs: Iterable[Path]) -> None:
    if len({os.path.normcase(os.path.realpath(path)) for path in destinations}) < len(destinations):
        raise InputError("--output and --draw name the same file")
    for destination in destinations:
        if not os.path.isdir(destination.parent):  # noqa: PTH112 - Path.is_dir may raise
            raise OutputError(f"cannot write {destination}: there is no folder {destination.parent}")
    for destination, source in itertools.product(destinations, inputs):
        with contextlib.suppress(OSError):
            if destination.samefile(source):
                raise OutputError(f"cannot write {destination}: it is an input")


@contextlib.contextmanager
def _appending(path: Path | None, header: str) -> Iterator[Callable[[str], None]]:
    """Each frame goes out whole and at once, so that an interruption loses none. The first replaces an older file."""
    with contextlib.ExitStack() as stack:
        file = None

        def write(text: str) -> None:
            nonlocal file
            try:
                if file is None:
                    file = stack.enter_context(path.open("wb", buffering=0)) if path else sys.stdout.buffer
                    text = header + text
                unwritten = text.encode(errors="backslashreplace")
                while unwritten:
                    unwritten = unwritten[file.write(unwritten) :]
                file.flush()
            except BrokenPipeError:  # the reader has seen enough, which Typer takes quietly
                raise
            except OSError as error:
                raise OutputError(f"cannot write {path or 'the output'}: {error.strerror or error}") from error

        yield write


@contextlib.contextmanager
def _progress(total: int | None, *, hidden: bool) -> Iterator[Callable[[], None]]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = "tracking", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    disable = hidden or total == 1 or not terminal.err.is_terminal
    with Progress(*columns, console=terminal.err, transient=True, redirect_stdout=False, disable=disable) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)
