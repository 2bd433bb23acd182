"""TensorFlow's operators that have no built-in equivalent."""

from lite2onnx_reference.kernels.flex import axes, detection, elementwise, fourier, ragged, resize, scatter, windows

__all__ = ["axes", "detection", "elementwise", "fourier", "ragged", "resize", "scatter", "windows"]
