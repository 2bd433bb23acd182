"""Convert a model that has a custom operator, here "Swish" with the option `beta`.

python examples/custom_operator.py swish.tflite
"""

import sys

import numpy as np

import lite2onnx


def translate_swish(g: lite2onnx.Builder, x: lite2onnx.Value, *, beta: float) -> lite2onnx.Value:
    return x * g.map("Sigmoid", x * beta)


def swish(x: np.ndarray, *, beta: float) -> np.ndarray:
    return x / (1 + np.exp(-beta * x))


# The operator is written twice, in ONNX and in NumPy, so that each checks the other.
lite2onnx.register_operator("Swish", translator=translate_swish, kernel=swish)

report = lite2onnx.verify(sys.argv[1])
if not report.ok:
    sys.exit(report.reason)
print(report)
