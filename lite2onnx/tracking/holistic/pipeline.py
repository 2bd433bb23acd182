"""The three pipelines joined as MediaPipe joins them: the body says where to look for the face and the hands."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lite2onnx.tracking.face import pipeline as faces
from lite2onnx.tracking.face.geometry import Face, mesh_region
from lite2onnx.tracking.hands import pipeline as hands
from lite2onnx.tracking.hands.geometry import WRIST, Hand
from lite2onnx.tracking.hands.result import Hands
from lite2onnx.tracking.hands.result import gather as gather_hands
from lite2onnx.tracking.holistic import geometry
from lite2onnx.tracking.holistic.geometry import FACE_TOLERANCE, HAND_TOLERANCE, LEFT, RIGHT, Person, Side
from lite2onnx.tracking.holistic.hand_regions import REFINEMENT_MODEL, ByPalms, ByRefinement
from lite2onnx.tracking.holistic.result import Holistic
from lite2onnx.tracking.pipeline import Pipeline
from lite2onnx.tracking.pose import pipeline as poses
from lite2onnx.tracking.pose.geometry import Pose
from lite2onnx.tracking.pose.masks import blended, frame_mask
from lite2onnx.tracking.pose.result import gather as gather_poses
from lite2onnx.tracking.result import View
from lite2onnx.tracking.settings import Smoothing, TrackerSettings, smoother
from lite2onnx.tracking.tracks import Track
from lite2onnx.tracking.vision.detection import Detection
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import Networks
from lite2onnx.tracking.vision.regions import Floats, Region

_MIN_WRIST_VISIBILITY = 0.1


class HolisticPipeline(Pipeline[Person, Holistic]):
    """The thresholds in `settings` are the body's."""

    subject_type = Person
    filters_outlast_tracks = True
    pose_pipeline = poses.SteadyPosePipeline
    face_pipeline = faces.FacePipeline
    blends_masks = True

    def __init__(
        self,
        networks: Networks,
        settings: TrackerSettings,
        *,
        masks: bool,
        blendshapes: bool,
        transform: bool,
        min_face_detection: float,
        min_face_presence: float,
        min_hand_presence: float,
        part_smoothing: Smoothing = False,
    ) -> None:
        self.settings = settings
        self._part_smoother = smoother(part_smoothing)
        self._hand_regions = ByRefinement(networks) if REFINEMENT_MODEL in networks else ByPalms(networks)
        self._hands = hands.HandReader(networks, min_hand_presence, most_hands=2)
        self._poses = self.pose_pipeline(networks, settings, masks=masks)
        self.detector = self._poses.detector
        for_face = replace(settings, min_detection=min_face_detection, min_presence=min_face_presence)
        for_face = replace(for_face, smoother=self._part_smoother)
        self._faces = self.face_pipeline(networks, for_face, blendshapes=blendshapes, transform=transform)

    def measure(self, frame: Frame, regions: Sequence[Region]) -> list[Person | None]:
        return [Person(pose) if pose else None for pose in self._poses.measure(frame, regions)]

    def likeness(self, track: Track[Person], subject: Person) -> float:
        return track.subject.pose.likeness(subject.pose)

    def complete(self, frame: Frame, subject: Person, earlier: Track[Person] | None) -> Person:
        pose = self._poses.complete(frame, subject.pose, _part_of(earlier, "pose") if earlier else None)
        # Parts are followed only from the frame just before.
        last = earlier.subject if earlier and not earlier.missed else Person(pose)
        found_hands = self._find_hands(frame, pose, {LEFT: last.left_hand, RIGHT: last.right_hand})
        return Person(
            replace(pose, crop_mask=None),
            self._find_face(frame, pose, last.face),
            found_hands.get(LEFT),
            found_hands.get(RIGHT),
            self._mask(frame, pose, earlier),
        )

    def result(self, tracks: Sequence[Track[Person]], view: View) -> Holistic:
        def tracks_of(part: str) -> list[Track[Any]]:
            return [_part_of(track, part) for track in tracks if getattr(track.subject, part)]

        masks = [track.subject.mask for track in tracks if track.subject.mask is not None]
        return Holistic(
            pose=gather_poses(tracks_of("pose"), view, masks if self._poses.has_masks else None),
            face=self._faces.result(tracks_of("face"), view),
            left_hand=_hands_on_arm(tracks_of("left_hand"), view, "Left"),
            right_hand=_hands_on_arm(tracks_of("right_hand"), view, "Right"),
        )

    def fresh_face_region(self, detection: Detection) -> Region:
        return geometry.detected_face_region(detection)

    def tracked_face_region(self, face: Face) -> Region:
        return mesh_region(face.pixels[:, :2])

    def _mask(self, frame: Frame, pose: Pose, earlier: Track[Person] | None) -> Floats | None:
        if not self._poses.has_masks:
            return None
        mask = frame_mask(pose, *frame.size)
        if self.blends_masks and self.settings.smoother and earlier and earlier.subject.mask is not None:
            return blended(mask, earlier.subject.mask)
        return mask

    def _find_face(self, frame: Frame, pose: Pose, last: Face | None) -> Face | None:
        head = geometry.head_region(pose.smooth_pixels[:, :2])
        detection = next(self._faces.detector.detect(frame, head), None)
        if detection is None:
            return None
        region = self.fresh_face_region(detection)
        if last:
            region = FACE_TOLERANCE.choose(region, self.tracked_face_region(last), last.pixels[:, :2])
        [face] = self._faces.measure(frame, [region])
        earlier = Track(0, last, math.nan) if last else None
        return self._faces.complete(frame, face, earlier) if face else None

    def _find_hands(self, frame: Frame, pose: Pose, last: dict[Side, Hand | None]) -> dict[Side, Hand]:
        sides = [side for side in (LEFT, RIGHT) if pose.visibility[side.wrist] > _MIN_WRIST_VISIBILITY]
        body = pose.smooth_pixels[:, :2]
        rough = [geometry.rough_hand_region(body, side) for side in sides]
        regions = self._hand_regions.refine(frame, rough)
        for index, side in enumerate(sides):
            if tracked := last[side]:
                regions[index] = HAND_TOLERANCE.choose(regions[index], tracked.next_region, tracked.pixels[:, :2])
        read = {side: hand for side, hand in zip(sides, self._hands.read(frame, regions), strict=True) if hand}
        found = self._hand_regions.plausible(read, body)
        for side, hand in found.items():
            from_wrist = replace(hand, world=hand.world - hand.world[WRIST])
            found[side] = replace(hand, world=from_wrist.world + pose.smooth_world[side.wrist])
            if self._part_smoother:
                earlier = tracked.smoothed if (tracked := last[side]) else None
                smoothed = hands.smoothed(from_wrist, earlier, self._part_smoother, frame.time)
                found[side] = replace(found[side], smoothed=smoothed)
        return found


def _hands_on_arm(tracks: Sequence[Track[Hand]], view: View, side: str) -> Hands:
    """A hand is smoothed about its own wrist, and only then put back on the pose's, which has a filter already."""
    result = gather_hands(tracks, view, side)
    if any(track.subject.smoothed for track in tracks):
        result.world[:] += result.raw_world[:, [WRIST]]
    return result


def _part_of(track: Track[Person], part: str) -> Track[Any]:
    """The detector's score is the body's alone."""
    score = track.detection_score if part == "pose" else math.nan
    return Track(track.id, getattr(track.subject, part), score, track.roi_index, track.missed)
