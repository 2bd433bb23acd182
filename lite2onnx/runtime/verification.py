"""Where version 0.1's pickles look for `Report`."""

from lite2onnx.runtime.verify import Report

__all__ = ["Report"]
