"""A quantized model's inputs and outputs, which a Runner converts on the host: not every GPU has 8-bit types."""

from dataclasses import replace

from lite2onnx.model import Op
from lite2onnx.model.editor import Editor
from lite2onnx.program import Program

_SCORES = ("LOGISTIC", "SOFTMAX", "TANH")
"""The usual last operators, whose rounding would take nodes of its own."""


def with_real_edges(program: Program) -> Program:
    """Unchanged if float32 does not hold every value of the edges.

    The host's inputs are whole steps already, and it rounds the outputs itself, so the graph need do neither.
    """
    graph = program.entry.graph
    edges = [graph.tensors[index] for index in (*graph.inputs, *graph.outputs)]
    exact = [tensor.quantization.per_tensor and tensor.dtype.itemsize <= 2 for tensor in edges if tensor.quantization]
    if program.options.io != "stored" or not exact or not all(exact):
        return program
    program = program.with_real_edges()
    editor = Editor(program.entry.graph)

    def leave_rounding_to_the_host(op: Op) -> bool:
        if op.name == "QUANTIZE" and op.outputs[0] in graph.inputs:
            editor.ops.append(replace(op, name="INTERNAL_WHOLE_STEPS", options={"unit": 1}))
            return True
        if op.name != "DEQUANTIZE" or (y := op.operands[0]) not in graph.outputs or editor.only_reader(y) is not op:
            return False
        last = editor.producers.get(y)
        if last is None or last.name not in _SCORES or last.is_custom:
            return False
        editor.ops.append(replace(last, outputs=(editor.change(op.outputs[0], steps_of=(y, 1)),)))
        return True

    return program.with_graph(editor.rewrite(leave_rounding_to_the_host))
