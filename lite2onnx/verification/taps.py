"""Moved to `graphs`."""

from lite2onnx.verification.graphs import copy_of, provenance_of

__all__ = ["copy_of", "provenance_of"]
