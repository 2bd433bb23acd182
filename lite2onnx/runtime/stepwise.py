"""Where version 0.1's pickles look for `Divergence`."""

from lite2onnx.verification.verdict import Divergence

__all__ = ["Divergence"]
