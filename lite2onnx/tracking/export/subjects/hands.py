"""Hands and their gestures in a graph, as in `tracking/hands/`."""

import numpy as np

from lite2onnx.model import Array
from lite2onnx.tracking.export.stages.arrays import (
    COORDINATES,
    POINTS,
    SLOTS,
    at_least,
    constant,
    either,
    first_best,
    flag,
    joined,
    largest,
    length,
    part,
    picked,
    shaped,
    slots_as_points,
    total,
)
from lite2onnx.tracking.export.stages.detection import Detections
from lite2onnx.tracking.export.stages.regions import (
    Boxes,
    Regions,
    boxed,
    depth,
    enclosing,
    flat,
    rotated_about_z,
    turn_to,
    x_and_y,
)
from lite2onnx.tracking.export.stages.slots import tracked_wins, without_rivals
from lite2onnx.tracking.export.stages.smoothing import Filters, mean_side
from lite2onnx.tracking.export.subjects.base import Measured, ResultArray, SubjectStages, TrackInputs
from lite2onnx.tracking.hands import geometry
from lite2onnx.tracking.hands.geometry import INDEX_KNUCKLE, LANDMARKS, LITTLE_KNUCKLE, WRIST
from lite2onnx.tracking.hands.gestures import EMBEDDER, NO_GESTURE, SIZE_GUARD, GestureRecognizer
from lite2onnx.tracking.hands.pipeline import LANDMARK_MODEL, HandPipeline
from lite2onnx.tracking.vision.regions import UP
from lite2onnx.translate.builder import Value

_SIDES = ("Left", "Right")


class HandStages(SubjectStages):
    landmark_model = LANDMARK_MODEL
    score_name = "palm_score"
    stray_share = 0.4  # only then do all three conditions of a duplicate matter
    associate = staticmethod(tracked_wins)
    filter_width = Filters.width(2 * LANDMARKS)
    pipeline: HandPipeline

    def detected_regions(self, detections: Detections) -> Regions:
        wrist, knuckle = _points(detections.keypoints, geometry.PALM_WRIST, geometry.PALM_MIDDLE_KNUCKLE)
        palm = boxed(detections.box, turn_to(knuckle - wrist, geometry.PALM_TARGET))
        return palm.squared(geometry.PALM_SCALE, lift=geometry.PALM_LIFT)

    def measure(self, given: TrackInputs) -> Measured:
        regions = given.slots.regions
        size, (in_crop, presence, rightness, world) = given.read(LANDMARK_MODEL)
        in_crop = shaped(in_crop, LANDMARKS, 3) / size
        points = regions.to_frame(flat(in_crop))
        raw_pixels = pixels = joined(COORDINATES, points, depth(in_crop) * (regions.width / geometry.DEPTH_SCALE))
        raw_world = world = rotated_about_z(shaped(world, LANDMARKS, 3), regions.heading)
        is_seen = _without_duplicates(given.is_occupied * flag(presence > self.settings.min_presence), points)
        if given.filters and (smoother := self.settings.smoother):
            pixels, world = (given.filters.one_euro(smoother, raw, mean_side(raw)) for raw in (raw_pixels, raw_world))

        votes = given.slots.votes + (rightness - 0.5)
        outputs = {
            **self.world_outputs(raw_world, world, "Metres from the middle of the hand, along the frame's axes."),
            "handedness": ResultArray(flag(rightness > 0.5), (), "Judged from this frame alone.", _SIDES),
            "handedness_score": ResultArray(at_least(rightness, 1 - rightness), (), "The probability of `handedness`."),
            "side": ResultArray(flag(votes > 0), (), "Voted over the track so far.", _SIDES),
            "presence": ResultArray(presence, (), "The probability that this is a hand."),
        }
        if recognizer := self.pipeline.reader.gestures:
            outputs |= _gestures(given, recognizer, raw_pixels, rightness, raw_world)
        next_slots = given.slots._replace(regions=_hand_regions(points), votes=votes)
        return Measured(is_seen, raw_pixels, pixels, next_slots, outputs)

    def invent(self, rng: np.random.Generator, size: int) -> list[Array]:
        points = rng.uniform(0.2, 0.8, (LANDMARKS, 3)) * size
        return [points, np.array(self.settings.min_presence), np.array(0.5), rng.normal(0, 0.05, (LANDMARKS, 3))]


def _points(points: Value, *positions: int) -> list[Value]:
    return [part(points, POINTS, position) for position in positions]


def _hand_regions(points: Value) -> Regions:
    wrist, index, middle, ring = _points(points, WRIST, INDEX_KNUCKLE, geometry.MIDDLE_KNUCKLE, geometry.RING_KNUCKLE)
    heading = turn_to((index + ring) * 0.25 + middle * 0.5 - wrist, UP)
    steady = enclosing(picked(points, POINTS, geometry.STEADY), heading)
    return steady.squared(geometry.HAND_SCALE, lift=geometry.HAND_LIFT)


def _without_duplicates(is_present: Value, points: Value) -> Value:
    """The flags, less those of the hands that repeat an earlier one."""
    slots = points.fixed(SLOTS)
    if slots == 1:
        return is_present
    corners = picked(points, POINTS, [WRIST, INDEX_KNUCKLE, LITTLE_KNUCKLE])
    palm_size = largest(length(corners - picked(corners, POINTS, [1, 2, 0])), POINTS)
    reach = at_least(palm_size, slots_as_points(palm_size)) * geometry.DUPLICATE_DISTANCE
    x, y = (row - slots_as_points(row) for row in (shaped(each, 1, LANDMARKS) for each in x_and_y(points)))
    close_landmarks = total(flag(x * x + y * y < reach * reach), COORDINATES)
    overlap = Boxes.around(points).pairwise_iou()
    is_same = flag(close_landmarks >= geometry.DUPLICATE_LANDMARKS) * flag(overlap > geometry.DUPLICATE_OVERLAP)
    return without_rivals(is_present, is_same, 1)


def _gestures(
    given: TrackInputs, recognizer: GestureRecognizer, pixels: Value, rightness: Value, world: Value
) -> dict[str, ResultArray]:
    frame = given.frame
    points = pixels / joined(COORDINATES, frame.longer_side, frame.longer_side, frame.width)
    [embedding] = given.draft.call(EMBEDDER, _normalized(points), rightness, _normalized(world))
    answers = []
    for classifier in recognizer.classifiers:
        [scores] = given.draft.call(classifier.name, embedding)
        scores = shaped(scores, -1, 1)
        best = first_best(scores)
        label = total(best * constant(list(map(recognizer.labels.index, classifier.labels)), POINTS), POINTS)
        is_gesture = total(best * constant([name != NO_GESTURE for name in classifier.labels], POINTS), POINTS)
        answers.append((is_gesture, joined(COORDINATES, label, largest(scores, POINTS))))

    has_gesture, answer = answers[0]
    for is_gesture, other in answers[1:]:
        answer = either(is_gesture * (1 - has_gesture), other, answer)
        has_gesture = at_least(has_gesture, is_gesture)
    label, score = x_and_y(answer)
    return {
        "gesture": ResultArray(label, (), f'"{NO_GESTURE}" stands for no known gesture.', recognizer.labels),
        "gesture_score": ResultArray(score, (), "The classifier's score for `gesture`."),
    }


def _normalized(points: Value) -> Value:
    size = largest(Boxes.around(flat(points)).size, COORDINATES) + SIZE_GUARD
    return (points - part(points, POINTS, WRIST)) / size
