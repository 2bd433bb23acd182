"""The mesh with attention, which looks again at the lips and the eyes, and adds the irises."""

import numpy as np

from lite2onnx.tracking.face.geometry import LANDMARKS, WITHOUT_IRISES
from lite2onnx.tracking.vision.regions import Floats

# The landmarks that each further output replaces. An eye's first 16 are its outline.
# fmt: off
_LIPS = np.array([
    61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291, 185, 40, 39, 37, 0, 267, 269, 270, 409,
    78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308, 191, 80, 81, 82, 13, 312, 311, 310, 415,
    76, 77, 90, 180, 85, 16, 315, 404, 320, 307, 306, 184, 74, 73, 72, 11, 302, 303, 304, 408,
    62, 96, 89, 179, 86, 15, 316, 403, 319, 325, 292, 183, 42, 41, 38, 12, 268, 271, 272, 407,
])
_RIGHT_EYE = np.array([
    33, 7, 163, 144, 145, 153, 154, 155, 133, 246, 161, 160, 159, 158, 157, 173,
    130, 25, 110, 24, 23, 22, 26, 112, 243, 247, 30, 29, 27, 28, 56, 190,
    226, 31, 228, 229, 230, 231, 232, 233, 244, 113, 225, 224, 223, 222, 221, 189,
    35, 124, 46, 53, 52, 65, 143, 111, 117, 118, 119, 120, 121, 128, 245, 156, 70, 63, 105, 66, 107, 55, 193,
])
_LEFT_EYE = np.array([
    263, 249, 390, 373, 374, 380, 381, 382, 362, 466, 388, 387, 386, 385, 384, 398,
    359, 255, 339, 254, 253, 252, 256, 341, 463, 467, 260, 259, 257, 258, 286, 414,
    446, 261, 448, 449, 450, 451, 452, 453, 464, 342, 445, 444, 443, 442, 441, 413,
    265, 353, 276, 283, 282, 295, 372, 340, 346, 347, 348, 349, 350, 357, 465, 383, 300, 293, 334, 296, 336, 285, 417,
])
# fmt: on
_RIGHT_IRIS, _LEFT_IRIS = np.arange(WITHOUT_IRISES, LANDMARKS).reshape(2, -1)
_PARTS = (_LIPS, _RIGHT_EYE, _LEFT_EYE, _RIGHT_IRIS, _LEFT_IRIS)
_OUTLINE = slice(16)

OUTPUT_SHAPES = ((3 * WITHOUT_IRISES,), *((2 * len(part),) for part in _PARTS), (1,))
"""The mesh, the x and y of each part, and the logit of presence."""


def refined(mesh: Floats, *parts: Floats) -> Floats:
    """All 478 landmarks. An iris lies at the mean depth of its eye's outline."""
    points = np.empty((LANDMARKS, 3), np.float32)
    points[:WITHOUT_IRISES] = mesh.reshape(-1, 3)
    for landmarks, part in zip(_PARTS, parts, strict=True):
        points[landmarks, :2] = part.reshape(-1, 2)
    for iris, eye in ((_RIGHT_IRIS, _RIGHT_EYE), (_LEFT_IRIS, _LEFT_EYE)):
        points[iris, 2] = points[eye[_OUTLINE], 2].mean()
    return points
