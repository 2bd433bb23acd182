"""TensorFlow's operators that have no built-in equivalent. They follow TensorFlow's definitions."""

from lite2onnx.translate.ops.flex import axes, detection, einsum, elementwise, fourier, ragged, resize, scatter, windows

__all__ = ["axes", "detection", "einsum", "elementwise", "fourier", "ragged", "resize", "scatter", "windows"]
