"""Saving the pass over an image that a clamp after a sum takes."""

from lite2onnx.model import Op, Subgraph
from lite2onnx.model.operators import ELEMENTWISE, declare
from lite2onnx.targets.cpu.layout import BlockedEditor
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.registry import translates


def clamp_sums_in_sixths(graph: Subgraph) -> Subgraph:
    """
    before: ADD(CONV_2D(x), y, RELU6)
    after:  scale(INTERNAL_HARD_SIGMOID(ADD(CONV_2D(x), y), 1 / 6), 6)

    From 1.25, ONNX Runtime fuses a HardSigmoid after such a sum into the convolution, but not a Clip. The factor 6
    goes into the convolutions that follow, and a further sum of this kind is taken in sixths as well.
    """
    editor = BlockedEditor(graph)
    sixths: dict[int, int] = {}

    def rewrite(op: Op) -> bool:
        if not (terms := _clamped_terms(editor, op)):
            return False
        convolved, other = terms
        y = op.outputs[0]
        take_sixths = (editor.is_plain_conv(reader) or _clamped_terms(editor, reader) for reader in editor.readers[y])
        if other not in sixths and not all(take_sixths):
            return False
        slope = 1 / 6
        if other in sixths:  # ONNX Runtime folds the product into the weights
            convolved = editor.add("MUL", (convolved, editor.constant(slope)), editor.like(y))
            other = sixths[other]
            slope = 1
        total = editor.add("ADD", (convolved, other), editor.like(y))
        sixths[y] = editor.add("INTERNAL_HARD_SIGMOID", (total,), editor.like(y), slope=float(slope))
        editor.scale(sixths[y], 6, y)
        return True

    return editor.rewrite(rewrite)


def _clamped_terms(editor: BlockedEditor, op: Op) -> tuple[int, int] | None:
    """The operands of a sum with RELU6 that fuses into a convolution, that convolution's result first."""
    if op.name != "ADD" or op.activation != "RELU6" or not all(map(editor.is_blocked, op.operands)):
        return None
    a, b = op.operands
    for convolved, other in ((a, b), (b, a)):
        if editor.ends_a_conv(convolved) and editor.shape(a) == editor.shape(b):
            return convolved, other
    return None


declare("INTERNAL_HARD_SIGMOID", ELEMENTWISE)


@translates("INTERNAL_HARD_SIGMOID", internal=True)
def hard_sigmoid(g: Builder, x: Value, *, slope: float) -> Value:
    """x times the slope, clamped to [0, 1]."""
    return g.map("HardSigmoid", x, alpha=slope, beta=0.0)
