"""Bytes to `Model`, and bundles to bytes. The only importer of tflite and flatbuffers."""

from lite2onnx.reader.bundle import full_name, is_bundle, read_bundle, read_models
from lite2onnx.reader.flatbuffer import read_model
from lite2onnx.reader.options import builtin_operators
from lite2onnx.reader.source import BundleSource, Source, read_bytes

__all__ = [
    "BundleSource",
    "Source",
    "builtin_operators",
    "full_name",
    "is_bundle",
    "read_bundle",
    "read_bytes",
    "read_model",
    "read_models",
]
