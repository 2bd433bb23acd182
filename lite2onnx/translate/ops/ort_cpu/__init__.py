"""Internal operators that only the passes for ONNX Runtime's CPU provider write."""
