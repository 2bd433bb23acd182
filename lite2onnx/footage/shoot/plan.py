"""From the paths that were given to clips, each with outputs of its own."""

import contextlib
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self, TypeAlias, get_args

from lite2onnx.errors import InputError, OutputError
from lite2onnx.files.atomic import make_folder
from lite2onnx.files.paths import inode, names_a_folder, spelling
from lite2onnx.footage.media import folders
from lite2onnx.footage.shoot.settings import StrPath
from lite2onnx.reader.source import starts_like_zip

log = logging.getLogger(__name__)

Format: TypeAlias = Literal["jsonl", "csv", "npz"]
FORMATS = get_args(Format)
_FOOTAGE_SUFFIXES = (*folders.VIDEO_SUFFIXES, *folders.PICTURE_SUFFIXES)
_OUTPUT_SUFFIXES = (".csv", ".jsonl", ".ndjson", ".npz", ".json")


@dataclass(frozen=True)
class Clip:
    """One source of footage, and where its records and its drawing go."""

    source: Path
    output: Path | None
    """None is standard output."""
    format: str
    draw: Path | None = None

    @property
    def destinations(self) -> list[Path]:
        return [path for path in (self.output, self.draw) if path]

    def absolute(self) -> Self:
        output = self.output and self.output.absolute()
        draw = self.draw and self.draw.absolute()
        return replace(self, source=self.source.absolute(), output=output, draw=draw)


def holds_only_videos(source: Path) -> bool:
    if not names_a_folder(source):
        return False
    found = folders.contents(source)
    return bool(found.videos) and not found.pictures


def one_clip(source: Path, output: Path | None, format: str | None, draw: StrPath | None) -> Clip:
    format = _checked(format or _format_of(output))
    if format == "npz" and output is None:
        raise InputError("an .npz file cannot go to standard output; name it with -o")
    [drawn] = _drawings([source], [_stem(source)], draw)
    return Clip(source, output, format, drawn)


def many_clips(sources: Sequence[Path], output: StrPath, format: str | None, draw: StrPath | None) -> list[Clip]:
    """A `Clip` for each source, or for each video of a folder. The folders for the outputs are made if missing."""
    format = _checked(format or "jsonl")
    unique = {os.path.realpath(clip): clip for source in sources for clip in _clips_in(source)}
    clips = list(unique.values())
    folder = Path(output)
    if folder.suffix.lower() in _OUTPUT_SUFFIXES and not names_a_folder(output):
        raise InputError(f"each clip gets a file of its own, so the output must be a folder, not {folder}")
    names = distinct_names(clips)
    drawings = _drawings(clips, names, draw)
    make_folder(folder)
    planned = [
        Clip(clip, folder / f"{name}.{format}", format, drawn)
        for clip, name, drawn in zip(clips, names, drawings, strict=True)
    ]
    _check_are_no_inputs([path for clip in planned for path in clip.destinations], _files_of(clips))
    return planned


def check_order(tasks: Sequence[Path], sources: Sequence[Path]) -> None:
    """Catch footage in the place of the bundle, before all of it is read as one."""
    misplaced = [task for task in tasks if not _is_bundle(task)]
    if misplaced and (bundle := next(filter(_is_bundle, sources), None)):
        raise InputError(f"the bundle comes first, and then the footage: give {bundle} before {misplaced[0]}")


def check_destinations(clip: Clip, inputs: Iterable[Path]) -> None:
    destinations = clip.destinations
    if len({os.path.normcase(os.path.realpath(path)) for path in destinations}) < len(destinations):
        raise InputError("--output and --draw name the same file")
    for destination in destinations:
        if not names_a_folder(destination.parent):
            raise OutputError(f"cannot write {destination}: there is no folder {destination.parent}")
    _check_are_no_inputs(destinations, inputs)
    if clip.output and clip.output.suffix.lower() in _FOOTAGE_SUFFIXES and os.path.isfile(clip.output):  # noqa: PTH113
        raise OutputError(f"cannot write {clip.output}: records would replace footage; drawings go to --draw")


def _check_are_no_inputs(destinations: Iterable[Path], inputs: Iterable[Path]) -> None:
    """By inode, since a link can put an input anywhere."""
    existing = {inode(path): path for path in destinations}
    existing.pop(None, None)
    for source in inputs if existing else ():
        if destination := existing.get(inode(source)):
            raise OutputError(f"cannot write {destination}: it is an input")


def _files_of(clips: Iterable[Path]) -> Iterator[Path]:
    for clip in clips:
        yield clip
        with contextlib.suppress(InputError):  # a file, or a folder that will fail as a clip
            yield from folders.contents(clip).pictures


def _is_bundle(path: Path) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file():  # what is read from a pipe would be lost
            with path.open("rb") as file:
                return starts_like_zip(file.read(64))
    return False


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


def distinct_names(sources: Sequence[Path]) -> list[str]:
    """A clip's stem. Those that share one gain their folders' names, or their extensions: `cam1_take`, `take_mov`.

    A name does not depend on the order of the clips, so that a resumed run finds the same outputs.
    """
    namesakes: dict[str, list[Path]] = {}
    for source in sources:
        namesakes.setdefault(spelling(_stem(source)), []).append(source)
    name_of = {source: name for group in namesakes.values() for source, name in _told_apart(group)}
    names = [name_of[source] for source in sources]
    uses = Counter(map(spelling, names))
    for source, name in zip(sources, names, strict=True):
        if uses[spelling(name)] > 1:
            raise InputError(f"{source} and another input would both be written as {name}; rename one")
    return names


def _told_apart(namesakes: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """Each source, with its stem after the folders that it does not share with all the others."""
    parents = [Path(os.path.abspath(source)).parent.parts for source in namesakes]  # noqa: PTH100
    common = len(os.path.commonprefix(parents))  # noqa: RUF071 - of parts, not of characters
    in_folder = Counter(parents)
    for source, parent in zip(namesakes, parents, strict=True):
        words = [*(folder.strip(":\\/") for folder in parent[common:]), _stem(source)]
        if in_folder[parent] > 1:
            words.append(source.suffix[1:])
        yield source, "_".join(filter(None, words))


def _drawings(sources: Sequence[Path], names: Sequence[str], draw: StrPath | None) -> Sequence[Path | None]:
    if draw is None:
        return [None] * len(sources)
    target = Path(draw)
    if not names_a_folder(draw):
        if len(sources) == 1 and target.suffix:
            return [target]
        if target.suffix.lower() in _FOOTAGE_SUFFIXES:
            raise InputError(f"there are several clips, so --draw must be a folder, not {target}")
    for source in sources if inode(target) else ():
        if inode(target) == inode(source):
            raise OutputError(f"cannot draw into {target}: it is an input, and drawings could replace footage")
        if inode(target) == inode(source.parent):
            raise OutputError(f"cannot draw into {target}: it holds {source.name}, and drawings could replace footage")
    make_folder(target)
    return [target / (name + _drawn_suffix(source)) for source, name in zip(sources, names, strict=True)]


def _drawn_suffix(source: Path) -> str:
    from lite2onnx.footage.media.footage import is_picture

    return ".jpg" if is_picture(source) else ".mp4"
