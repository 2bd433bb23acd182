"""`lite2onnx export`."""

import contextlib
import importlib.util
import itertools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lite2onnx.cli import options, terminal
from lite2onnx.errors import InputError, Lite2OnnxError, about
from lite2onnx.model import Array

if TYPE_CHECKING:
    from lite2onnx.footage.media.footage import Footage
    from lite2onnx.reader.bundle import Bundle

_FRAMES_OF_A_CLIP = 30


def export(
    task: Annotated[Path, typer.Argument(metavar="TASK", readable=False, help="A hand, gesture, pose or face bundle.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="By default, the bundle's name.")
    ] = None,
    num_hands: options.NumHands = None,
    num_poses: options.NumPoses = None,
    num_faces: options.NumFaces = None,
    size: Annotated[
        str | None, typer.Option(metavar="WIDTHxHEIGHT", help="Fix the frame's size, so that a GPU can capture it.")
    ] = None,
    target: Annotated[
        options.TargetName, typer.Option(case_sensitive=False, help="portable runs everywhere; the others are tuned.")
    ] = "portable",
    smooth: Annotated[bool, typer.Option("--smooth", help="Smooth the landmarks, with a state for it.")] = False,
    masks: Annotated[bool, typer.Option("--masks", help="Also give each body's segmentation.")] = False,
    no_blendshapes: Annotated[bool, typer.Option("--no-blendshapes", help="Leave out a face's blendshapes.")] = False,
    no_transform: Annotated[bool, typer.Option("--no-transform", help="Leave out the head's transform.")] = False,
    bgr: Annotated[bool, typer.Option("--bgr", help="Frames have blue first, as OpenCV's do.")] = False,
    mirrored: options.Mirrored = False,
    detect_every: options.DetectEvery = 1,
    min_detection: options.MinDetection = 0.5,
    min_presence: options.MinPresence = 0.5,
    min_tracking: options.MinTracking = 0.5,
    samples: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", readable=False, help="Also verify on a picture, a video or a folder. Repeatable."),
    ] = None,
    device: Annotated[
        str, typer.Option(metavar="NAME", help="Verify there: cpu, a device such as cuda, opencv, openvino or tract.")
    ] = "cpu",
    limit: options.Limit = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Do not keep or reuse the reference's work.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write a whole tracker as two ONNX graphs, for any language."""
    frame_size = _frame_size(size)
    folder = output or Path(task.stem)
    own_flags = {
        "hand": {"--num-hands": num_hands},
        "pose": {"--num-poses": num_poses, "--masks": masks},
        "face": {"--num-faces": num_faces, "--no-blendshapes": no_blendshapes, "--no-transform": no_transform},
    }
    own_keywords: dict[str, dict[str, Any]] = {
        "hand": {"count": num_hands or 2},
        "pose": {"count": num_poses or 1, "masks": masks},
        "face": {"count": num_faces or 1, "blendshapes": not no_blendshapes, "transform": not no_transform},
    }
    with contextlib.ExitStack() as stack:
        clips = {path: stack.enter_context(_open_sample(path)) for path in samples or ()}
        with about(task), terminal.bar(f"opening {task.name}"):
            from lite2onnx.tracking.choosing import open_tracker
            from lite2onnx.tracking.vision.networks import read_task

            limits = options.limits(limit)
            bundle = read_task(task, limits)
            tracker = open_tracker(
                bundle,
                **own_keywords[_checked_subject(bundle, own_flags)],
                min_detection=min_detection,
                min_presence=min_presence,
                min_tracking=min_tracking,
                detect_every=detect_every,
                smoothing=smooth,
                bgr=bgr,
                mirrored=mirrored,
                device="cpu",
                limits=limits,
                cache=not no_cache,
            )
        with tracker, terminal.bar("building and verifying the graphs"):
            frames = _frames(clips, frame_size, bgr)
            described = tracker.export(folder, target=target, frame_size=frame_size, samples=frames, device=device)
    if as_json:
        terminal.print_json(described)
    else:
        _report(task, folder, described)


def _frame_size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([0-9]{1,9})[xX]([0-9]{1,9})", text)):
        raise typer.BadParameter(f"{text!r} is not a size such as 640x480", param_hint="--size")
    return int(match[1]), int(match[2])


def _checked_subject(bundle: "Bundle", own_flags: Mapping[str, Mapping[str, object]]) -> str:
    """What the bundle tracks, if that can be exported and no flag is meant for something else."""
    from lite2onnx.tracking.choosing import tracker_for
    from lite2onnx.tracking.export.exporter import check_is_exportable

    kind = tracker_for(bundle)._kind
    check_is_exportable(kind)
    for name, flags in own_flags.items():
        for flag, value in flags.items():
            if value and name != kind.name:
                raise InputError(f"this is a {kind.name} tracker, and {flag} is for a {name} tracker")
    return kind.name


def _open_sample(path: Path) -> contextlib.AbstractContextManager["Footage"]:
    if not all(map(importlib.util.find_spec, ("av", "PIL"))):
        raise Lite2OnnxError("--samples needs the `video` extra: pip install av pillow pillow-heif")
    from lite2onnx.footage.media.footage import open_footage

    return open_footage(path, None)


def _frames(clips: Mapping[Path, "Footage"], size: tuple[int, int] | None, bgr: bool) -> Iterator[Array]:
    for path, footage in clips.items():
        for shot in itertools.islice(footage.shots_from(0), _FRAMES_OF_A_CLIP):
            height, width, _ = shot.pixels.shape
            if size and size != (width, height):
                raise InputError(f"{path} is {width}x{height}, and --size is {size[0]}x{size[1]}")
            yield shot.pixels[..., ::-1] if bgr else shot.pixels
        if damage := footage.damage():
            terminal.warn(damage)


def _report(task: Path, folder: Path, described: Mapping[str, Any]) -> None:
    for graph in described["graphs"].values():
        terminal.say(f"{task} -> ", (str(folder / graph["file"]), "bold"))
        terminal.table(
            [(side.removesuffix("s"), "dim"), name, f"{edge['type']}[{', '.join(map(str, edge['shape']))}]"]
            for side in ("inputs", "outputs")
            for name, edge in graph[side].items()
        )
    terminal.say(f"{task} -> ", (str(folder / "tracker.json"), "bold"))
    verified = described["verified"]
    detail = "on seeded data; --samples adds your own pictures"
    if verified["samples"]:
        subjects = terminal.count(verified["subjects"], described["subject"])
        detail = f"on seeded data, and on {terminal.count(verified['samples'], 'frame')} with {subjects}"
    if verified["subjects"]:
        detail += f": {verified['mean_pixels']:.2g} px apart on average"
    terminal.say(("verified", "green"), f" on {verified['device']} against the NumPy tracker, {detail}")
