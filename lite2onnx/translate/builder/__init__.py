"""What translators write ONNX with: the `Builder`, its values, and NumPy-like steps on them."""

from lite2onnx.translate.builder.emitter import Builder, known
from lite2onnx.translate.builder.value import Complex, Dim, Scalarlike, Value, each_present

__all__ = ["Builder", "Complex", "Dim", "Scalarlike", "Value", "each_present", "known"]
