"""`detect.onnx` and `track.onnx`: the loop of `Tracker.track`, cut in two where it decides whether to search."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lite2onnx.tracking.export.draft import Draft, TrackerGraph
from lite2onnx.tracking.export.stages.arrays import (
    COORDINATES,
    SLOTS,
    as_int32,
    as_written,
    either,
    joined,
    largest,
    part,
    shaped,
    smallest,
)
from lite2onnx.tracking.export.stages.crop import GraphFrame
from lite2onnx.tracking.export.stages.detection import detections
from lite2onnx.tracking.export.stages.regions import mirrored
from lite2onnx.tracking.export.stages.slots import COLUMNS, Slots, first_rows
from lite2onnx.tracking.export.stages.smoothing import Filters
from lite2onnx.tracking.export.subjects.base import Measured, ResultArray, SubjectStages, TrackInputs
from lite2onnx.translate.builder import Scalarlike, Value, arrays


class FrameSize(NamedTuple):
    width: int
    height: int


def detect_graph(draft: Draft, subject: SubjectStages, frame_size: FrameSize | None) -> TrackerGraph:
    settings = subject.settings
    spec = subject.detector
    count = settings.count
    frame, rows = _inputs(draft, subject, frame_size)
    size = draft.side_of(spec.model)
    image = frame.letterbox(size)
    regressors, logits = draft.call(spec.model, image * 2 - 1 if spec.is_signed else image)
    found = detections(frame, regressors, logits, spec, size, settings.min_detection, subject.most_detections)
    nothing = found.score * 0
    detected = Slots(subject.detected_regions(found), nothing, nothing, found.score, nothing).rows

    tracked = Slots.of(rows)
    is_occupied = tracked.is_occupied
    has_room = 1 - smallest(is_occupied, SLOTS)
    is_candidate = joined(SLOTS, is_occupied, found.is_found * has_room)
    candidates = Slots.of(joined(SLOTS, shaped(rows, 1, -1), detected))
    if count > 1:
        candidates, stays = subject.associate(candidates, is_candidate, settings.max_overlap, count)
        candidates = candidates._replace(last_number=largest(tracked.last_number, SLOTS) * is_candidate)
        # With nobody to follow, the frame is a picture like any other, and the best detections are taken as they are.
        is_candidate = either(largest(is_occupied, SLOTS), stays, is_candidate)
    merged = first_rows(candidates.rows, is_candidate, count)
    is_filled = part(merged, COORDINATES, COLUMNS.index("width"))
    return draft.finished("detect", {"next_regions": _masked(is_filled, merged, (len(COLUMNS),))})


def track_graph(
    draft: Draft, subject: SubjectStages, frame_size: FrameSize | None
) -> tuple[TrackerGraph, Mapping[str, ResultArray]]:
    settings = subject.settings
    count = settings.count
    frame, rows = _inputs(draft, subject, frame_size)
    slots = Slots.of(rows)
    is_occupied = slots.is_occupied
    if count > 1:  # two tracks may have run into each other
        is_tracked = slots.is_tracked
        slots, stays = subject.associate(slots, is_tracked, settings.max_overlap, count)
        is_occupied = is_occupied - is_tracked + stays
    filters = None
    if settings.smoother:
        last = draft.input("filters", np.float32, (count, subject.filter_width))
        outlasts = count == 1 and subject.pipeline.filters_outlast_tracks
        filters = Filters(last, draft.input("elapsed", np.float32, (1,)), slots.number, outlasts=outlasts)

    measured = subject.measure(TrackInputs(draft, frame, slots, is_occupied, filters))
    is_seen = measured.is_seen
    slots = measured.next_slots.numbered(is_seen)
    results = {**_common_outputs(subject, frame, measured, slots), **measured.outputs}
    outputs = {name: _result(is_seen, output) for name, output in results.items()}
    outputs["ids"] = as_int32(outputs["ids"] - 1)
    outputs["next_regions"] = _masked(is_seen, slots.rows, (len(COLUMNS),))
    if filters:
        shape = (subject.filter_width,)
        kept = filters.kept_rows()
        otherwise = 0 if kept is None else shaped(kept, *shape)
        outputs["next_filters"] = _masked(is_seen, filters.next_rows(slots.number), shape, otherwise)
    return draft.finished("track", outputs), results


def _inputs(draft: Draft, subject: SubjectStages, frame_size: FrameSize | None) -> tuple[GraphFrame, Value]:
    width, height = frame_size or (None, None)
    pixels = draft.input("frame", np.uint8, (height, width, 3))
    rows = draft.input("regions", np.float32, (subject.settings.count, len(COLUMNS)))
    return GraphFrame(pixels, subject.settings, by_bytes=not draft.is_straight), rows


def _common_outputs(
    subject: SubjectStages, frame: GraphFrame, measured: Measured, slots: Slots
) -> dict[str, ResultArray]:
    """The arrays of `Subjects`."""
    pixels, raw_pixels, regions = measured.pixels, measured.raw_pixels, slots.regions
    if subject.settings.mirrored:
        pixels, raw_pixels = mirrored(pixels, frame.width), mirrored(raw_pixels, frame.width)
        regions = regions.mirrored(frame.width)
    scale = joined(COORDINATES, frame.size, frame.width)
    shape = (pixels.fixed(1), 3)
    outputs = {
        "landmarks": ResultArray(
            pixels / scale, shape, "x and y as fractions of the frame, and depth on the scale of x."
        ),
        "pixels": ResultArray(pixels, shape, "The landmarks in pixels, from the top left corner."),
    }
    if subject.settings.smoother:
        outputs["raw_landmarks"] = ResultArray(raw_pixels / scale, shape, "`landmarks` before smoothing.")
        outputs["raw_pixels"] = ResultArray(raw_pixels, shape, "`pixels` before smoothing.")
    rois = joined(COORDINATES, regions.centre, regions.size, regions.angle)
    return outputs | {
        "ids": ResultArray(slots.number, (), "The same for as long as a subject stays in view; -1 for an empty slot."),
        "rois": ResultArray(
            rois, (5,), "The next crop: centre x, centre y, width and height in pixels; clockwise radians."
        ),
        subject.score_name: ResultArray(
            slots.detection_score, (), "The detector's score when it last found this subject."
        ),
    }


def _result(is_seen: Value, output: ResultArray) -> Value:
    value = _masked(is_seen, output.value, output.shape)
    return as_int32(value) if output.labels else value


def _masked(is_kept: Value, x: Value, shape: tuple[int, ...], otherwise: Scalarlike = 0) -> Value:
    """`x` in its final shape, with zeros in the other slots, whatever a network made of their empty crops.

    The last node computes: under WebGPU's capture, an output that a Reshape writes never changes again.
    """
    sizes = shape or (1,)
    kept: Value = x.g.view(arrays.where(shaped(is_kept, *[1] * len(sizes)) > 0, shaped(x, *sizes), otherwise))
    return kept if shape else as_written("ReduceMax", kept, kept.dtype, kept.shape[:1], axes=[1], keepdims=0)
