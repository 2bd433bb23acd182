"""What a graph is made for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from lite2onnx.model import DType
from lite2onnx.program import Program
from lite2onnx.translate.kernels import ORT_CPU_TYPES


@dataclass(frozen=True, kw_only=True)
class Target:
    """Everything that differs between the graphs of one model. The instances are in `lite2onnx.targets`."""

    name: str
    opset: int = 17
    passes: tuple[Callable[[Program], Program], ...] = ()
    """Rewrites of the model as it was read."""
    tuning: tuple[Callable[[Program], Program], ...] = ()
    """Rewrites that follow, once every tensor has its true shape."""
    kernel_types: Mapping[str, frozenset[DType]] = field(default_factory=ORT_CPU_TYPES.copy, hash=False, repr=False)
    """The types that each ONNX operator has kernels for. Others are cast around the node."""
    signed_weights: bool = False
    """Whether integer kernels get int8 weights: faster, but they saturate on CPUs without VNNI."""
    unrolled_trips: int = 0
    """A loop of at most this many trips is written out."""
    lacks: frozenset[str] = frozenset()
    """ONNX operators that its runtimes lack, and that translators spell out."""
    any_cell: bool = True
    """Whether LSTM, GRU and RNN may have peepholes, and other activations than their defaults."""
    integer_state: bool = False
    """Whether quantized variables stay integers between runs."""
