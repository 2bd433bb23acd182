"""A graph of what CUDA, DirectML, Core ML and WebGPU all run, wherever an equivalent exists."""

from dataclasses import replace

from lite2onnx.targets import equivalents, narrowing
from lite2onnx.targets.plain import PLAIN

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
