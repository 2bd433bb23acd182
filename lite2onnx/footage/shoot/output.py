"""Where a clip's records go: to a file with checkpoints, or to a stream without."""

import contextlib
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lite2onnx.errors import InputError, OutputError
from lite2onnx.files.atomic import Stage, check_is_replaceable, replacing, staged, writing
from lite2onnx.files.paths import behind_links
from lite2onnx.footage.media.arrays import write_npz
from lite2onnx.footage.media.failures import reading
from lite2onnx.footage.media.footage import Footage
from lite2onnx.footage.media.records import Csv, JsonLines
from lite2onnx.footage.media.schema import Record, Schema
from lite2onnx.footage.shoot.checkpoint import Checkpoint, beside, sha256_of, stamp_of
from lite2onnx.footage.shoot.journal import Journal, Stream
from lite2onnx.footage.shoot.plan import Clip
from lite2onnx.footage.shoot.settings import Settings

log = logging.getLogger(__name__)

_CHECKPOINT_FRAMES = 100
_CHECKPOINT_SECONDS = 2
"""Whichever comes first."""


def open_output(clip: Clip, footage: Footage, settings: Settings) -> "Output":
    path = clip.output
    with writing(path or Path("the output")):
        if path and _is_ordinary(path):
            return FileOutput(clip, path, footage, settings)
    if clip.format == "npz":
        raise OutputError(f"cannot write {path}: an .npz must be a regular file, in a folder that can be written")
    if settings.resume:
        raise InputError(
            f"only a regular file in a folder that can be written is resumed, not {path or 'standard output'}"
        )
    return Output(clip, Stream(path))


def _is_ordinary(path: Path) -> bool:
    if path.parent.as_posix() in ("/dev", "/dev/fd", "/proc/self/fd"):  # /dev/stdout may lead to a regular file
        return False
    return (path.is_file() or not path.exists()) and os.access(path.parent, os.W_OK)


class Output:
    """Each frame goes out whole and at once, so that an interruption loses none."""

    def __init__(self, clip: Clip, sink: Journal | Stream) -> None:
        self.frames = 0
        self.found = 0
        self.earlier: Checkpoint | None = None
        """The checkpoint that this run carries on from."""
        self._clip = clip
        self._sink = sink
        self._name = clip.output or Path("the output")

    def begin(self, schema: Schema, save_state: Callable[[], dict[str, Any]]) -> None:
        self._schema = schema
        self._save_state = save_state
        self._layout = Csv(schema) if self._clip.format == "csv" else JsonLines()

    def earlier_records(self) -> Iterator[Record]:
        return iter(())

    def add(self, record: Record) -> None:
        text = self._layout.text(record)
        if not self.frames:
            text = self._layout.header() + text
        with writing(self._name):
            self._sink.append(text.encode(errors="backslashreplace"))
        self.frames += 1
        self.found += bool(record[self._schema.key])

    def salvage(self) -> None:
        """Make the frames so far readable, after an interruption or damage in the footage."""

    def finish(self) -> None:
        pass

    def close(self) -> None:
        self._sink.close()


class FileOutput(Output):
    """Records in a file, with checkpoints.

    JSON Lines and CSV grow in place. The records for an .npz, and those that will replace a finished file, wait in a
    hidden one until the clip ends.
    """

    def __init__(self, clip: Clip, path: Path, footage: Footage, settings: Settings) -> None:
        self._path = path
        self._footage = footage
        self._settings = settings
        self._options = settings.deciding | {"format": clip.format, "draw": clip.draw and clip.draw.name}
        self._is_npz = clip.format == "npz"
        with contextlib.ExitStack() as journals:
            # Every run locks the hidden file, so that no two write one output.
            self._hidden = journals.enter_context(contextlib.closing(Journal(beside(path, "partial"), path)))
            self._is_rerun = _is_worth_keeping(path)
            self._journal = self._hidden
            if not self._is_npz and not self._is_rerun:
                self._journal = journals.enter_context(contextlib.closing(Journal(path, path)))
            super().__init__(clip, self._journal)
            self._checkpoint_path = beside(path, "rerun" if self._is_rerun else "checkpoint")
            self.earlier = self._checkpoint_to_resume()
            if not (self.earlier and self.earlier.is_finished):
                check_is_replaceable(path)
            self._journals = journals.pop_all()
        self._last = self.earlier
        self._saved_at = time.monotonic()
        if self.earlier:
            self.frames = self.earlier.frames
            self.found = self.earlier.found

    def earlier_records(self) -> Iterator[Record]:
        return self._layout.read(self._journal.lines())

    def add(self, record: Record) -> None:
        if not self.frames:
            with writing(self._path):
                # Before the older records go, so that their checkpoint never vouches for ours.
                self._checkpoint_path.unlink(missing_ok=True)
                if self._is_npz and not self._is_rerun:
                    self._path.unlink(missing_ok=True)
        super().add(record)
        is_due = self.frames % _CHECKPOINT_FRAMES == 0 or time.monotonic() - self._saved_at > _CHECKPOINT_SECONDS
        if is_due or self._last is None:
            self._last = self._checkpoint(state=self._save_state(), size=self._journal.size, crc32=self._journal.crc32)
            with writing(self._path):
                self._journal.sync()  # first, so that a checkpoint is never ahead of its records
            with replacing(self._checkpoint_path) as draft:
                draft.write_text(self._last.text(), "ascii")
            self._saved_at = time.monotonic()

    def salvage(self) -> None:
        if self.frames and self._is_rerun:
            log.warning(f"{self._path} is left as it was; this run's records so far are in {self._hidden.path}")
        elif self.frames and self._is_npz:
            with staged() as stage:
                self._stage_records(stage)

    def finish(self) -> None:
        with writing(self._path), staged() as stage:
            self._journal.begin()
            self._journal.sync()
            size = self._stage_records(stage) if self._journal is self._hidden else self._journal.size
            finished = self._checkpoint(state={}, size=size, crc32=0, is_finished=True)
            with stage.file(beside(self._path, "checkpoint")) as draft:
                draft.write_text(finished.text(), "ascii")
        self._last = finished
        with contextlib.suppress(OSError):
            beside(self._path, "rerun").unlink()

    def close(self) -> None:
        self._journals.close()
        if self._last and self._last.is_finished and not beside(self._path, "rerun").exists():
            with contextlib.suppress(OSError):
                self._hidden.path.unlink()

    def _stage_records(self, stage: Stage) -> int:
        """Make the output from the hidden records, and return its size."""
        with stage.file(behind_links(self._path)) as draft:
            if self._is_npz:
                write_npz(draft, self._schema, self.earlier_records, self._path)
            else:
                shutil.copyfile(self._hidden.path, draft)
            return draft.stat().st_size

    def _checkpoint(self, **progress: Any) -> Checkpoint:
        return replace(
            self._last or self._first_checkpoint(),
            run=self._settings.run,
            frames=self.frames,
            found=self.found,
            damage=self._footage.damage(),
            **progress,
        )

    def _first_checkpoint(self) -> Checkpoint:
        files = self._lasting_files()
        with reading(self._clip.source):
            return Checkpoint(
                run=self._settings.run,
                model_sha256=self._settings.sha256,
                options=self._options,
                clip_stamp=stamp_of(files),
                clip_sha256=sha256_of(files),
                total=self._footage.count,
                subjects=self._schema.key,
            )

    def _lasting_files(self) -> Sequence[Path]:
        """The footage's regular files: none if it comes through a pipe."""
        return [file for file in self._footage.files if file.is_file()]

    def _checkpoint_to_resume(self) -> Checkpoint | None:
        """That of a rerun comes first. If it does not fit this run, the finished output's still may."""
        refusals = []
        for path in dict.fromkeys([self._checkpoint_path, beside(self._path, "checkpoint")]):
            try:
                if checkpoint := self._fitting(path):
                    return checkpoint
            except InputError as reason:
                refusals.append(f"cannot resume {self._path}: {reason}; to start this clip again, delete {path}")
        if refusals and self._settings.resume:
            raise InputError(refusals[0])
        return None

    def _fitting(self, path: Path) -> Checkpoint | None:
        """The checkpoint at `path`, if this run can carry on from it. An InputError says what stands in the way."""
        checkpoint = Checkpoint.read(path)
        if checkpoint is None or not (self._settings.resume or checkpoint.run == self._settings.run):
            return None
        records = self._path if checkpoint.is_finished else self._journal.path
        if not records.exists() or not records.stat().st_size:
            return None
        if change := self._change_since(checkpoint):
            raise InputError(change)
        if checkpoint.is_finished and self._clip.draw and not self._clip.draw.exists():
            return None
        return checkpoint

    def _change_since(self, checkpoint: Checkpoint) -> str | None:
        if checkpoint.model_sha256 != self._settings.sha256:
            return "the model has changed"
        for name in self._options | checkpoint.options:
            if (before := checkpoint.options.get(name)) != (value := self._options.get(name)):
                return f"the options have changed: {name} was {before}, and is now {value}"
        with reading(self._clip.source):
            files = self._lasting_files()
            if not files:
                return f"{self._clip.source} is no regular file, so it may have changed"
            if stamp_of(files) != checkpoint.clip_stamp and sha256_of(files) != checkpoint.clip_sha256:
                return f"the clip has changed, or was not {self._clip.source}"
        if checkpoint.is_finished:
            is_intact = self._path.stat().st_size == checkpoint.size
        else:
            is_intact = self._journal.keep(checkpoint.size, checkpoint.crc32)
        return None if is_intact else "its records were changed after they were written"


def _is_worth_keeping(output: Path) -> bool:
    """Whether there is a file that must outlive a failure: any but an empty one, or that of an unfinished run."""
    if not output.is_file() or not output.stat().st_size:
        return False
    with contextlib.suppress(InputError):
        if checkpoint := Checkpoint.read(beside(output, "checkpoint")):
            return checkpoint.is_finished
    return True
