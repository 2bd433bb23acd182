"""The loop over one clip's frames."""

import contextlib
import logging
from collections.abc import Callable
from dataclasses import replace

from lite2onnx.errors import InputError, about
from lite2onnx.footage.media.drawing import drawn
from lite2onnx.footage.media.encoding import check_suffix, drawing_to
from lite2onnx.footage.media.footage import Footage, open_footage
from lite2onnx.footage.media.schema import Record, Schema
from lite2onnx.footage.media.shot import Shot
from lite2onnx.footage.shoot.output import Output, open_output
from lite2onnx.footage.shoot.plan import Clip, check_destinations
from lite2onnx.footage.shoot.report import ClipReport
from lite2onnx.footage.shoot.settings import AnyTracker, Settings

log = logging.getLogger(__name__)

OnFrame = Callable[[int, int | None], object]
"""Takes the number of frames done, and of all frames if that is known."""


def track(
    clip: Clip, settings: Settings, get_tracker: Callable[[], AnyTracker], on_frame: OnFrame | None = None
) -> ClipReport:
    """Track one clip. The tracker is asked for last, so that no mistake or finished clip waits for the models."""
    with open_footage(clip.source, settings.rate, frame_threads=settings.frame_threads) as footage:
        check_destinations(clip, [*settings.tasks, *footage.files])
        if clip.draw:
            check_suffix(clip.draw, footage)
        with contextlib.closing(open_output(clip, footage, settings)) as output:
            report = ClipReport(source=clip.source, output=clip.output, reused=output.frames)
            if output.earlier and output.earlier.is_finished:
                report = replace(report, subjects=output.earlier.subjects, damage=output.earlier.damage)
            else:
                tracker = get_tracker()
                schema = _schema(tracker, settings)
                _track_frames(clip, footage, tracker, schema, output, on_frame or (lambda done, total: None))
                report = replace(report, subjects=schema.key, damage=footage.damage(), device=tracker.device)
    if report.damage:
        log.warning("%s", report.damage)
    return replace(report, frames=output.frames, found=output.found)


def _track_frames(
    clip: Clip, footage: Footage, tracker: AnyTracker, schema: Schema, output: Output, on_frame: OnFrame
) -> None:
    reused = output.frames
    tracker.reset()
    if output.earlier:
        tracker._load_state(output.earlier.state)
    tracker._has_stepped = True  # the times are in seconds, even those of a time-lapse
    output.begin(schema, tracker._save_state)
    on_frame(0, footage.count)

    # A drawn clip cannot be added to, so the frames before the checkpoint are drawn again, from their records.
    # And which picture of a folder comes next is not known where some were passed over.
    is_from_the_start = clip.draw or (output.earlier and output.earlier.damage)
    earlier_records = output.earlier_records()
    with drawing_to(clip.draw, footage) if clip.draw else contextlib.nullcontext() as writer:
        try:
            for shot in footage.shots_from(0 if is_from_the_start else reused):
                if shot.index < reused:
                    record = next(earlier_records)
                else:
                    record = _record(tracker, schema, shot, footage, clip)
                    output.add(record)
                if writer:
                    writer.add(drawn(shot.pixels, record, schema), shot.seconds)
                on_frame(shot.index + 1, footage.count)
        except (InputError, KeyboardInterrupt):
            output.salvage()
            raise
    output.finish()


def _schema(tracker: AnyTracker, settings: Settings) -> Schema:
    return Schema(
        tracker._kind,
        tracker._empty_result(),
        with_raw=bool(settings.options.get("smoothing") or settings.options.get("part_smoothing")),
        with_gestures=bool(getattr(tracker, "gestures", ())),
    )


def _record(tracker: AnyTracker, schema: Schema, shot: Shot, footage: Footage, clip: Clip) -> Record:
    with about(shot.file or clip.source):
        if footage.is_picture:
            return schema.record(shot, tracker.detect(shot.pixels))
        return schema.record(shot, tracker.track(shot.pixels, shot.seconds if shot.clock is None else shot.clock))
