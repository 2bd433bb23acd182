"""MediaPipe's protobuf messages for landmarks, classifications and detections, with its names and field numbers."""

from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from numpy.typing import NDArray

_POINT = ("float x 1", "float y 2", "float z 3", "float visibility 4", "float presence 5")
_MESSAGES = {
    "Landmark": _POINT,
    "LandmarkList": ("repeated Landmark landmark 1",),
    "LandmarkListCollection": ("repeated LandmarkList landmark_list 1",),
    "NormalizedLandmark": _POINT,
    "NormalizedLandmarkList": ("repeated NormalizedLandmark landmark 1",),
    "NormalizedLandmarkListCollection": ("repeated NormalizedLandmarkList landmark_list 1",),
    "Classification": ("int32 index 1", "float score 2", "string label 3", "string display_name 4"),
    "ClassificationList": ("repeated Classification classification 1",),
    "ClassificationListCollection": ("repeated ClassificationList classification_list 1",),
    "LocationData": (
        "LocationData.Format format 1",
        "LocationData.BoundingBox bounding_box 2",
        "LocationData.RelativeBoundingBox relative_bounding_box 3",
        "repeated LocationData.RelativeKeypoint relative_keypoints 5",
    ),
    "LocationData.BoundingBox": ("int32 xmin 1", "int32 ymin 2", "int32 width 3", "int32 height 4"),
    "LocationData.RelativeBoundingBox": ("float xmin 1", "float ymin 2", "float width 3", "float height 4"),
    "LocationData.RelativeKeypoint": ("float x 1", "float y 2", "string keypoint_label 3", "float score 4"),
    "Detection": (
        "repeated string label 1",
        "packed int32 label_id 2",
        "packed float score 3",
        "LocationData location_data 4",
        "string feature_tag 5",
        "string track_id 6",
        "int64 detection_id 7",
        "repeated string display_name 9",
        "int64 timestamp_usec 10",
    ),
    "DetectionList": ("repeated Detection detection 1",),
    "NormalizedRect": (
        *("float x_center 1", "float y_center 2", "float height 3", "float width 4"),
        *("float rotation 5", "int64 rect_id 6"),
    ),
}
_LOCATION_FORMATS = ("GLOBAL", "BOUNDING_BOX", "RELATIVE_BOUNDING_BOX", "MASK")
_MESSAGE_ON_WIRE, _FLOAT_ON_WIRE = 2, 5


def _schema() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="mediapipe.proto", package="mediapipe")
    messages: dict[str, Any] = {}
    for full_name, fields in _MESSAGES.items():
        outer, _, name = full_name.rpartition(".")
        siblings = messages[outer].nested_type if outer else file.message_type
        messages[full_name] = siblings.add(name=name)
        for field in fields:
            _declare(messages[full_name].field.add(), field)
    formats = messages["LocationData"].enum_type.add(name="Format")
    for number, name in enumerate(_LOCATION_FORMATS):
        formats.value.add(name=name, number=number)
    return file


def _declare(field: Any, declaration: str) -> None:
    *label, kind, field.name, number = declaration.split()
    field.number = int(number)
    field.label = field.LABEL_REPEATED if label else field.LABEL_OPTIONAL
    if label == ["packed"]:
        field.options.packed = True
    if kind.islower():
        field.type = field.Type.Value(f"TYPE_{kind.upper()}")
    else:
        field.type = field.TYPE_MESSAGE if kind in _MESSAGES else field.TYPE_ENUM
        field.type_name = f".mediapipe.{kind}"


# A pool of our own, since MediaPipe itself may have put these names into the default one.
_pool = descriptor_pool.DescriptorPool()
_pool.Add(_schema())


def _message(name: str) -> Any:
    message = message_factory.GetMessageClass(_pool.FindMessageTypeByName(f"mediapipe.{name}"))
    message.__module__ = __name__  # for pickles
    for nested in message.DESCRIPTOR.nested_types:
        setattr(message, nested.name, message_factory.GetMessageClass(nested))
    return message


Landmark = _message("Landmark")
LandmarkList = _message("LandmarkList")
LandmarkListCollection = _message("LandmarkListCollection")
NormalizedLandmark = _message("NormalizedLandmark")
NormalizedLandmarkList = _message("NormalizedLandmarkList")
NormalizedLandmarkListCollection = _message("NormalizedLandmarkListCollection")
Classification = _message("Classification")
ClassificationList = _message("ClassificationList")
ClassificationListCollection = _message("ClassificationListCollection")
LocationData = _message("LocationData")
Detection = _message("Detection")
DetectionList = _message("DetectionList")
NormalizedRect = _message("NormalizedRect")


def landmark_list(kind: Any, *columns: NDArray[np.float32]) -> Any:
    """A list message from the columns x, y, z and perhaps visibility.

    It is parsed from bytes that NumPy lays out, since setting a face's fields one by one takes half a millisecond.
    """
    values = np.column_stack(columns)
    count, width = values.shape
    field = np.dtype([("key", "u1"), ("value", "<f4")])
    wire = np.empty(count, [("key", "u1"), ("length", "u1"), ("fields", field, (width,))])
    wire["key"] = 1 << 3 | _MESSAGE_ON_WIRE
    wire["length"] = width * field.itemsize
    wire["fields"]["key"] = np.arange(1, width + 1) << 3 | _FLOAT_ON_WIRE
    wire["fields"]["value"] = values
    return kind.FromString(wire.tobytes())
