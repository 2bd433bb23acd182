"""What the file declares of an operator's tensors. A translator gets it by taking the keyword `site: Site`."""

from dataclasses import dataclass

from lite2onnx.model import Op, Subgraph, Tensor


@dataclass(frozen=True)
class Site:
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    intermediates: tuple[Tensor, ...]

    @classmethod
    def of(cls, op: Op, graph: Subgraph) -> "Site":
        return cls(
            tuple(None if index is None else graph.tensors[index] for index in op.inputs),
            tuple(graph.tensors[index] for index in op.outputs),
            tuple(graph.tensors[index] for index in op.intermediates),
        )
