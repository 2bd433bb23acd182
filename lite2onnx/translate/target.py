"""What a graph is made for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from lite2onnx.model import DType
from lite2onnx.passes.scope import Pass
from lite2onnx.program import Program
from lite2onnx.translate.kernels import ORT_CPU_TYPES


@dataclass(frozen=True, kw_only=True)
class Target:
    """Everything that differs between the graphs of one model. The instances are in `lite2onnx.targets`."""

    name: str
    opset: int = 17
    """Unless the model needs a later one."""
    prepare: Callable[[Program], Program] = lambda program: program
    """The program that the graph computes. Unlike a pass it may change results, so verification starts from it too."""
    passes: tuple[Pass, ...] = ()
    """Rewrites of the model, in order."""
    kernel_types: Mapping[str, frozenset[DType]] = field(default_factory=ORT_CPU_TYPES.copy, hash=False, repr=False)
    """The types that each ONNX operator has kernels for. Others are cast around the node."""
    rules: Mapping[str, Callable[..., Any]] = field(default_factory=dict, hash=False, repr=False)
    """What to emit instead of an ONNX operator: see `targets/equivalents.py`."""
    operators: frozenset[str] | None = None
    """The ONNX operators that all of its runtimes have. A graph with any other comes with a warning."""
    unreliable: frozenset[str] = frozenset()
    """TFLite operators that one of its runtimes is known to get wrong. They come with that warning too."""
    integer_kernels: bool = True
    """Whether quantized tensors are integers between Q and DQ nodes. If not, they are floats, rounded by arithmetic."""
    int8_products: bool = False
    """Whether its passes honour `precision="int8"`."""
    plain_inputs: bool = False
    """Whether every input is read and has no default. State then starts from zeros."""
    signed_weights: bool = False
    """Whether integer kernels get int8 weights: faster, but they saturate on CPUs without VNNI."""
    signed_depthwise_weights: bool = False
    """The same for depthwise convolutions alone, whose kernels widen to 16 bits first and cannot saturate."""
    signed_small_weights: bool = False
    """The same for a convolution whose weights are too small for any sum of two products to saturate."""
    unrolled_trips: int = 0
    """A loop of at most this many trips is written out."""
    lacks: frozenset[str] = frozenset()
    """ONNX operators that its runtimes lack, and that translators spell out."""
    extras: frozenset[str] = frozenset()
    """ONNX Runtime's own operators that its runtime has, and would not find by itself."""
    any_cell: bool = True
    """Whether LSTM, GRU and RNN may have peepholes, and other activations than their defaults."""
    channel_last: bool = False
    """Whether its runtime holds images channel-last. It drops a Transpose to or from that order, but not a Reshape."""
    integer_state: bool = False
    """Whether quantized variables stay integers between runs."""
