"""Finding the LOGISTIC and Erfc operators whose small results matter.

ONNX Runtime's Sigmoid is right to about 1e-7. That is enough for a gate or a mask, and it is fast. But it is 7% off at
-14, and zero from -18 on, so its logarithm, a ratio or a ranking would be wrong. The same holds of 1 - Erf.
"""

from dataclasses import replace

from lite2onnx.model import Model, Op
from lite2onnx.model.operators import facts
from lite2onnx.passes.scope import with_subgraphs
from lite2onnx.program import Program


def keep_logistic_tails(program: Program) -> Program:
    """
    before: LOG(RESHAPE(LOGISTIC(x)))
    after:  LOG(RESHAPE(LOGISTIC(x, exact_tail=True)))
    """
    model = program.entry.model
    search = _Search(model)
    search.visit(program.entry.index, outputs_matter=False)
    if not search.found:
        return program
    subgraphs = []
    for graph in model.subgraphs:
        ops = tuple(replace(op, options={"exact_tail": True}) if op in search.found else op for op in graph.ops)
        subgraphs.append(replace(graph, ops=ops))
    return with_subgraphs(program, subgraphs)


class _Search:
    """Walks back from each operator that magnifies small numbers, through those that keep them small."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._visited: dict[tuple[int, bool], bool] = {}
        self.found: set[Op] = set()

    def visit(self, index: int, outputs_matter: bool) -> bool:
        """Whether small numbers matter in any input of the subgraph."""
        if (index, outputs_matter) not in self._visited:
            graph = self._model.subgraphs[index]
            mattering = set(graph.outputs) if outputs_matter else set()
            for op in reversed(graph.ops):
                # A quantized tensor has lost its small numbers anyway.
                results_matter = any(i in mattering and not graph.tensors[i].quantization for i in op.outputs)
                if op.name in ("LOGISTIC", "FlexErfc") and not facts(op.name).from_user:
                    if results_matter:
                        self.found.add(op)
                elif self._operands_matter(op, results_matter):
                    mattering.update(i for i in op.operands if graph.tensors[i].dtype.kind == "f")
            self._visited[index, outputs_matter] = not mattering.isdisjoint(graph.inputs)
        return self._visited[index, outputs_matter]

    def _operands_matter(self, op: Op, results_matter: bool) -> bool:
        if op.callees:
            matter = [self.visit(callee, results_matter) for callee in op.callees]
            if op.name == "WHILE" and any(matter):  # one trip's outputs are the next one's inputs
                self.visit(op.options["body_subgraph_index"], outputs_matter=True)
            return any(matter)
        known = facts(op.name)
        keeps_small = known.copies or known.elementwise or known.sums or known.multiplies
        return known.magnifies or op.activation == "SIGN_BIT" or (results_matter and keeps_small)
