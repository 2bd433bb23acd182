"""Internal operators that only the passes for ONNX Runtime's CPU provider write."""

from lite2onnx.translate.ops.ort_cpu import attention, fused, integer_elementwise, integer_weights  # noqa: F401
