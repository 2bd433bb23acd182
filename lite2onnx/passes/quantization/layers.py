"""The operators of a float graph that have integer kernels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from lite2onnx.model import ACTIVATION, Array, Op, Subgraph
from lite2onnx.model.editor import Editor
from lite2onnx.model.operators import facts
from lite2onnx.passes.images import NO_MARGIN, ImageEditor

CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
MOST_COLOURS = 4
"""A tensor with no more channels is taken for a picture."""
_CLAMPS = ("RELU", "RELU6")
_MOVERS = ("AVERAGE_POOL_2D", "MAX_POOL_2D", "RESIZE_NEAREST_NEIGHBOR")


@dataclass(frozen=True, eq=False)
class Layer:
    """An operator that can run on integers. Its operands that are not `images` are constants."""

    op: Op
    images: tuple[int, ...]
    kernel_shape: tuple[int, ...] = ()
    """Of a convolution."""

    @property
    def result(self) -> int:
        return self.op.outputs[0]

    @property
    def is_convolution(self) -> bool:
        return self.op.name in CONVOLUTIONS

    @property
    def rounds(self) -> bool:
        """False if the layer only picks, joins or averages its operands' integers."""
        return self.is_convolution or self.op.name == "ADD"


@Editor.rewrites(*_CLAMPS)
def fuse_clamps(editor: Editor, op: Op) -> bool:
    """
    before: RELU(CONV_2D(x))
    after:  CONV_2D(x, fused_activation_function=RELU)
    """
    producer = editor.producers.get(op.operands[0])
    if producer is None or producer.name not in (*CONVOLUTIONS, "ADD") or producer.activation != "NONE":
        return False
    is_float = all(editor.tensors[index].dtype == np.float32 for index in (*op.operands, *op.outputs))
    if not is_float or editor.only_reader(producer.outputs[0]) is not op:
        return False
    editor.ops.append(replace(producer, outputs=op.outputs, options={**producer.options, ACTIVATION: op.name}))
    return True


def find_layers(graph: Subgraph, shapes: Mapping[int, tuple[int, ...]]) -> Iterator[Layer]:
    """`shapes` are those that the computed float tensors had in a run."""
    editor = ImageEditor(graph)
    for op in graph.ops:
        images = op.operands if op.name in ("ADD", "CONCATENATION") else op.operands[:1]
        ends = [shapes.get(index, ()) for index in (*images, *op.outputs)]
        if op.is_custom or len(op.outputs) != 1 or any(len(shape) != 4 for shape in ends):
            continue
        if op.activation != "NONE" and not (op.activation in _CLAMPS and op.name in (*CONVOLUTIONS, "ADD")):
            continue
        if _has_integer_kernel(editor, op, ends):
            kernel = editor.weights(op.operands[1]) if op.name in CONVOLUTIONS else None
            yield Layer(op, images, kernel.shape if kernel else ())


def find_heads(graph: Subgraph) -> set[Op]:
    """The operators that no product with weights follows. Their results are the model's, and 8 bits are too few."""
    followed: set[int] = set()
    heads = set()
    for op in reversed(graph.ops):
        if followed.isdisjoint(op.outputs):
            heads.add(op)
        if op not in heads or facts(op.name).sums_products or op.callees:
            followed.update(op.operands)
    return heads


def real_weights(editor: Editor, op: Op) -> tuple[Array, Array]:
    """A convolution's kernel and bias."""
    kernel, *bias = (weights.real() for index in op.operands[1:] if (weights := editor.weights(index)))
    filters = kernel.shape[3 if op.name == "DEPTHWISE_CONV_2D" else 0]
    return kernel, bias[0].ravel() if bias else np.zeros(filters)


def _has_integer_kernel(editor: ImageEditor, op: Op, shapes: list[tuple[int, ...]]) -> bool:
    """`shapes` are those of its images, and then of its result."""
    match op.name:
        case "CONV_2D" | "DEPTHWISE_CONV_2D":
            constants = [editor.weights(index) for index in op.operands[1:]]
            # Beside float inputs, old converters label int8 weights as uint8.
            if not all(weights and weights.data.dtype != np.uint8 for weights in constants):
                return False
            kernel, bias = real_weights(editor, op)
            reads_every_channel_once = kernel.shape[3] == shapes[0][3]
            return reads_every_channel_once and bool(np.isfinite(kernel).all() and np.isfinite(bias).all())
        case "ADD":
            return len(set(shapes)) == 1
        case "CONCATENATION":
            return op.options["axis"] in (3, -1)
        case "PAD":
            margins = editor.zero_margins(op)
            return margins is not None and margins[0] == NO_MARGIN and margins[3][0] == 0
    return op.name in _MOVERS
