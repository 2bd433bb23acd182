"""The trackers' geometry as ONNX nodes.

A graph has no lists and no branches. It has a fixed number of slots, and flags of 1 or 0 that say which are in use.
Tensors are float32 [slots, points, coordinates], with 1 for an axis that does not apply: every runtime broadcasts those
alike. Sums of products stand in for MatMul, which a GPU may compute with ten bits.
"""
