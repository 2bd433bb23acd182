"""What `convert` suggests once a file is written."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lite2onnx.program import Program
from lite2onnx.targets.cpu.integer_weights import gains_from_int8

if TYPE_CHECKING:
    import onnx


_GROWTH = 1.5
"""A file that is this many times its source has grown enough to mention."""
_NOTICEABLE_BYTES = 100_000


def on_conversion(program: Program, target: str, graph: "onnx.ModelProto", source_size: int) -> Iterator[str]:
    entry = program.entry
    others = [signature.key for signature in entry.model.signatures if signature.subgraph != entry.index]
    if others and program.options.signature is None:
        names = ", ".join(map(repr, others))
        yield f"the model has other signatures, {names}; use --signature or --all-signatures"
    if not program.options.compact and _compact_pays(program, graph, source_size):
        growth = _weight_bytes(graph) / source_size
        yield f"the file is {growth:.1f} times its source; --compact keeps the weights as they are stored"
    if target in ("plain", "cpu") and gains_from_int8(program):
        yield "its matrix products have quantized weights; on a CPU, --target cpu --precision int8 keeps them so"


def _compact_pays(program: Program, graph: "onnx.ModelProto", source_size: int) -> bool:
    """Whether the file has grown by widening the weights. Sparse ones are stored dense either way."""
    size = _weight_bytes(graph)
    if size < max(_GROWTH * source_size, source_size + _NOTICEABLE_BYTES):
        return False
    entry = program.entry
    constants = [tensor.data for subgraph in entry.model.reachable(entry.index) for tensor in subgraph.tensors]
    return size > _GROWTH * sum(array.nbytes for array in constants if array is not None)


def _weight_bytes(graph: "onnx.ModelProto") -> int:
    return sum(len(tensor.raw_data) for tensor in graph.graph.initializer)
