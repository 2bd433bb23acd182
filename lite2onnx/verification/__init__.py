"""Deciding whether an ONNX model computes what the reference does. Nothing here imports a runtime."""
