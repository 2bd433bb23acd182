"""The inputs that a model is checked on: the caller's samples, and seeded ones."""

from lite2onnx.verification.probes.search import Probe, Sample, as_samples, bind_sample, bound_samples, find_probes

__all__ = ["Probe", "Sample", "as_samples", "bind_sample", "bound_samples", "find_probes"]
