"""The inputs that a model is checked on: the caller's samples, and seeded ones."""

from lite2onnx.verification.probes.search import (
    Probe,
    Sample,
    all_zero_outputs,
    as_samples,
    bound_samples,
    find_probes,
    is_all_zero,
)

__all__ = ["Probe", "Sample", "all_zero_outputs", "as_samples", "bound_samples", "find_probes", "is_all_zero"]
