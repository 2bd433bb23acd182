"""The dictionaries in which LiteRT describes a tensor."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from lite2onnx.model import Tensor
from lite2onnx.model.interface import TensorInfo
from lite2onnx.reader.declarations import Declaration

Details: TypeAlias = dict[str, Any]


def details_of(index: int, tensor: Tensor, declared: Declaration, shape: Sequence[int]) -> Details:
    is_per_tensor = declared.scales.size == 1
    return {
        "name": tensor.name,
        "index": index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(declared.shape_signature or shape, np.int32),
        "dtype": np.bytes_ if tensor.type_name == "STRING" else tensor.dtype.type,
        "quantization": (declared.scales.item(), declared.zero_points.item()) if is_per_tensor else (0.0, 0),
        "quantization_parameters": {
            "scales": declared.scales.copy(),
            "zero_points": declared.zero_points.copy(),
            "quantized_dimension": declared.quantized_dimension,
            "block_size": tensor.quantization.block_size if tensor.quantization else 0,
        },
        "sparsity_parameters": copy.deepcopy(declared.sparsity),
    }


def as_presented(tensor: Tensor, declared: Declaration, info: TensorInfo) -> tuple[Tensor, Declaration]:
    """An input or output as `io=`, `layout=` and `batch=` have changed it."""
    open_sizes = tuple(-1 if size is None else size for size in info.shape) if None in info.shape else ()
    scales = [] if info.scale is None else [info.scale]
    zero_points = [] if info.zero_point is None else [info.zero_point]
    declared = replace(
        declared,
        shape_signature=open_sizes,
        scales=np.array(scales, np.float32),
        zero_points=np.array(zero_points, np.int32),
    )
    return replace(tensor, dtype=info.dtype), declared
