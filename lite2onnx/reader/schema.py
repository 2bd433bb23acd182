"""The classes that are generated from TFLite's schema."""

import functools

import flatbuffers.compat

# Each of the package's 190 modules calls this, and each call searches all of sys.path.
flatbuffers.compat.import_numpy = functools.cache(flatbuffers.compat.import_numpy)

import tflite  # noqa: E402

__all__ = ["tflite"]
