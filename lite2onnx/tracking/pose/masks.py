"""A body's segmentation: from the crop into the frame, and from one frame to the next."""

import numpy as np
from numpy.typing import NDArray

from lite2onnx.tracking.pose.geometry import Pose
from lite2onnx.tracking.vision.crop import paste
from lite2onnx.tracking.vision.detection import sigmoid
from lite2onnx.tracking.vision.regions import Floats

_CERTAINTY = (-624.717, 291.309, -57.8051, -0.748699, 5.68842, 0)
"""MediaPipe's polynomial in (p - 0.5)^2 for one minus the entropy of a probability p, highest power first."""
_MOST_OF_LAST = 0.7


def frame_mask(pose: Pose, width: int, height: int) -> NDArray[np.float32]:
    assert pose.crop_mask is not None
    return paste(sigmoid(pose.crop_mask).astype(np.float32), pose.region, width, height)


def blended(mask: Floats, last: Floats) -> Floats:
    """The less certain a pixel is, the more it takes from the last frame."""
    certainty = np.polyval(np.array(_CERTAINTY, np.float32), np.square(mask - 0.5))
    blend: Floats = mask + _MOST_OF_LAST * (1 - np.minimum(certainty, 1)) * (last - mask)
    return blend
