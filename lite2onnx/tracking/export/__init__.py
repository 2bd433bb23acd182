"""A tracker as two ONNX graphs. Its geometry is written a second time here, and the NumPy tracker is the reference."""
