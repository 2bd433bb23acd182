"""What a file says of its tensors, word for word. A `Tensor` keeps only what matters to the computation."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lite2onnx.limits import Limits
from lite2onnx.model import Array
from lite2onnx.reader.schema import tflite
from lite2onnx.reader.sparse import layout_of
from lite2onnx.reader.tables import File, child, children, integers, vector

_SUBGRAPHS = 2  # the slot in a model
_TENSORS = 0  # in a subgraph


@dataclass(frozen=True)
class Declaration:
    shape: tuple[int, ...]
    shape_signature: tuple[int, ...]
    """Empty if no size is open."""
    scales: Array
    zero_points: Array
    quantized_dimension: int
    sparsity: dict[str, Any]


def read_declarations(data: bytes, subgraph: int, limits: Limits) -> list[Declaration]:
    """`data` is a model that `read_model` has accepted."""
    root = File(data, limits).root().seen_as(tflite.Model)
    graph = children(root, _SUBGRAPHS, tflite.SubGraph)[subgraph]
    return list(map(_declaration, children(graph, _TENSORS, tflite.Tensor)))


def _declaration(table: Any) -> Declaration:
    quantization = child(table, table.Quantization())
    sparsity = child(table, table.Sparsity())
    scales = vector(quantization and quantization.ScaleAsNumpy()).astype(np.float32)
    zero_points = vector(quantization and quantization.ZeroPointAsNumpy()).astype(np.int32)
    return Declaration(
        shape=integers(table.ShapeAsNumpy()),
        shape_signature=integers(table.ShapeSignatureAsNumpy()),
        scales=scales,
        zero_points=np.resize(zero_points, scales.shape),
        quantized_dimension=quantization.QuantizedDimension() if scales.size else 0,
        sparsity=layout_of(sparsity) if sparsity else {},
    )
