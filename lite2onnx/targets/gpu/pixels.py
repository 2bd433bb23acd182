"""Bytes become floats on the GPU, in one launch. WebGPU has no Cast from uint8, but it can dequantize."""

import numpy as np

from lite2onnx.model import Op
from lite2onnx.model.editor import Editor
from lite2onnx.model.operators import ELEMENTWISE, declare
from lite2onnx.passes.patterns import Constant, ResultOf, Wildcard, match
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.layout import NCHW, inverse
from lite2onnx.translate.registry import translates

_PIXELS = Wildcard(lambda tensor: tensor.dtype == np.uint8 and tensor.quantization is None)
_MEAN = Constant()
_STD = Constant()
_NORMALIZED = (ResultOf("CAST", _PIXELS) - _MEAN) / _STD


@Editor.rewrites("DIV")
def dequantize_pixels(editor: Editor, op: Op) -> bool:
    """
    before: (CAST(pixels) - mean) / std
    after:  SCALED_BYTES(pixels) - mean / std, with no subtraction of zeros
    """
    (result,) = op.outputs
    found = match(editor, _NORMALIZED, result)
    if not found or editor.tensors[result].dtype != np.float32:
        return False
    mean = editor.values(found[_MEAN])
    std = editor.values(found[_STD])
    if mean is None or std is None or mean.ndim > 1 or std.shape != (1,) or not std[0] > 0:
        return False
    scaled = editor.computed(np.float32, editor.shape(result)) if mean.any() else result
    editor.add("INTERNAL_SCALED_BYTES", [found[_PIXELS]], scaled, scale=1 / std.item(), zero_point=0)
    if mean.any():
        editor.add("SUB", [scaled, editor.constant(mean / std)], result, fused_activation_function="NONE")
    return True


declare("INTERNAL_SCALED_BYTES", ELEMENTWISE)


@translates("INTERNAL_SCALED_BYTES", internal=True)
def scaled_bytes(g: Builder, x: Value, *, scale: float, zero_point: int) -> Value:
    """An image is transposed as bytes. After a Transpose of its floats, ONNX Runtime would quantize them again."""
    if x.rank == 4 and not g.target.channel_last:
        x = g.view(x, NCHW).transposed(inverse(NCHW))
    parameters = g.const(scale, np.float32), g.const(zero_point, x.dtype)
    (scaled,) = g.node("DequantizeLinear", [x.as_stored, *parameters], [None], {})
    return scaled.transposed(inverse(x.order))
