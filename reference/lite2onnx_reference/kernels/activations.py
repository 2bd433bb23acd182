"""Activation functions."""

import math
from collections.abc import Callable

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.registry import kernel

# Abramowitz and Stegun 7.1.26, good to 1.5e-7. NumPy has no erf.
_ERFC_SLOPE = 0.3275911
_ERFC_POLYNOMIAL = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0.0)


@kernel("RELU", broadcasts=True)
def relu(x: Array) -> Array:
    # On floats, NumPy's clip is several times faster than its maximum with a scalar.
    return np.clip(x, 0, np.inf) if x.dtype.kind == "f" else np.maximum(x, 0)


@kernel("RELU6", broadcasts=True)
def relu6(x: Array) -> Array:
    return np.clip(x, 0, 6)


@kernel("RELU_N1_TO_1", broadcasts=True)
def relu_n1_to_1(x: Array) -> Array:
    return np.clip(x, -1, 1)


@kernel("RELU_0_TO_1", broadcasts=True)
def relu_0_to_1(x: Array) -> Array:
    return np.clip(x, 0, 1)


@kernel("LEAKY_RELU", broadcasts=True)
def leaky_relu(x: Array, *, alpha: float) -> Array:
    return prelu(x, np.array(alpha, x.dtype))


@kernel("PRELU", broadcasts=True)
def prelu(x: Array, alpha: Array) -> Array:
    # Several times faster than np.where on signs that cannot be predicted.
    y = np.clip(x, -np.inf, 0) * alpha
    y += relu(x)
    return np.asarray(y)


@kernel("ELU", broadcasts=True)
def elu(x: Array) -> Array:
    return np.where(x < 0, np.expm1(x), x)


@kernel("LOGISTIC", broadcasts=True)
def logistic(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


@kernel("TANH", broadcasts=True)
def tanh(x: Array) -> Array:
    return np.tanh(x)


@kernel("HARD_SWISH", broadcasts=True)
def hard_swish(x: Array) -> Array:
    return np.asarray(x * np.clip(x + 3, 0, 6) / 6)


@kernel("GELU", broadcasts=True)
def gelu(x: Array, *, approximate: bool) -> Array:
    if approximate:
        return np.asarray(x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))))
    z = np.abs(x, dtype=np.float64) / math.sqrt(2)
    tail = np.polyval(_ERFC_POLYNOMIAL, 1 / (1 + _ERFC_SLOPE * z)) * np.exp(-z * z) / 2
    return np.asarray(x * np.where(x < 0, tail, 1 - tail).astype(np.float32))


@kernel("SOFTMAX")
def softmax(x: Array, *, beta: float) -> Array:
    scaled = x * beta
    powers = np.exp(scaled - scaled.max(axis=-1, keepdims=True, initial=-np.inf))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


@kernel("LOG_SOFTMAX")
def log_softmax(x: Array) -> Array:
    shifted = x - x.max(axis=-1, keepdims=True, initial=-np.inf)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "NONE": lambda x: x,
    "RELU": relu,
    "RELU6": relu6,
    "RELU_N1_TO_1": relu_n1_to_1,
    "TANH": tanh,
    "SIGN_BIT": lambda x: np.signbit(x).astype(x.dtype),
}
"""What `fused_activation_function` means."""
