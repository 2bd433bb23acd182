"""What the mesh's landmarks mean, and the regions that follow from a detection or from a mesh."""

import math
from dataclasses import dataclass

import numpy as np

from lite2onnx.tracking.vision.detection import Detection
from lite2onnx.tracking.vision.regions import Floats, Region, boxed, turn_to
from lite2onnx.tracking.vision.smoothing import Smoothed

LANDMARKS = 478
WITHOUT_IRISES = 468
RIGHT_EYE_OUTER, LEFT_EYE_OUTER = 33, 263

_WELL_KNOWN = {
    1: "nose_tip",
    10: "forehead",
    13: "upper_lip",
    14: "lower_lip",
    RIGHT_EYE_OUTER: "right_eye_outer",
    61: "mouth_right",
    133: "right_eye_inner",
    152: "chin",
    168: "nose_bridge",
    LEFT_EYE_OUTER: "left_eye_outer",
    291: "mouth_left",
    362: "left_eye_inner",
    468: "right_iris",
    473: "left_iris",
}
NAMES = tuple(_WELL_KNOWN.get(index, f"mesh_{index}") for index in range(LANDMARKS))
CHAINS = (
    (10, 338, 297, 332, 284, 251, 389, 356, 454, 323, 361, 288, 397, 365, 379, 378, 400, 377, 152),  # the outline
    (10, 109, 67, 103, 54, 21, 162, 127, 234, 93, 132, 58, 172, 136, 150, 149, 176, 148, 152),
    (61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146, 61),  # the lips
    (78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308, 324, 318, 402, 317, 14, 87, 178, 88, 95, 78),
    (263, 466, 388, 387, 386, 385, 384, 398, 362, 382, 381, 380, 374, 373, 390, 249, 263),  # the eyes
    (33, 246, 161, 160, 159, 158, 157, 173, 133, 155, 154, 153, 145, 144, 163, 7, 33),
    (276, 283, 282, 295, 285),  # the brows
    (300, 293, 334, 296, 336),
    (46, 53, 52, 65, 55),
    (70, 63, 105, 66, 107),
    (474, 475, 476, 477, 474),  # the irises
    (469, 470, 471, 472, 469),
)

MARGIN = 1.5


@dataclass(frozen=True)
class Face:
    """One face in one frame."""

    pixels: Floats
    presence: float
    next_region: Region
    smoothed: Smoothed | None = None
    blendshapes: Floats | None = None
    transform: Floats | None = None

    @classmethod
    def placed(cls, in_crop: Floats, presence: float, region: Region, aspect_ratio: float) -> "Face":
        """From the network's view into the frame's. `in_crop` is in fractions of the crop's sides."""
        points = region.to_frame(in_crop[:, :2])
        # MediaPipe measures the crop's width in fractions of the frame, whose two axes have different scales.
        depth_scale = region.width * math.hypot(math.cos(region.angle), math.sin(region.angle) * aspect_ratio)
        pixels = np.column_stack([points, in_crop[:, 2] * depth_scale])
        return cls(pixels, presence, mesh_region(points).squared(1.0))

    @property
    def smooth_pixels(self) -> Floats:
        return self.smoothed.values if self.smoothed else self.pixels


def level_box(points: Floats, right_eye: Floats, left_eye: Floats) -> Region:
    """The box around the points, turned so that the eyes are level in it."""
    return boxed(points, turn_to(left_eye - right_eye, 0))


def detected_region(detection: Detection) -> Region:
    return level_box(detection.box, *detection.keypoints[:2]).scaled(MARGIN)


def mesh_region(points: Floats) -> Region:
    return level_box(points, points[RIGHT_EYE_OUTER], points[LEFT_EYE_OUTER]).scaled(MARGIN)
