"""The NumPy tracker, taking each step beside a graph: from the same regions, and with the same networks' answers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lite2onnx.errors import VerificationError
from lite2onnx.model import Array
from lite2onnx.tracking.export.checks.replay import CLOSELY, Exchange, Replay
from lite2onnx.tracking.export.stages.slots import GEOMETRY
from lite2onnx.tracking.export.subjects.base import ResultArray, SubjectStages
from lite2onnx.tracking.result import View
from lite2onnx.tracking.tracks import Candidate, Track
from lite2onnx.tracking.vision.detection import sigmoid
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.regions import Region
from lite2onnx.tracking.vision.smoothing import USUAL_FRAME_SECONDS
from lite2onnx.verification.agreement import compare
from lite2onnx.verification.sessions import Arrays

_CORNERS = np.array([(0, 0), (1, 0), (0, 1)])


class ReferenceLoop:
    """One clip. It keeps its own tracks, ids and filters, and raises `VerificationError` where a graph departs."""

    def __init__(self, subject: SubjectStages, networks: Replay, outputs: Mapping[str, ResultArray]) -> None:
        self._subject = subject
        self._pipeline = subject.pipeline
        self._settings = subject.settings
        self._networks = networks
        self._outputs = outputs
        self._candidates: list[Candidate[Any]] = []
        """One for each slot that is occupied."""
        self._last_seen: Track[Any] | None = None
        self._next_id = 0
        self._time = 1.0  # a clip that starts at 0 gets MediaPipe's odd first step

    def start_from(self, rows: Array) -> None:
        """Take these regions for detections."""
        self._candidates = [Candidate(region, 0.0) for region in regions_in(rows)]

    def detect(self, inputs: Arrays, exchanges: Mapping[str, Exchange], outputs: Arrays) -> None:
        count = self._settings.count
        self._networks.load(exchanges, [0])
        candidates = self._placed(inputs["regions"])
        if not candidates:
            self._next_id = 0  # empty slots remember nothing
        detected: list[Candidate[Any]] = []
        if len(candidates) < count:
            found = self._pipeline.detector.search(self._frame(inputs), self._subject.most_detections)
            detected = [Candidate(*each) for each in found]
        self._candidates = (self._pipeline.associate(candidates + detected) if candidates else detected)[:count]
        self._check_regions(outputs["next_regions"])

    def track(self, inputs: Arrays, exchanges: Mapping[str, Exchange], outputs: Arrays) -> None:
        self._networks.load(exchanges, occupied(inputs["regions"]))
        self._time += float(inputs.get("elapsed", [0])[0]) or USUAL_FRAME_SECONDS
        frame = self._frame(inputs)
        tracks = list(self._tracks(frame, self._placed(inputs["regions"])))
        self._candidates = [Candidate(track.subject.next_region, track=track) for track in tracks]
        self._check_regions(outputs["next_regions"])

        slots = occupied(outputs["next_regions"])
        expected = self._results(tracks, View(*frame.size, self._settings.mirrored))
        for name in self._outputs:
            actual = outputs[name]
            if (np.delete(actual, slots, axis=0) != (-1 if name == "ids" else 0)).any():
                raise VerificationError(f"output {name!r} has something in an empty slot")
            if name == "rois":
                _check(name, *(_corners([Region(*row) for row in rows]) for rows in (actual[slots], expected[name])))
            else:
                _check(name, actual[slots], expected[name])

    def _frame(self, inputs: Arrays) -> Frame:
        return Frame(inputs["frame"], bgr=self._settings.bgr, flip=self._settings.mirrored, time=self._time)

    def _placed(self, rows: Array) -> list[Candidate[Any]]:
        """The candidates, moved to the graph's regions, so that rounding errors do not feed back."""
        return [replace(each, region=region) for each, region in zip(self._candidates, regions_in(rows), strict=True)]

    def _tracks(self, frame: Frame, candidates: list[Candidate[Any]]) -> Iterator[Track[Any]]:
        pipeline = self._pipeline
        if any(candidate.track for candidate in candidates):
            candidates = pipeline.associate(candidates)
        subjects = pipeline.measure(frame, [candidate.region for candidate in candidates])
        for candidate, subject in zip(candidates, subjects, strict=True):
            if not subject:
                continue
            earlier = candidate.track
            number = earlier.id if earlier else self._next_id
            self._next_id += not earlier
            score = candidate.detection_score
            if earlier and math.isnan(score):
                score = earlier.detection_score
            if not earlier and self._last_seen and self._settings.count == 1 and pipeline.filters_outlast_tracks:
                earlier = replace(self._last_seen, missed=1)
            self._last_seen = Track(number, pipeline.complete(frame, subject, earlier), score)
            yield self._last_seen

    def _results(self, tracks: Sequence[Track[Any]], view: View) -> dict[str, Array]:
        """The tracker's arrays, with labels as their positions and masks as their crops."""
        result = self._pipeline.result(tracks, view)
        arrays = {name: getattr(result, name, None) for name in self._outputs}
        for name, output in self._outputs.items():
            if output.labels:
                arrays[name] = list(map(output.labels.index, getattr(result, name)))
        if "masks" in arrays:
            poses = [track.subject for track in tracks]
            arrays["masks"] = [sigmoid(pose.crop_mask) for pose in poses]
            arrays["mask_to_frame"] = [_crop_to_frame(pose.region, len(pose.crop_mask), view) for pose in poses]
        return {name: np.reshape(np.array(rows), (-1, *self._outputs[name].shape)) for name, rows in arrays.items()}

    def _check_regions(self, rows: Array) -> None:
        found = regions_in(rows)
        if len(found) != len(self._candidates):
            raise VerificationError(f"it fills {len(found)} of its slots, and the tracker {len(self._candidates)}")
        _check("next_regions", _corners(found), _corners([candidate.region for candidate in self._candidates]))
        cos, sin = rows[occupied(rows), len(GEOMETRY) - 2 : len(GEOMETRY)].T
        _check("next_regions", np.hypot(cos, sin), np.ones_like(cos))


def occupied(rows: Array) -> Array:
    return np.flatnonzero(rows.any(axis=1))


def regions_in(rows: Array) -> list[Region]:
    geometry = rows[occupied(rows), : len(GEOMETRY)].tolist()
    return [Region(x, y, width, height, math.atan2(sin, cos)) for x, y, width, height, cos, sin in geometry]


def _corners(regions: Sequence[Region]) -> Array:
    """Regions in pixels alone, so that one bound suits all of their numbers."""
    return np.array([region.to_frame(_CORNERS) for region in regions])


def _crop_to_frame(region: Region, size: int, view: View) -> Array:
    corners = region.to_frame(_CORNERS)
    if view.is_mirrored:
        corners[:, 0] = view.width - 1 - corners[:, 0]
    origin, right, bottom = corners
    return np.column_stack([(right - origin) / size, (bottom - origin) / size, origin])


def _check(name: str, actual: Array, expected: Array) -> None:
    if fault := compare(actual, expected.astype(actual.dtype), CLOSELY).fault:
        raise VerificationError(f"output {name!r} {fault}")
