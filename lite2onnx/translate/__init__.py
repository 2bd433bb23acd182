"""`Model` to ONNX: a graph builder, one short function per operator, and the driver that joins them."""

from lite2onnx.translate import ops as ops  # importing them registers them
