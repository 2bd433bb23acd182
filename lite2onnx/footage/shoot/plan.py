"""From the paths that were given to clips, each with outputs of its own."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from lite2onnx.errors import InputError, OutputError
from lite2onnx.files.scratch import clear_abandoned
from lite2onnx.footage.media import folders
from lite2onnx.footage.shoot.settings import StrPath

log = logging.getLogger(__name__)

FORMATS = ("jsonl", "csv", "npz")
_OUTPUT_SUFFIXES = (".csv", ".jsonl", ".ndjson", ".npz", ".json")


@dataclass(frozen=True)
class Clip:
    source: Path
    output: Path | None
    """None is standard output."""
    format: str
    draw: Path | None = None

    def absolute(self) -> Self:
        output = self.output and self.output.absolute()
        draw = self.draw and self.draw.absolute()
        return replace(self, source=self.source.absolute(), output=output, draw=draw)


def names_a_folder(path: StrPath) -> bool:
    return os.path.isdir(path) or os.fspath(path).endswith(("/", os.sep))  # noqa: PTH112 - Path.is_dir may raise


def holds_only_videos(source: Path) -> bool:
    if not names_a_folder(source):
        return False
    found = folders.contents(source)
    return bool(found.videos) and not found.pictures


def one_clip(source: Path, output: Path | None, format: str | None, draw: StrPath | None) -> Clip:
    format = _checked(format or _format_of(output))
    if format == "npz" and output is None:
        raise InputError("an .npz file cannot go to standard output; name it with -o")
    drawn = _drawings([source], [_stem(source)], draw)[0]
    if output:
        clear_abandoned(output.parent)
    return Clip(source, output, format, drawn)


def many_clips(sources: Sequence[Path], output: StrPath, format: str | None, draw: StrPath | None) -> list[Clip]:
    """The folders for the outputs are made if they are missing."""
    format = _checked(format or "jsonl")
    unique = {os.path.realpath(clip): clip for source in sources for clip in _clips_in(source)}
    clips = list(unique.values())
    folder = Path(output)
    if folder.suffix.lower() in _OUTPUT_SUFFIXES and not names_a_folder(output):
        raise InputError(f"each clip gets a file of its own, so the output must be a folder, not {folder}")
    names = _names(clips)
    drawings = _drawings(clips, names, draw)
    _make_folder(folder)
    return [
        Clip(clip, folder / f"{name}.{format}", format, drawn)
        for clip, name, drawn in zip(clips, names, drawings, strict=True)
    ]


def check_destinations(clip: Clip, inputs: Iterable[Path]) -> None:
    destinations = [path for path in (clip.output, clip.draw) if path]
    if len({os.path.normcase(os.path.realpath(path)) for path in destinations}) < len(destinations):
        raise InputError("--output and --draw name the same file")
    for destination in destinations:
        if not names_a_folder(destination.parent):
            raise OutputError(f"cannot write {destination}: there is no folder {destination.parent}")
    for source in inputs:
        for destination in destinations:
            if _is_same(destination, source):
                raise OutputError(f"cannot write {destination}: it is an input")


def _checked(format: str) -> str:
    if format not in FORMATS:
        raise InputError(f"the format must be one of {', '.join(FORMATS)}, not {format!r}")
    return format


def _format_of(output: Path | None) -> str:
    suffix = output.suffix.lower() if output else ""
    if suffix[1:] in FORMATS:
        return suffix[1:]
    if suffix not in ("", ".ndjson"):
        known = ", ".join(f".{each}" for each in FORMATS)
        log.warning("%s is not among the formats (%s), so %s gets JSON Lines", suffix, known, output)
    return "jsonl"


def _clips_in(source: Path) -> list[Path]:
    """A folder that holds videos stands for them. Any other is one clip, of pictures."""
    if not names_a_folder(source):
        return [source]
    try:
        found = folders.contents(source)
    except InputError:  # it will fail again as a clip, among the others
        return [source]
    if not found.videos:
        return [source]
    folders.warn_of_skipped(source, found.pictures + found.others, "videos")
    return found.videos


def _stem(source: Path) -> str:
    source = Path(os.path.abspath(source))  # noqa: PTH100 - resolve() would follow a link, and lose its name
    return (source.name if names_a_folder(source) else source.stem) or "clip"


def _names(sources: Sequence[Path]) -> list[str]:
    """A clip's stem. Those that share one gain their folders' names, or their extensions: `cam1_take`, `take_mov`.

    A name does not depend on the order of the clips, so that a resumed run finds the same outputs.
    """
    names = [_stem(source) for source in sources]
    sharing: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        sharing.setdefault(_spelling(name), []).append(index)
    for indices in sharing.values():
        if len(indices) > 1:
            for index, name in zip(indices, _told_apart([sources[index] for index in indices]), strict=True):
                names[index] = name

    uses = Counter(map(_spelling, names))
    for source, name in zip(sources, names, strict=True):
        if uses[_spelling(name)] > 1:
            raise InputError(f"{source} and another clip would both be written as {name}; rename one")
    return names


def _told_apart(sources: Sequence[Path]) -> list[str]:
    wholes = [Path(os.path.abspath(source)) for source in sources]  # noqa: PTH100
    parents = [whole.parent.parts for whole in wholes]
    common = len(os.path.commonprefix(parents))  # noqa: RUF071 - of parts, not of characters
    in_folder = Counter(parents)
    names = []
    for whole, parent in zip(wholes, parents, strict=True):
        words = [*parent[common:], _stem(whole)]
        if in_folder[parent] > 1:
            words.append(whole.suffix[1:])
        names.append("_".join(word.strip(":\\/") for word in words if word))
    return names


def _spelling(name: str) -> str:
    """As the least discerning file system sees it."""
    return unicodedata.normalize("NFC", name).casefold()


def _drawings(sources: Sequence[Path], names: Sequence[str], draw: StrPath | None) -> Sequence[Path | None]:
    if draw is None:
        return [None] * len(sources)
    target = Path(draw)
    if not names_a_folder(draw):
        if len(sources) == 1 and target.suffix:
            return [target]
        if target.suffix.lower() in (*folders.VIDEO_SUFFIXES, *folders.PICTURE_SUFFIXES):
            raise InputError(f"there are several clips, so --draw must be a folder, not {target}")
    for source in sources:
        if _is_same(source.parent, target):
            raise OutputError(f"cannot draw into {target}: it holds {source.name}, and drawings could replace footage")
    _make_folder(target)
    return [target / (name + _drawn_suffix(source)) for source, name in zip(sources, names, strict=True)]


def _drawn_suffix(source: Path) -> str:
    from lite2onnx.footage.media.footage import is_picture

    return ".jpg" if is_picture(source) else ".mp4"


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError as error:
        raise OutputError(f"cannot write into {folder}: it is a file, not a folder") from error
    except OSError as error:
        raise OutputError(f"cannot write into {folder}: {error.strerror or error}") from error
    clear_abandoned(folder)


def _is_same(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return False
