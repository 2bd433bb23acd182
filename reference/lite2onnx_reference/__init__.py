"""A TFLite interpreter in plain NumPy: the yardstick that every translation is checked against.

It shares the parsed `Model` with the translator and nothing else, so that the two cannot agree on a mistake.
"""

from lite2onnx_reference import kernels as kernels
from lite2onnx_reference.interpreter import Interpreter
from lite2onnx_reference.registry import register_kernel, supported_operators

__all__ = ["Interpreter", "register_kernel", "supported_operators"]
