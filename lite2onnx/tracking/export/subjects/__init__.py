"""What differs between the graphs of hands, of bodies and of faces."""

from lite2onnx.tracking.export.subjects.base import Subject
from lite2onnx.tracking.export.subjects.face import FaceSubject
from lite2onnx.tracking.export.subjects.hands import HandSubject
from lite2onnx.tracking.export.subjects.pose import PoseSubject

SUBJECTS: dict[str, type[Subject]] = {"hand": HandSubject, "pose": PoseSubject, "face": FaceSubject}
"""By the name of the tracker's `Kind`."""
