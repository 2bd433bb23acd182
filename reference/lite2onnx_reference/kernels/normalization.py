"""Normalisation along the last axis."""

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import require
from lite2onnx_reference.kernels.pooling import slide
from lite2onnx_reference.kernels.windows import Window
from lite2onnx_reference.registry import kernel

_SMALLEST_NORM = 1e-6


@kernel("L2_NORMALIZATION")
def l2_normalization(x: Array) -> Array:
    norm = np.sqrt(np.square(x).sum(axis=-1, keepdims=True))
    return np.asarray(x / np.maximum(norm, _SMALLEST_NORM))


@kernel("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(x: Array, *, radius: int, bias: float, alpha: float, beta: float) -> Array:
    """TensorFlow's definition: the window reaches `radius` channels each way, and alpha scales its sum."""
    require(radius >= 0, f"the radius {radius} is negative")
    window = Window.sliding("SAME", x.shape[-1], 2 * radius + 1, 1)
    squares = slide(x * x, [window], np.add, 0, first_axis=x.ndim - 1)
    return x * (bias + alpha * squares) ** -beta
