"""The loop over one clip's frames."""

import contextlib
import warnings
from collections.abc import Callable
from dataclasses import replace

from lite2onnx.errors import InputError, about
from lite2onnx.footage.media.drawing import drawn
from lite2onnx.footage.media.encoding import writer_for
from lite2onnx.footage.media.footage import Footage, open_footage
from lite2onnx.footage.media.schema import Record, Schema
from lite2onnx.footage.media.shot import Shot
from lite2onnx.footage.shoot.output import open_output
from lite2onnx.footage.shoot.plan import Clip, check_destinations
from lite2onnx.footage.shoot.report import ClipReport
from lite2onnx.footage.shoot.settings import AnyTracker, Settings

OnFrame = Callable[[int, int | None], object]
"""Takes the number of frames done, and of all frames if that is known."""


def track(
    clip: Clip, settings: Settings, get_tracker: Callable[[], AnyTracker], on_frame: OnFrame | None = None
) -> ClipReport:
    """Track one clip. The tracker is asked for last, so that no mistake or finished clip waits for the models."""
    with contextlib.ExitStack() as stack:
        footage = stack.enter_context(open_footage(clip.source, settings.rate))
        check_destinations(clip, [*settings.tasks, *footage.files])
        writer = clip.draw and stack.enter_context(contextlib.closing(writer_for(clip.draw, footage)))
        output = stack.enter_context(contextlib.closing(open_output(clip, footage, settings)))
        reused = output.frames
        report = ClipReport(source=clip.source, output=clip.output, frames=reused, found=output.found, reused=reused)
        if output.earlier and output.earlier.is_finished:
            return replace(report, subjects=output.earlier.subjects)

        tracker = get_tracker()
        tracker.reset()
        warnings.filterwarnings("ignore", "timestamps are in seconds", module=__name__)  # as in a time-lapse
        if output.earlier:
            tracker._load_state(output.earlier.state)
        schema = _schema(tracker, settings)
        output.begin(schema, tracker._save_state)

        # A clip cannot be added to, so the frames before the checkpoint are drawn again, from their records.
        earlier_records = output.earlier_records()
        try:
            for shot in footage.shots_from(0 if writer else reused):
                if shot.index < reused:
                    record = next(earlier_records)
                else:
                    record = _record(tracker, schema, shot, footage, clip)
                    output.add(record)
                if writer:
                    writer.add(drawn(shot.pixels, record, schema), shot.seconds)
                if on_frame:
                    on_frame(shot.index + 1, footage.count)
        except (InputError, KeyboardInterrupt):
            output.salvage()
            raise
        if writer:
            writer.close()
        output.finish()
        return replace(report, frames=output.frames, found=output.found, subjects=schema.key, device=tracker.device)


def _schema(tracker: AnyTracker, settings: Settings) -> Schema:
    return Schema(
        tracker._kind,
        tracker._empty_result(),
        with_raw=bool(settings.options.get("smoothing")),
        with_gestures=bool(getattr(tracker, "gestures", ())),
    )


def _record(tracker: AnyTracker, schema: Schema, shot: Shot, footage: Footage, clip: Clip) -> Record:
    with about(shot.file or clip.source):
        if footage.is_picture:
            return schema.record(shot, tracker.detect(shot.pixels))
        return schema.record(shot, tracker.track(shot.pixels, shot.seconds))
