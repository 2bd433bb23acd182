"""A quantized model's inputs and outputs, which a Runner converts on the host: not every GPU has 8-bit types."""

import math
from dataclasses import replace

from lite2onnx.model import Op, Tensor
from lite2onnx.model.editor import Editor
from lite2onnx.program import Program

_SCORES = ("LOGISTIC", "SOFTMAX", "TANH")
"""The usual last operators, whose rounding would take nodes of its own."""
_FEWEST_BYTES = 1 << 14


def with_real_edges(program: Program, *, takes_bytes: bool = False) -> Program:
    """Unchanged if float32 does not hold every value of the edges.

    The host's inputs are whole steps already, and it rounds the outputs itself, so the graph need do neither.
    With `takes_bytes`, a large 8-bit input stays as it is: one launch costs less than making and sending its floats.
    """
    graph = program.entry.graph
    edges = [graph.tensors[index] for index in (*graph.inputs, *graph.outputs)]
    exact = [tensor.quantization.per_tensor and tensor.dtype.itemsize <= 2 for tensor in edges if tensor.quantization]
    if program.options.io != "stored" or not exact or not all(exact):
        return program
    program = program.with_real_edges()
    editor = Editor(program.entry.graph)
    # WebGPU would leave the Transpose of channel-first bytes to the CPU.
    takes_bytes = takes_bytes and program.options.layout == "nhwc"
    as_bytes = {}

    def leave_rounding_to_the_host(op: Op) -> bool:
        if op.name == "QUANTIZE" and op.outputs[0] in graph.inputs:
            if takes_bytes and _is_many_bytes(editor.tensors[op.outputs[0]]):
                as_bytes[op.operands[0]] = _dequantize_input(editor, op)
            editor.ops.append(replace(op, name="INTERNAL_WHOLE_STEPS", options={"unit": 1}))
            return True
        if op.name != "DEQUANTIZE" or (y := op.operands[0]) not in graph.outputs or editor.only_reader(y) is not op:
            return False
        last = editor.producers.get(y)
        if last is None or last.name not in _SCORES or last.is_custom:
            return False
        editor.ops.append(replace(last, outputs=(editor.change(op.outputs[0], steps_of=(y, 1)),)))
        return True

    rewritten = editor.rewrite(leave_rounding_to_the_host)
    return program.with_graph(replace(rewritten, inputs=tuple(as_bytes.get(x, x) for x in rewritten.inputs)))


def _is_many_bytes(tensor: Tensor) -> bool:
    return tensor.dtype.itemsize == 1 and math.prod(size or 1 for size in tensor.shape) >= _FEWEST_BYTES


def _dequantize_input(editor: Editor, quantize: Op) -> int:
    """Compute what `quantize` reads from a new input of plain integers, which is returned."""
    quantized = editor.tensors[quantize.outputs[0]]
    assert quantized.quantization is not None
    (real,) = quantize.operands
    stored = editor.retyped(real, quantized.dtype.type)
    scale, zero_point = quantized.quantization.scale.item(), quantized.quantization.zero_point.item()
    editor.add("INTERNAL_SCALED_BYTES", [stored], real, scale=scale, zero_point=zero_point)
    return stored
