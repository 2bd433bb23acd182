"""The network that reads an expression from some of the mesh's landmarks."""

import numpy as np

from lite2onnx.tracking.vision.networks import Networks, check_tensors
from lite2onnx.tracking.vision.regions import Floats

MODEL = "face_blendshapes"


def _both(*shapes: str) -> list[str]:
    return [shape + side for shape in shapes for side in ("Left", "Right")]


NAMES = (
    "_neutral",
    *_both("browDown"),
    "browInnerUp",
    *_both("browOuterUp"),
    "cheekPuff",
    *_both("cheekSquint"),
    *_both("eyeBlink", "eyeLookDown", "eyeLookIn", "eyeLookOut", "eyeLookUp", "eyeSquint", "eyeWide"),
    *("jawForward", "jawLeft", "jawOpen", "jawRight"),
    "mouthClose",
    *_both("mouthDimple", "mouthFrown"),
    *("mouthFunnel", "mouthLeft"),
    *_both("mouthLowerDown", "mouthPress"),
    *("mouthPucker", "mouthRight", "mouthRollLower", "mouthRollUpper", "mouthShrugLower", "mouthShrugUpper"),
    *_both("mouthSmile", "mouthStretch", "mouthUpperUp", "noseSneer"),
)
"""ARKit's names, but not its indices: `_neutral` comes first, and there is no `tongueOut`."""

# fmt: off
LANDMARKS = np.array([
    0, 1, 4, 5, 6, 7, 8, 10, 13, 14, 17, 21, 33, 37, 39, 40, 46, 52, 53, 54, 55, 58, 61, 63, 65, 66,
    67, 70, 78, 80, 81, 82, 84, 87, 88, 91, 93, 95, 103, 105, 107, 109, 127, 132, 133, 136, 144,
    145, 146, 148, 149, 150, 152, 153, 154, 155, 157, 158, 159, 160, 161, 162, 163, 168, 172, 173,
    176, 178, 181, 185, 191, 195, 197, 234, 246, 249, 251, 263, 267, 269, 270, 276, 282, 283, 284,
    285, 288, 291, 293, 295, 296, 297, 300, 308, 310, 311, 312, 314, 317, 318, 321, 323, 324, 332,
    334, 336, 338, 356, 361, 362, 365, 373, 374, 375, 377, 378, 379, 380, 381, 382, 384, 385, 386,
    387, 388, 389, 390, 397, 398, 400, 402, 405, 409, 415, 454, 466, 468, 469, 470, 471, 472, 473,
    474, 475, 476, 477,
])
# fmt: on


class BlendshapeNetwork:
    def __init__(self, networks: Networks) -> None:
        self._runner = networks.open_for_one(MODEL, (len(LANDMARKS), 2))
        check_tensors(MODEL, "give", self._runner.outputs, [(len(NAMES),)])

    def scores(self, pixels: Floats) -> Floats:
        [scores] = self._runner.run(pixels[None, LANDMARKS, :2].astype(np.float32)).values()
        return scores.ravel()
