"""Where the graphs of MediaPipe's solutions differ from those of its Tasks, which the trackers follow."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lite2onnx.mediapipe.solutions import attention
from lite2onnx.model import Array
from lite2onnx.tracking.face import geometry as face_geometry
from lite2onnx.tracking.face.geometry import Face
from lite2onnx.tracking.face.pipeline import LANDMARK_MODEL, FacePipeline
from lite2onnx.tracking.face.result import Faces
from lite2onnx.tracking.face.tracker import FACE
from lite2onnx.tracking.hands.geometry import Hand, palm_region
from lite2onnx.tracking.hands.pipeline import HandPipeline
from lite2onnx.tracking.hands.result import Hands
from lite2onnx.tracking.hands.tracker import HAND
from lite2onnx.tracking.holistic.geometry import Person, detected_face_region
from lite2onnx.tracking.holistic.pipeline import HolisticPipeline
from lite2onnx.tracking.holistic.result import Holistic
from lite2onnx.tracking.holistic.tracker import PERSON
from lite2onnx.tracking.pipeline import Pipeline, R
from lite2onnx.tracking.pose.geometry import Pose
from lite2onnx.tracking.pose.pipeline import SteadyPosePipeline
from lite2onnx.tracking.pose.result import Poses
from lite2onnx.tracking.pose.tracker import POSE
from lite2onnx.tracking.settings import TrackerSettings
from lite2onnx.tracking.tracker import Tracker
from lite2onnx.tracking.tracks import Candidate, S, latest_wins
from lite2onnx.tracking.vision.detection import Detection, Found
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import ImageNetwork, Networks
from lite2onnx.tracking.vision.regions import UP, Region

DETECTION_OVERLAP = 0.3
"""Every solution's detector merges boxes that overlap by more."""
REGION_OVERLAP = 0.5


class _OfSeveral(Pipeline[S, R]):
    """Detections come first, a tracked region evicts those that it overlaps, and the list is not cut."""

    cuts_to_count = False

    def search(self, frame: Frame) -> list[Found]:
        detected: list[Candidate[S]] = [Candidate(*found) for found in super().search(frame)]
        return [Found(each.region, each.detection_score) for each in self.associate(detected)]

    def associate(self, candidates: Sequence[Candidate[S]]) -> list[Candidate[S]]:
        return latest_wins(sorted(candidates, key=lambda candidate: bool(candidate.track)), REGION_OVERLAP)


class _Hands(_OfSeveral[Hand, Hands], HandPipeline):
    """The first crop is upright, and duplicates stay."""

    def __init__(self, networks: Networks, settings: TrackerSettings) -> None:
        super().__init__(networks, settings)
        self.detector.adjust(region_of=lambda palm: palm_region(palm, UP))

    def measure(self, frame: Frame, regions: Sequence[Region]) -> list[Hand | None]:
        return self.reader.read(frame, regions)


class _Faces(_OfSeveral[Face, Faces], FacePipeline):
    """Every crop is square, and depth is on the scale of its side."""

    def __init__(self, networks: Networks, settings: TrackerSettings, **features: bool) -> None:
        super().__init__(networks, settings, blendshapes=False, transform=False)
        self.detector.adjust(max_overlap=DETECTION_OVERLAP, region_of=self._square_region)

    @staticmethod
    def _square_region(detection: Detection) -> Region:
        return face_geometry.detected_region(detection).squared(1.0)

    def _open_mesh(self, networks: Networks) -> tuple[ImageNetwork, int]:
        if len(networks.entry(LANDMARK_MODEL).outputs) != len(attention.OUTPUT_SHAPES):
            return super()._open_mesh(networks)
        network = ImageNetwork(networks, LANDMARK_MODEL, most_crops=self.settings.count)
        network.check_outputs(*attention.OUTPUT_SHAPES)
        return network, face_geometry.LANDMARKS

    def _face(self, frame: Frame, region: Region, outputs: Sequence[Array], presence: float) -> Face:
        points = attention.refined(*outputs) if len(outputs) > 1 else outputs[0].reshape(-1, 3)
        return Face.placed(points / self._network.size, presence, region, aspect_ratio=1.0)


class _Poses(SteadyPosePipeline):
    """The region is smoothed even when the landmarks are not."""

    always_smooths_region = True
    heatmap_window = np.arange(-4, 5)  # the graph's text says 7 cells, but MediaPipe's wheel was built with 9

    def __init__(self, networks: Networks, settings: TrackerSettings, *, masks: bool) -> None:
        super().__init__(networks, settings, masks=masks)
        self.detector.adjust(max_overlap=DETECTION_OVERLAP)


class _People(HolisticPipeline):
    """The face's region is square, and a little higher. Masks are left to the solution to blend."""

    pose_pipeline = _Poses
    face_pipeline = _Faces
    blends_masks = False

    def fresh_face_region(self, detection: Detection) -> Region:
        return detected_face_region(detection, lift=0.1)

    def tracked_face_region(self, face: Face) -> Region:
        return face.next_region


def _keywords(count: str = "count") -> dict[str, Any]:
    """A solution's `min_tracking_confidence` is the threshold of the landmark model."""
    return {
        "count": (count,),
        "min_detection": ("min_detection_confidence",),
        "min_presence": ("min_tracking_confidence",),
    }


class HandsTracker(Tracker[Hand, Hands]):
    _kind = replace(HAND, pipeline=_Hands, keywords=_keywords("max_num_hands"))


class FaceMeshTracker(Tracker[Face, Faces]):
    _kind = replace(FACE, pipeline=_Faces, keywords=_keywords("max_num_faces"))


class BodyTracker(Tracker[Pose, Poses]):
    _kind = replace(POSE, pipeline=_Poses, keywords=_keywords())


class PersonTracker(Tracker[Person, Holistic]):
    _kind = replace(PERSON, pipeline=_People, keywords=_keywords())
