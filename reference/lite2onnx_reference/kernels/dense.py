"""Matrix products, and the Fourier transform."""

import math

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.convolution import add_bias
from lite2onnx_reference.kernels.operands import check_rank, check_same_type, integers
from lite2onnx_reference.quantization import weighted
from lite2onnx_reference.registry import kernel

HYBRID = ("asymmetric_quantize_inputs",)
"""How LiteRT rounds float inputs that meet integer weights. We do not round them."""


@kernel("FULLY_CONNECTED", reads=weighted(0, 1, 2), ignores=(*HYBRID, "quantized_bias_type"))
def fully_connected(x: Array, weights: Array, bias: Array | None = None, *, call: Call, keep_num_dims: bool) -> Array:
    check_rank(weights, 2)
    check_same_type(x, weights)
    units, depth = weights.shape
    require(not keep_num_dims or x.shape[-1] == depth, f"{list(x.shape)} does not end in the weights' {depth}")
    rows = x.reshape(-1 if depth else math.prod(x.shape[:-1]), depth)
    call.check_size((len(rows), units), x.dtype)
    y = add_bias(rows @ weights.T, bias)
    return y.reshape(*x.shape[:-1], units) if keep_num_dims else y


@kernel("BATCH_MATMUL", ignores=HYBRID)
def batch_matmul(a: Array, b: Array, *, call: Call, adj_x: bool, adj_y: bool) -> Array:
    check_same_type(a, b)
    a = a.mT if adj_x else a
    b = b.mT if adj_y else b
    call.check_size((*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]), a.dtype)
    require(a.shape[-1] == b.shape[-2], f"{list(a.shape)} cannot be multiplied by {list(b.shape)}")
    return a @ b


@kernel("RFFT2D")
def rfft2d(x: Array, lengths: Array, *, call: Call) -> Array:
    height, width = integers(lengths)
    require(height.bit_count() == width.bit_count() == 1, f"the lengths {height} and {width} must be powers of two")
    call.check_size((*x.shape[:-2], height, width), np.dtype(np.complex128))
    return np.fft.rfft2(x.astype(np.float64), (height, width)).astype(np.complex64)
