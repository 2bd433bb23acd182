"""One module for each family of operators. Importing them fills the registry."""

from lite2onnx_reference.kernels import (  # noqa: F401
    activations,
    arithmetic,
    casting,
    control,
    convolution,
    creation,
    dense,
    detection,
    indexing,
    lstm,
    mediapipe,
    normalization,
    padding,
    pooling,
    recurrent,
    reduction,
    resize,
    segments,
    shape,
    slicing,
)
