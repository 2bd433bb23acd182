"""Faces in a graph, as in `tracking/face/`."""

import numpy as np

from lite2onnx.model import Array
from lite2onnx.tracking.export.stages.arrays import COORDINATES, POINTS, flag, joined, length, part, picked, shaped
from lite2onnx.tracking.export.stages.detection import Detections, logit
from lite2onnx.tracking.export.stages.regions import Regions, boxed, depth, flat, turn_to
from lite2onnx.tracking.export.stages.smoothing import Filters, mean_side
from lite2onnx.tracking.export.stages.transform import head_transform
from lite2onnx.tracking.export.subjects.base import Measured, ResultArray, SubjectStages, TrackInputs
from lite2onnx.tracking.face import blendshapes
from lite2onnx.tracking.face.geometry import LEFT_EYE_OUTER, MARGIN, RIGHT_EYE_OUTER
from lite2onnx.tracking.face.pipeline import LANDMARK_MODEL, MIRROR, FacePipeline
from lite2onnx.tracking.result import View
from lite2onnx.translate.builder import Value


class FaceStages(SubjectStages):
    landmark_model = LANDMARK_MODEL
    pipeline: FacePipeline

    @property
    def filter_width(self) -> int:
        return Filters.width(self._landmarks)

    @property
    def _landmarks(self) -> int:
        return len(self.pipeline.result([], View(1, 1, False)).names)

    def detected_regions(self, detections: Detections) -> Regions:
        return _level_boxes(detections.box, detections.keypoints, 0, 1).scaled(MARGIN)

    def measure(self, given: TrackInputs) -> Measured:
        regions = given.slots.regions
        frame = given.frame
        size, (in_crop, presence) = given.read(LANDMARK_MODEL)
        in_crop = shaped(in_crop, -1, 3) / size
        points = regions.to_frame(flat(in_crop))
        depth_scale = regions.width * length(regions.heading * (frame.width / frame.size))
        raw_pixels = pixels = joined(COORDINATES, points, depth(in_crop) * depth_scale)
        is_seen = given.is_occupied * flag(presence > logit(self.settings.min_presence))
        if given.filters and (smoother := self.settings.smoother):
            pixels = given.filters.one_euro(smoother, raw_pixels, mean_side(raw_pixels))

        outputs = {
            "presence": ResultArray(presence.g.map("Sigmoid", presence), (), "The probability that this is a face.")
        }
        if self.pipeline.blendshapes:
            read = picked(flat(pixels), POINTS, blendshapes.LANDMARKS)
            [scores] = given.draft.call(blendshapes.MODEL, read, is_needed=given.is_occupied)
            meaning = "Scores from 0 to 1, in the order of `blendshape_names`."
            outputs["blendshapes"] = ResultArray(scores, (len(blendshapes.NAMES),), meaning)
        if canonical := self.pipeline.canonical:
            transform = head_transform(canonical, pixels, frame)
            if self.settings.mirrored:
                transform = transform * MIRROR.astype(np.float32)[None]
            meaning = "From the canonical face to the camera's space, in centimetres: x right, y up, looking along -z."
            outputs["transform"] = ResultArray(transform, (4, 4), meaning)
        next_regions = _level_boxes(points, points, RIGHT_EYE_OUTER, LEFT_EYE_OUTER).squared(MARGIN)
        return Measured(is_seen, raw_pixels, pixels, given.slots._replace(regions=next_regions), outputs)

    def invent(self, rng: np.random.Generator, size: int) -> list[Array]:
        points = rng.uniform(-0.3, 0.3, (self._landmarks, 3))
        if canonical := self.pipeline.canonical:  # the rigid landmarks must be a face's, for a fit to mean anything
            has_weight = canonical.weights > 0
            rigid = canonical.weighted_offsets[has_weight] / canonical.weights[has_weight, None] * (1, -1, -1)
            turned = rigid @ (np.eye(3) + rng.normal(0, 0.2, (3, 3)))
            points[np.array(canonical.landmarks)[has_weight]] = 0.3 * turned / abs(turned).max()
        threshold = np.clip(logit(self.settings.min_presence), -10, 10)
        return [(points + np.array([0.5, 0.5, 0])) * size, np.array(threshold)]


def _level_boxes(points: Value, keypoints: Value, right_eye: int, left_eye: int) -> Regions:
    return boxed(points, turn_to(part(keypoints, POINTS, left_eye) - part(keypoints, POINTS, right_eye), 0))
