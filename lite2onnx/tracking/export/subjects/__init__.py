"""What differs between the graphs of hands, of bodies and of faces."""

from lite2onnx.tracking.export.subjects.base import SubjectStages
from lite2onnx.tracking.export.subjects.face import FaceStages
from lite2onnx.tracking.export.subjects.hands import HandStages
from lite2onnx.tracking.export.subjects.pose import PoseStages

SUBJECTS: dict[str, type[SubjectStages]] = {"hand": HandStages, "pose": PoseStages, "face": FaceStages}
"""By the name of the tracker's `Kind`."""
