"""`mp.solutions.drawing_styles`: MediaPipe's colours, as BGR."""

from collections.abc import Iterable
from typing import TypeAlias

from lite2onnx.mediapipe import landmarks
from lite2onnx.mediapipe.solutions.drawing_utils import DrawingSpec, Pair

_Color: TypeAlias = tuple[int, int, int]

_RED = (48, 48, 255)
_GREEN = (48, 255, 48)
_BLUE = (192, 101, 21)
_YELLOW = (0, 204, 255)
_GRAY = (128, 128, 128)
_PURPLE = (128, 64, 128)
_PEACH = (180, 229, 255)
_WHITE = (224, 224, 224)
_CYAN = (192, 255, 48)
_MAGENTA = (192, 48, 255)
_ORANGE = (0, 138, 255)
_TURQUOISE = (231, 217, 0)
_FINGERS = tuple(zip(landmarks.FINGERS, (_PEACH, _PURPLE, _YELLOW, _GREEN, _BLUE), strict=True))


def get_default_hand_landmarks_style() -> dict[int, DrawingSpec]:
    colors = {joint: color for bones, color in _FINGERS for _, joint in bones}
    return {joint: DrawingSpec(colors.get(joint, _RED), -1, circle_radius=5) for joint in landmarks.HandLandmark}


def get_default_hand_connections_style() -> dict[Pair, DrawingSpec]:
    return dict.fromkeys(landmarks.HAND_PALM_CONNECTIONS, DrawingSpec(_GRAY, thickness=3)) | _lines(*_FINGERS)


def get_default_face_mesh_contours_style(i: int = 0) -> dict[Pair, DrawingSpec]:
    """With `i` of 1, a brighter style that has the nose too."""
    style = _lines(
        (landmarks.LIPS + landmarks.FACE_OVAL, _WHITE),
        (landmarks.LEFT_EYE + landmarks.LEFT_EYEBROW, _GREEN),
        (landmarks.RIGHT_EYE + landmarks.RIGHT_EYEBROW, _RED),
    )
    if i == 1:
        style |= _lines(
            (landmarks.LIPS, _BLUE),
            (landmarks.LEFT_EYE, _CYAN),
            (landmarks.RIGHT_EYE, _MAGENTA),
            (landmarks.FACEMESH_NOSE, _YELLOW),
        )
    return style


def get_default_face_mesh_tesselation_style() -> DrawingSpec:
    return DrawingSpec(_GRAY, thickness=1)


def get_default_face_mesh_iris_connections_style() -> dict[Pair, DrawingSpec]:
    return _lines((landmarks.LEFT_IRIS, _GREEN), (landmarks.RIGHT_IRIS, _RED))


def get_default_pose_landmarks_style() -> dict[int, DrawingSpec]:
    def color(name: str) -> _Color:
        if "LEFT" in name:
            return _ORANGE
        return _TURQUOISE if "RIGHT" in name else _WHITE

    return {joint: DrawingSpec(color(joint.name)) for joint in landmarks.PoseLandmark}


def _lines(*groups: tuple[Iterable[Pair], _Color]) -> dict[Pair, DrawingSpec]:
    return {pair: DrawingSpec(color) for pairs, color in groups for pair in pairs}
