"""The networks of a pose landmarker, and the rules by which MediaPipe follows and smooths a body."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lite2onnx.model import Array
from lite2onnx.tracking.pipeline import Pipeline
from lite2onnx.tracking.pose.geometry import LANDMARKS, NETWORK_POINTS, WINDOW, Pose, detected_region, refined
from lite2onnx.tracking.pose.masks import frame_mask
from lite2onnx.tracking.pose.result import Poses, gather
from lite2onnx.tracking.result import View
from lite2onnx.tracking.settings import TrackerSettings
from lite2onnx.tracking.tracks import Track
from lite2onnx.tracking.vision.detection import Detector, DetectorSpec, Found, sigmoid
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import ImageNetwork, Networks
from lite2onnx.tracking.vision.regions import Region, rotated_about_z
from lite2onnx.tracking.vision.smoothing import OneEuro

LANDMARK_MODEL = "pose_landmarks_detector"
BODIES = DetectorSpec(
    model="pose_detector",
    anchors_by_stride={8: 2, 16: 2, 32: 6},
    keypoints=4,
    max_overlap=0.5,
    is_signed=True,
    region_of=detected_region,
    box_context=1.25,
    box_scale=1.25,
)
_POINTS, _SCORE, _MASK, _HEATMAPS, _WORLD = range(5)
HEATMAP_STRIDE = 4
VISIBILITY_RATE = 0.1
AXIS_SMOOTHER = OneEuro(min_cutoff=0.01, beta=10)


class PosePipeline(Pipeline[Pose, Poses]):
    subject_type = Pose
    filters_outlast_tracks = True
    heatmap_window = WINDOW

    def __init__(self, networks: Networks, settings: TrackerSettings, *, masks: bool) -> None:
        self.settings = settings
        self.has_masks = masks
        self.detector = Detector(networks, BODIES, settings.min_detection)
        kept = [_POINTS, _SCORE, _HEATMAPS, _WORLD]
        if masks:
            kept.append(_MASK)
        # On integers, world landmarks move by centimetres.
        self._network = ImageNetwork(networks, LANDMARK_MODEL, kept, most_crops=settings.count, needs_floats=True)
        size = self._network.size
        self._heatmap_shape = (NETWORK_POINTS, size // HEATMAP_STRIDE, size // HEATMAP_STRIDE)
        shapes = [(5 * NETWORK_POINTS,), (1,), (size, size), self._heatmap_shape, (3 * NETWORK_POINTS,)]
        self._network.check_outputs(*(shapes[position] for position in kept))

    def search(self, frame: Frame) -> list[Found]:
        # In a clip, MediaPipe lets every detection take part in the association, and only then cuts the list.
        return self.detector.search(frame, None if frame.in_clip else self.settings.count)

    def measure(self, frame: Frame, regions: Sequence[Region]) -> list[Pose | None]:
        return list(map(self._pose, regions, self._network.read(frame, regions)))

    def likeness(self, track: Track[Pose], subject: Pose) -> float:
        return track.subject.likeness(subject)

    def complete(self, frame: Frame, subject: Pose, earlier: Track[Pose] | None) -> Pose:
        if not self.settings.smoother:
            return subject
        return smoothed(subject, earlier, self.settings.smoother, frame.time, subject.next_region.width)

    def result(self, tracks: Sequence[Track[Pose]], view: View) -> Poses:
        if not self.has_masks:
            return gather(tracks, view, masks=None)
        poses = [track.subject for track in tracks]
        return gather(tracks, view, [frame_mask(pose, view.width, view.height) for pose in poses])

    def _pose(self, region: Region, outputs: Sequence[Array]) -> Pose | None:
        points, score, heatmaps, world, *mask = outputs
        if not score.item() > self.settings.min_presence:
            return None
        size = self._network.size
        points = points.reshape(NETWORK_POINTS, 5)
        in_crop = refined(points[:, :2] / size, heatmaps.reshape(self._heatmap_shape), self.heatmap_window)
        placed = region.to_frame(in_crop)
        depths = points[:LANDMARKS, 2] * (region.width / size)
        axis = placed[LANDMARKS : LANDMARKS + 2]
        if not math.dist(*axis) > 0:  # no region could follow from it
            return None
        visibility, presence = sigmoid(points[:LANDMARKS, 3:]).T
        return Pose(
            pixels=np.column_stack([placed[:LANDMARKS], depths]),
            world=rotated_about_z(world.reshape(-1, 3)[:LANDMARKS], region.angle),
            visibility=visibility,
            presence=presence,
            score=score.item(),
            axis=axis,
            region=region,
            crop_mask=mask[0].reshape(size, size) if mask else None,
        )


class SteadyPosePipeline(PosePipeline):
    """Follows a body as MediaPipe's holistic graph does: a filter of its own steadies the next region."""

    always_smooths_region = False

    def complete(self, frame: Frame, subject: Pose, earlier: Track[Pose] | None) -> Pose:
        pose = subject
        size = 2 * math.dist(*pose.axis)
        if self.settings.smoother or self.always_smooths_region:
            last = earlier.subject.smoothed_axis if earlier and not earlier.missed else None
            pose = replace(pose, smoothed_axis=AXIS_SMOOTHER.step_like_mediapipe(last, pose.axis, frame.time, size))
        if self.settings.smoother:
            pose = smoothed(pose, earlier, self.settings.smoother, frame.time, size)
        return pose


def world_smoother(smoother: OneEuro) -> OneEuro:
    """MediaPipe pairs (0.05, 80) for pixels with (0.1, 40) for metres. A caller's filter keeps that proportion."""
    return OneEuro(2 * smoother.min_cutoff, smoother.beta / 2)


def smoothed(pose: Pose, earlier: Track[Pose] | None, smoother: OneEuro, time: float, size: float) -> Pose:
    """After a loss, the filter of the pixels starts again, while those of world and visibility carry on."""
    last_pixels = last_world = None
    visibility = pose.visibility
    if earlier:
        last = earlier.subject
        last_pixels = None if earlier.missed else last.smoothed_pixels
        last_world = last.smoothed_world
        visibility = last.visibility + VISIBILITY_RATE * (pose.visibility - last.visibility)
    return replace(
        pose,
        smoothed_pixels=smoother.step_like_mediapipe(last_pixels, pose.pixels, time, size),
        smoothed_world=world_smoother(smoother).step_like_mediapipe(last_world, pose.world, time, 1.0),
        visibility=visibility,
    )
