"""From a float network to one whose convolutions run on 8-bit integers. Nothing here runs a model.

`layers` says what can run on integers, `cost` what pays, `ranges` what each integer stands for, and `rewriting` makes
the graph. The measurements that they go by come from `lite2onnx.conversion`.
"""
