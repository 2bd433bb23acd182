"""A TFLite model as data, what is known of its operators, and the editor that rewrites it."""

from lite2onnx.model.graph import (
    ACTIVATION,
    Array,
    DType,
    Meaning,
    Metadata,
    Model,
    Normalization,
    Op,
    Quantization,
    Shape,
    Signature,
    Subgraph,
    Tensor,
)

__all__ = [
    "ACTIVATION",
    "Array",
    "DType",
    "Meaning",
    "Metadata",
    "Model",
    "Normalization",
    "Op",
    "Quantization",
    "Shape",
    "Signature",
    "Subgraph",
    "Tensor",
]
