"""Internal operators that only the passes for ONNX Runtime's CPU provider write."""

from lite2onnx.translate.ops.ort_cpu import fused, integer_elementwise, integer_weights  # noqa: F401
