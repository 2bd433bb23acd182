"""A graph of what CUDA, DirectML, Core ML and WebGPU all run, wherever an equivalent exists."""

import functools
from dataclasses import replace

from lite2onnx.program import Program
from lite2onnx.targets import equivalents
from lite2onnx.targets.gpu import narrowing
from lite2onnx.targets.plain import PLAIN
from lite2onnx.translate.target import Target

GPU = replace(
    PLAIN,
    name="gpu",
    integer_kernels=False,
    unrolled_trips=256,
    lacks=frozenset({"DFT", "If", "RNN"}),
    any_cell=False,
    rules=equivalents.table(
        # Core ML lacks these.
        ("Abs", equivalents.abs_),
        ("Floor", equivalents.floor),
        ("HardSwish", equivalents.hard_swish),
        ("Min", equivalents.min_),
        ("Neg", equivalents.neg),
        ("ReduceL2", equivalents.reduce_l2),
        # WebGPU lacks these.
        ("LogSoftmax", equivalents.log_softmax),
        ("Mod", equivalents.mod),
        ("Or", equivalents.or_),
        ("Round", equivalents.round_),
        ("Sign", equivalents.sign),
        ("SpaceToDepth", equivalents.space_to_depth),
        *narrowing.rules(),
        # WebGPU gets this wrong.
        ("Slice", equivalents.slice_backwards),
        # CUDA lacks this.
        ("Atan", equivalents.atan),
        # DirectML gets these wrong.
        ("Cast", equivalents.cast_to_bool),
        ("Range", equivalents.range_),
        ("Reshape", equivalents.reshape_without_allowzero),
    ),
)


@functools.cache
def for_provider(name: str) -> Target:
    """The graph that a Runner gives one provider."""
    return replace(GPU, prepare=_with_real_edges)


def _with_real_edges(program: Program) -> Program:
    """Not every GPU has 8-bit types, so the host converts the edges, if float32 holds their every value."""
    graph = program.entry.graph
    edges = [graph.tensors[index] for index in (*graph.inputs, *graph.outputs)]
    exact = [tensor.quantization.per_tensor and tensor.dtype.itemsize <= 2 for tensor in edges if tensor.quantization]
    return program.with_real_edges() if exact and all(exact) else program
