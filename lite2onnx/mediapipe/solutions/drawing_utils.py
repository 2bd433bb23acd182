"""`mp.solutions.drawing_utils`: drawing in place on a BGR picture, pixel for pixel as MediaPipe does."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from lite2onnx.errors import InputError
from lite2onnx.mediapipe.environment import require_opencv
from lite2onnx.mediapipe.formats import LocationData

Pair: TypeAlias = tuple[int, int]
K = TypeVar("K")

WHITE_COLOR = (224, 224, 224)
BLACK_COLOR = (0, 0, 0)
RED_COLOR = (0, 0, 255)
GREEN_COLOR = (0, 128, 0)
BLUE_COLOR = (255, 0, 0)

# Programs read and set these by name.
_PRESENCE_THRESHOLD = 0.5
_VISIBILITY_THRESHOLD = 0.5


@dataclass
class DrawingSpec:
    color: tuple[int, int, int] = WHITE_COLOR
    thickness: int = 2
    """In pixels; -1 fills a circle."""
    circle_radius: int = 2


_WHITE = DrawingSpec()
_RED = DrawingSpec(RED_COLOR)
_THICK_RED = DrawingSpec(RED_COLOR, thickness=5)
_THICK_BLACK = DrawingSpec(BLACK_COLOR, thickness=5)


def draw_landmarks(
    image: NDArray[np.uint8],
    landmark_list: Any,
    connections: Iterable[Pair] | None = None,
    landmark_drawing_spec: DrawingSpec | Mapping[int, DrawingSpec] | None = _RED,
    connection_drawing_spec: DrawingSpec | Mapping[Pair, DrawingSpec] = _WHITE,
    is_drawing_landmarks: bool = True,
) -> None:
    """Landmarks that are hidden or outside the picture are left out, with their connections."""
    if not landmark_list:
        return
    cv2, width, height = _canvas(image)
    points = {
        index: point
        for index, landmark in _visible(landmark_list).items()
        if (point := _normalized_to_pixel_coordinates(landmark.x, landmark.y, width, height))
    }
    for pair in _between(points, connections, landmark_list):
        spec = _spec_of(pair, connection_drawing_spec)
        cv2.line(image, points[pair[0]], points[pair[1]], spec.color, spec.thickness)
    if not (is_drawing_landmarks and landmark_drawing_spec):
        return
    for index, point in points.items():
        spec = _spec_of(index, landmark_drawing_spec)
        rim = max(spec.circle_radius + 1, int(1.2 * spec.circle_radius))
        for radius, color in ((rim, WHITE_COLOR), (spec.circle_radius, spec.color)):
            cv2.circle(image, point, radius, color, spec.thickness)


def draw_detection(
    image: NDArray[np.uint8],
    detection: Any,
    keypoint_drawing_spec: DrawingSpec = _RED,
    bbox_drawing_spec: DrawingSpec = _WHITE,
) -> None:
    """A box that reaches out of the picture is cut off at its edge."""
    cv2, width, height = _canvas(image)
    location = detection.location_data
    if location.format != LocationData.RELATIVE_BOUNDING_BOX:
        raise InputError("only a detection with a relative bounding box can be drawn")
    spec = keypoint_drawing_spec
    for keypoint in location.relative_keypoints:
        if point := _normalized_to_pixel_coordinates(keypoint.x, keypoint.y, width, height):
            cv2.circle(image, point, spec.circle_radius, spec.color, spec.thickness)
    if location.HasField("relative_bounding_box"):
        box = location.relative_bounding_box
        corners = np.clip([(box.xmin, box.ymin), (box.xmin + box.width, box.ymin + box.height)], 0, 1)
        start, end = (_normalized_to_pixel_coordinates(x, y, width, height) for x, y in corners)
        cv2.rectangle(image, start, end, bbox_drawing_spec.color, bbox_drawing_spec.thickness)


def draw_axis(
    image: NDArray[np.uint8],
    rotation: NDArray[np.floating],
    translation: NDArray[np.floating],
    focal_length: tuple[float, float] = (1.0, 1.0),
    principal_point: tuple[float, float] = (0.0, 0.0),
    axis_length: float = 0.1,
    axis_drawing_spec: DrawingSpec = _WHITE,
) -> None:
    """An object's axes as red, green and blue arrows, seen by a camera that looks along -z."""
    cv2, width, height = _canvas(image)
    origin_and_tips = np.vstack([np.zeros(3), axis_length * np.transpose(rotation)]) + translation
    distances = -(origin_and_tips[:, 2:] + 1e-5)
    on_screen = np.clip(origin_and_tips[:, :2] / distances * focal_length + principal_point, -1, 1)
    origin, *tips = ((1 + on_screen * (1, -1)) / 2 * (width, height)).astype(int).tolist()
    for tip, color in zip(tips, (RED_COLOR, GREEN_COLOR, BLUE_COLOR), strict=True):
        cv2.arrowedLine(image, origin, tip, color, axis_drawing_spec.thickness)


def plot_landmarks(
    landmark_list: Any,
    connections: Iterable[Pair] | None = None,
    landmark_drawing_spec: DrawingSpec = _THICK_RED,
    connection_drawing_spec: DrawingSpec = _THICK_BLACK,
    elevation: int = 10,
    azimuth: int = 10,
) -> None:
    """Show the landmarks upright in three dimensions. It needs Matplotlib."""
    if not landmark_list:
        return
    from matplotlib import pyplot

    def style(spec: DrawingSpec) -> dict[str, Any]:
        return {"color": tuple(level / 255 for level in reversed(spec.color)), "linewidth": spec.thickness}

    axes: Any = pyplot.figure(figsize=(10, 10)).add_subplot(projection="3d")
    axes.view_init(elevation, azimuth)
    points = {index: (-each.z, each.x, -each.y) for index, each in _visible(landmark_list).items()}
    for point in points.values():
        axes.scatter(*point, **style(landmark_drawing_spec))
    for start, end in _between(points, connections, landmark_list):
        axes.plot(*np.transpose([points[start], points[end]]), **style(connection_drawing_spec))
    pyplot.show()


def _normalized_to_pixel_coordinates(
    normalized_x: float, normalized_y: float, image_width: int, image_height: int
) -> Pair | None:
    """The pixel that holds a point, if the picture does. Many programs import this, private as it is."""
    if not (0 <= normalized_x <= 1 and 0 <= normalized_y <= 1):
        return None
    column = math.floor(normalized_x * image_width)
    row = math.floor(normalized_y * image_height)
    return min(column, image_width - 1), min(row, image_height - 1)


def _canvas(image: NDArray[np.uint8]) -> tuple[Any, int, int]:
    """OpenCV, and the picture's width and height."""
    if image.ndim != 3 or image.shape[2] != 3:
        raise InputError(f"the image must contain three channel bgr data, not {image.shape}")
    return require_opencv("drawing_utils"), image.shape[1], image.shape[0]


def _visible(landmark_list: Any) -> dict[int, Any]:
    def is_doubtful(landmark: Any) -> bool:
        is_hidden = landmark.HasField("visibility") and landmark.visibility < _VISIBILITY_THRESHOLD
        return bool(is_hidden or (landmark.HasField("presence") and landmark.presence < _PRESENCE_THRESHOLD))

    return {index: landmark for index, landmark in enumerate(landmark_list.landmark) if not is_doubtful(landmark)}


def _between(points: Mapping[int, object], connections: Iterable[Pair] | None, landmark_list: Any) -> list[Pair]:
    """The connections that have both ends among the points."""
    indices = range(len(landmark_list.landmark))
    pairs = [(pair[0], pair[1]) for pair in connections or ()]
    for start, end in pairs:
        if start not in indices or end not in indices:
            raise InputError(f"the connection ({start}, {end}) is out of range: there are {len(indices)} landmarks")
    return [(start, end) for start, end in pairs if start in points and end in points]


def _spec_of(key: K, specs: DrawingSpec | Mapping[K, DrawingSpec]) -> DrawingSpec:
    return specs[key] if isinstance(specs, Mapping) else specs
