"""The networks of a face landmarker, and the rules by which MediaPipe follows and smooths a face."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lite2onnx.model import Array
from lite2onnx.tracking.face import blendshapes as blendshape_model
from lite2onnx.tracking.face import transform as geometry_file
from lite2onnx.tracking.face.geometry import LANDMARKS, WITHOUT_IRISES, Face, detected_region
from lite2onnx.tracking.face.result import Faces
from lite2onnx.tracking.pipeline import Pipeline
from lite2onnx.tracking.result import View, rows
from lite2onnx.tracking.settings import TrackerSettings
from lite2onnx.tracking.tracks import Track
from lite2onnx.tracking.vision.detection import Detector, DetectorSpec, sigmoid
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import ImageNetwork, Networks, values_in
from lite2onnx.tracking.vision.regions import Region

LANDMARK_MODEL = "face_landmarks_detector"
FACES = DetectorSpec(
    model="face_detector",
    anchors_by_stride={8: 2, 16: 6},
    other_anchors={4: 1},  # the full-range model's
    keypoints=6,
    max_overlap=0.5,
    is_signed=True,
    region_of=detected_region,
    box_context=2.0,
    box_scale=1.5,
)
_POINTS, _PRESENCE = 0, 1
MIRROR = np.outer([-1, 1, 1, 1], [-1, 1, 1, 1])
"""The signs that flip x on both sides of a transform, which leaves it a rotation."""


class FacePipeline(Pipeline[Face, Faces]):
    subject_type = Face

    def __init__(self, networks: Networks, settings: TrackerSettings, *, blendshapes: bool, transform: bool) -> None:
        self.settings = settings
        geometry = networks.file(geometry_file.FILE) if transform else None
        self.canonical = None if geometry is None else geometry_file.CanonicalFace(geometry)
        self.detector = Detector(networks, FACES, settings.min_detection)
        self._network, self._landmarks = self._open_mesh(networks)
        self.blendshapes = None
        has_irises = self._landmarks == LANDMARKS
        if blendshapes and has_irises and blendshape_model.MODEL in networks:  # that model reads the irises
            self.blendshapes = blendshape_model.BlendshapeNetwork(networks)

    def _open_mesh(self, networks: Networks) -> tuple[ImageNetwork, int]:
        """The network, whose last output is the logit of presence, and the number of its landmarks."""
        network = ImageNetwork(networks, LANDMARK_MODEL, [_POINTS, _PRESENCE], most_crops=self.settings.count)
        count = WITHOUT_IRISES if values_in(network.outputs[_POINTS]) == 3 * WITHOUT_IRISES else LANDMARKS
        network.check_outputs((3 * count,), (1,))
        return network, count

    def measure(self, frame: Frame, regions: Sequence[Region]) -> list[Face | None]:
        faces: list[Face | None] = []
        for region, (*points, logit) in zip(regions, self._network.read(frame, regions), strict=True):
            presence = sigmoid(logit).item()
            is_present = presence > self.settings.min_presence
            faces.append(self._face(frame, region, points, presence) if is_present else None)
        return faces

    def _face(self, frame: Frame, region: Region, outputs: Sequence[Array], presence: float) -> Face:
        in_crop = outputs[_POINTS].reshape(-1, 3) / self._network.size
        return Face.placed(in_crop, presence, region, frame.width / frame.height)

    def complete(self, frame: Frame, subject: Face, earlier: Track[Face] | None) -> Face:
        face = subject
        if smoother := self.settings.smoother:
            last = earlier.subject.smoothed if earlier and not earlier.missed else None
            size = float(np.ptp(face.pixels[:, :2], axis=0).mean())
            face = replace(face, smoothed=smoother.step_like_mediapipe(last, face.pixels, frame.time, size))
        if self.blendshapes:
            face = replace(face, blendshapes=self.blendshapes.scores(face.smooth_pixels))
        if self.canonical:
            face = replace(face, transform=self.canonical.transform(face.smooth_pixels, *frame.size))
        return face

    def result(self, tracks: Sequence[Track[Face]], view: View) -> Faces:
        faces = [track.subject for track in tracks]
        blendshapes = transform = None
        if self.blendshapes:
            blendshapes = rows([face.blendshapes for face in faces], len(blendshape_model.NAMES))
        if self.canonical:
            transform = rows([face.transform for face in faces], 4, 4)
            if view.is_mirrored:
                transform *= MIRROR
        return Faces(
            **view.common_fields(tracks, self._landmarks),
            presence=rows([face.presence for face in faces]),
            detection_score=rows([track.detection_score for track in tracks]),
            blendshapes=blendshapes,
            transform=transform,
        )
