"""What `convert` suggests once a file is written."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lite2onnx.program import Program

if TYPE_CHECKING:
    import onnx


def on_conversion(program: Program, target: str, graph: "onnx.ModelProto", source_size: int) -> Iterator[str]:
    entry = program.entry
    others = [signature.key for signature in entry.model.signatures if signature.subgraph != entry.index]
    if others and program.options.signature is None:
        names = ", ".join(map(repr, others))
        yield f"the model has other signatures, {names}; use --signature or --all-signatures"
