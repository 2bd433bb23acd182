"""The landmarks' names as enums, and the pairs that MediaPipe joins, each in the direction that it gives them."""

import enum
import re
from collections.abc import Iterable
from typing import Any

from lite2onnx.tracking.face.result import Faces
from lite2onnx.tracking.hands.result import Hands
from lite2onnx.tracking.pose.result import Poses
from lite2onnx.tracking.result import along


def _numbered(name: str, members: Iterable[str]) -> Any:
    constants = [re.sub("(?=[A-Z])", "_", member).strip("_").upper() for member in members]
    return enum.IntEnum(name, constants, start=0, module=__name__)


HandLandmark = _numbered("HandLandmark", Hands.names)
PoseLandmark = _numbered("PoseLandmark", Poses.names)
Blendshapes = _numbered("Blendshapes", Faces.blendshape_names)

HAND_PALM_CONNECTIONS = along((0, 1), (0, 5), (9, 13, 17), (5, 9), (0, 17))
HAND_THUMB_CONNECTIONS = along(range(1, 5))
HAND_INDEX_FINGER_CONNECTIONS = along(range(5, 9))
HAND_MIDDLE_FINGER_CONNECTIONS = along(range(9, 13))
HAND_RING_FINGER_CONNECTIONS = along(range(13, 17))
HAND_PINKY_FINGER_CONNECTIONS = along(range(17, 21))
FINGERS = (
    HAND_THUMB_CONNECTIONS,
    HAND_INDEX_FINGER_CONNECTIONS,
    HAND_MIDDLE_FINGER_CONNECTIONS,
    HAND_RING_FINGER_CONNECTIONS,
    HAND_PINKY_FINGER_CONNECTIONS,
)
HAND_CONNECTIONS = frozenset(HAND_PALM_CONNECTIONS).union(*FINGERS)

# Tasks gives these as lists, so their order is kept.
BODY = along(
    *((0, 1, 2, 3, 7), (0, 4, 5, 6, 8), (9, 10), (11, 12)),
    *((11, 13, 15, 17), (15, 19), (15, 21), (17, 19), (12, 14, 16, 18), (16, 20), (16, 22), (18, 20)),
    *((11, 23), (12, 24), (23, 24), (23, 25), (24, 26), (25, 27), (26, 28)),
    *((27, 29), (28, 30), (29, 31), (30, 32), (27, 31), (28, 32)),
)
LIPS = along(
    (61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291),
    (61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291),
    (78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308),
    (78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308),
)
LEFT_EYE = along((263, 249, 390, 373, 374, 380, 381, 382, 362), (263, 466, 388, 387, 386, 385, 384, 398, 362))
RIGHT_EYE = along((33, 7, 163, 144, 145, 153, 154, 155, 133), (33, 246, 161, 160, 159, 158, 157, 173, 133))
LEFT_EYEBROW = along((276, 283, 282, 295, 285), (300, 293, 334, 296, 336))
RIGHT_EYEBROW = along((46, 53, 52, 65, 55), (70, 63, 105, 66, 107))
LEFT_IRIS = along((474, 475, 476, 477, 474))
RIGHT_IRIS = along((469, 470, 471, 472, 469))
FACE_OVAL = along(
    (10, 338, 297, 332, 284, 251, 389, 356, 454, 323, 361, 288, 397, 365, 379, 378, 400, 377, 152),
    (152, 148, 176, 149, 150, 136, 172, 58, 132, 93, 234, 127, 162, 21, 54, 103, 67, 109, 10),
)
CONTOURS = LIPS + LEFT_EYE + LEFT_EYEBROW + RIGHT_EYE + RIGHT_EYEBROW + FACE_OVAL
TRIANGLE_SIDES = along(*((a, b, c, a) for a, b, c in Faces.triangles))
_NOSE = along(
    (168, 6, 197, 195, 5, 4, 1, 19, 94, 2),
    (98, 97, 2, 326, 327, 294, 278, 344, 440, 275, 4, 45, 220, 115, 48, 64, 98),
)

POSE_CONNECTIONS = frozenset(BODY)
FACEMESH_LIPS = frozenset(LIPS)
FACEMESH_LEFT_EYE = frozenset(LEFT_EYE)
FACEMESH_RIGHT_EYE = frozenset(RIGHT_EYE)
FACEMESH_LEFT_EYEBROW = frozenset(LEFT_EYEBROW)
FACEMESH_RIGHT_EYEBROW = frozenset(RIGHT_EYEBROW)
FACEMESH_LEFT_IRIS = frozenset(LEFT_IRIS)
FACEMESH_RIGHT_IRIS = frozenset(RIGHT_IRIS)
FACEMESH_IRISES = frozenset(LEFT_IRIS + RIGHT_IRIS)
FACEMESH_FACE_OVAL = frozenset(FACE_OVAL)
FACEMESH_NOSE = frozenset(_NOSE)
FACEMESH_CONTOURS = frozenset(CONTOURS)
FACEMESH_TESSELATION = frozenset(TRIANGLE_SIDES)
