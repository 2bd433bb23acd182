"""TensorFlow's operators that are a few built-in ones, or one with its operands and options arranged otherwise."""

from typing import Any

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.model import Tensor
from lite2onnx.reader.lowering.editor import LoweringEditor, lowers

HANDLE = Tensor("", np.dtype(object), (), type_name="RESOURCE")


# Operators that only check. As in TensorFlow's own converter, the check is dropped.


@lowers("Assert NoOp PrintV2")
def nothing(editor: LoweringEditor, /, *operands: int, **attributes: Any) -> list[int]:
    return []


@lowers("CheckNumerics CheckNumericsV2 EnsureShape IdentityN PlaceholderWithDefault")
def unchanged(editor: LoweringEditor, /, *operands: int, **attributes: Any) -> list[int]:
    return list(operands)


# Elementwise.


@lowers("Cast")
def cast(editor: LoweringEditor, x: int, *, Truncate: bool = False) -> list[int]:
    given, wanted = editor.tensors[x].dtype, editor.declared().dtype
    if Truncate and given.kind in "fc" and wanted.kind in "fc" and np.finfo(wanted).bits < np.finfo(given).bits:
        raise UnsupportedError("with the option Truncate=True")
    return editor.last("CAST", x)


@lowers("Equal NotEqual")
def equal(editor: LoweringEditor, a: int, b: int, *, incompatible_shape_error: bool = True) -> list[int]:
    del incompatible_shape_error  # shapes that do not broadcast are always an error here
    return editor.last("EQUAL" if editor.op.name == "FlexEqual" else "NOT_EQUAL", a, b)


@lowers("ApproximateEqual")
def approximately_equal(editor: LoweringEditor, a: int, b: int, *, tolerance: float = 1e-5) -> list[int]:
    return editor.last("LESS", editor.then("ABS", editor.then("SUB", a, b)), editor.number(tolerance, a))


@lowers("TruncateDiv")
def truncated_quotient(editor: LoweringEditor, a: int, b: int) -> int:
    quotient = editor.then("DIV", a, b)
    if editor.tensors[a].dtype.kind != "f":
        return quotient
    return editor.then("MUL", editor.then("SIGN", quotient), editor.then("FLOOR", editor.then("ABS", quotient)))


@lowers("ClipByValue")
def clip(editor: LoweringEditor, x: int, low: int, high: int) -> int:
    return editor.then("MAXIMUM", editor.then("MINIMUM", x, high), low)


@lowers("OnesLike")
def ones_like(editor: LoweringEditor, x: int) -> int:
    return editor.then("FILL", _shape(editor, x), editor.number(1, x), dtype=editor.tensors[x])


@lowers("Softmax")
def softmax(editor: LoweringEditor, x: int) -> int:
    return editor.then("SOFTMAX", x, beta=1.0)


@lowers("Bucketize")
def bucketize(editor: LoweringEditor, x: int, *, boundaries: tuple[float, ...] = ()) -> list[int]:
    return editor.last("BUCKETIZE", x, boundaries=boundaries)


@lowers("BatchMatMul BatchMatMulV2 BatchMatMulV3")
def batch_matmul(editor: LoweringEditor, a: int, b: int, *, adj_x: bool = False, adj_y: bool = False) -> int:
    def factor(x: int, is_adjoint: bool) -> int:
        x = editor.as_type(x, editor.declared().dtype)
        return _conjugate(editor, x) if is_adjoint else x

    return editor.then("BATCH_MATMUL", factor(a, adj_x), factor(b, adj_y), adj_x=adj_x, adj_y=adj_y)


@lowers("ConjugateTranspose")
def conjugate_transpose(editor: LoweringEditor, x: int, order: int) -> int:
    return editor.then("TRANSPOSE", _conjugate(editor, x), order)


def _conjugate(editor: LoweringEditor, x: int) -> int:
    return editor.then("FlexConj", x) if editor.tensors[x].dtype.kind == "c" else x


# Shapes and indices.


def _shape(editor: LoweringEditor, x: int, dtype: Any = np.int32) -> int:
    return editor.then("SHAPE", x, dtype=dtype, out_type=np.dtype(dtype).name.upper())


def _flat(editor: LoweringEditor, x: int) -> int:
    return editor.then("RESHAPE", x, editor.integers([-1]))


@lowers("ShapeN")
def shapes(editor: LoweringEditor, *tensors: int) -> list[int]:
    return [_shape(editor, x, editor.declared().dtype) for x in tensors]


@lowers("Size")
def size(editor: LoweringEditor, x: int, /) -> int:
    return editor.then("REDUCE_PROD", _shape(editor, x, editor.declared().dtype), editor.integers([0]))


@lowers("Reshape")
def reshape(editor: LoweringEditor, x: int, shape: int) -> int:
    if editor.tensors[shape].dtype.kind != "i":
        raise Malformed("its shape is not made of integers")
    if (sizes := editor.values(shape)) is not None:
        return editor.then("RESHAPE", x, editor.integers(sizes.ravel()))
    return editor.then("RESHAPE", x, _flat(editor, editor.as_type(shape, np.int32)))


@lowers("Concat")
def concat(editor: LoweringEditor, axis: int, *parts: int) -> list[int]:
    return editor.last("CONCATENATION", *parts, axis=editor.fixed(axis, "its axis")[0])


@lowers("ConcatV2")
def concat_v2(editor: LoweringEditor, first: int, *others: int) -> list[int]:
    *parts, axis = first, *others
    return concat(editor, axis, *parts)


@lowers("Pack")
def pack(editor: LoweringEditor, *parts: int, axis: int = 0) -> list[int]:
    return editor.last("PACK", *parts, axis=axis, values_count=len(parts))


@lowers("MirrorPad")
def mirror_pad(editor: LoweringEditor, x: int, paddings: int, *, mode: str) -> int:
    if mode not in ("REFLECT", "SYMMETRIC"):
        raise Malformed(f"its mode is {mode!r:.40}")
    return editor.then("MIRROR_PAD", x, paddings, mode=mode)


@lowers("Gather")
def gather(editor: LoweringEditor, x: int, indices: int, *, validate_indices: bool = True) -> int:
    del validate_indices  # TensorFlow no longer reads it
    return editor.then("GATHER", x, indices)


@lowers("GatherV2")
def gather_v2(editor: LoweringEditor, x: int, indices: int, axis: int, *, batch_dims: int = 0) -> int:
    return editor.then("GATHER", x, indices, axis=editor.fixed(axis, "its axis")[0], batch_dims=batch_dims)


@lowers("TopKV2")
def top_k_v2(editor: LoweringEditor, x: int, k: int, *, sorted: bool = True) -> list[int]:
    del sorted  # without it, any order will do
    return editor.last("TOPK_V2", x, k)


@lowers("SpaceToBatch BatchToSpace")
def square_blocks(editor: LoweringEditor, x: int, margins: int, *, block_size: int) -> int:
    name = "SPACE_TO_BATCH_ND" if editor.op.name == "FlexSpaceToBatch" else "BATCH_TO_SPACE_ND"
    return editor.then(name, x, editor.integers([block_size] * 2), margins)


@lowers("InvertPermutation")
def invert_permutation(editor: LoweringEditor, order: int) -> int:
    shape = _shape(editor, order, editor.tensors[order].dtype)
    length = editor.then("RESHAPE", shape, editor.integers([]))
    places = editor.then("RANGE", editor.number(0, order), length, editor.number(1, order))
    return editor.then("SCATTER_ND", editor.then("EXPAND_DIMS", order, editor.integers(1)), places, shape)


@lowers("TensorStridedSliceUpdate")
def update_slice(
    editor: LoweringEditor, x: int, begin: int, end: int, strides: int, update: int, *, begin_mask: int = 0,
    end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, shrink_axis_mask: int = 0,
) -> int:  # fmt: skip
    """The same slice of the elements' numbers says where the update goes."""
    shape = _shape(editor, x)
    count = editor.then("REDUCE_PROD", shape, editor.integers([0]))
    numbers = editor.then("RESHAPE", editor.then("RANGE", editor.integers(0), count, editor.integers(1)), shape)
    places = editor.then(
        "STRIDED_SLICE", numbers, begin, end, strides, begin_mask=begin_mask, end_mask=end_mask,
        ellipsis_mask=ellipsis_mask, new_axis_mask=new_axis_mask, shrink_axis_mask=shrink_axis_mask,
    )  # fmt: skip
    updates = _flat(editor, editor.then("BROADCAST_TO", update, _shape(editor, places)))
    indices = editor.then("RESHAPE", places, editor.integers([-1, 1]))
    return editor.then("RESHAPE", editor.then("FlexTensorScatterUpdate", _flat(editor, x), indices, updates), shape)


# Diagonals. A band of several is not supported, so their alignment does not matter.


def _check_main_diagonal(editor: LoweringEditor, k: int) -> None:
    if any(editor.fixed(k, "its diagonal")):
        raise UnsupportedError("on another diagonal than the main one")


@lowers("MatrixDiagV2 MatrixDiagV3")
def matrix_diag(
    editor: LoweringEditor, diagonal: int, k: int, rows: int, columns: int, padding: int, *, align: str = ""
) -> int:
    _check_main_diagonal(editor, k)
    if editor.fixed(rows, "its size") + editor.fixed(columns, "its size") != [-1, -1]:
        raise UnsupportedError("with a given number of rows or columns")
    background = editor.then("BROADCAST_TO", padding, _shape(editor, editor.then("MATRIX_DIAG", diagonal)))
    return editor.then("MATRIX_SET_DIAG", background, diagonal)


@lowers("MatrixSetDiagV2 MatrixSetDiagV3")
def matrix_set_diag(editor: LoweringEditor, x: int, diagonal: int, k: int, *, align: str = "") -> int:
    _check_main_diagonal(editor, k)
    return editor.then("MATRIX_SET_DIAG", x, diagonal)


@lowers("MatrixDiagPartV2 MatrixDiagPartV3")
def matrix_diag_part(editor: LoweringEditor, x: int, k: int, padding: int, *, align: str = "") -> int:
    first, *others = editor.fixed(k, "its diagonal")
    if others not in ([], [first]):
        raise UnsupportedError("on a band of several diagonals")
    return editor.then("FlexMatrixDiagPart", x, offset=first)


# Sorted segments. Unlike the unsorted ones, those that are empty give 0 for their extremes.


@lowers("SegmentSum SegmentProd SegmentMean SegmentMax SegmentMin")
def segments(editor: LoweringEditor, x: int, ids: int) -> int:
    return _by_segment(editor, x, ids, editor.op.name.removeprefix("FlexSegment").upper())


@lowers("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN")
def sparse_segments(editor: LoweringEditor, x: int, rows: int, ids: int, *, sparse_gradient: bool = False) -> int:
    reduction = editor.op.name.removeprefix("FlexSparseSegment").upper()
    return _by_segment(editor, editor.then("GATHER", x, rows), ids, reduction)


def _by_segment(editor: LoweringEditor, x: int, ids: int, reduction: str) -> int:
    highest = editor.then("REDUCE_MAX", ids, editor.integers([0]))
    count = editor.then("MAXIMUM", editor.then("ADD", highest, editor.number(1, ids)), editor.number(0, ids))
    is_average = reduction in ("MEAN", "SQRTN")
    y = editor.then(f"UNSORTED_SEGMENT_{'SUM' if is_average else reduction}", x, ids, count)
    if reduction in ("SUM", "PROD"):
        return y
    sizes = editor.then("UNSORTED_SEGMENT_SUM", ones_like(editor, x), ids, count)
    if is_average:
        sizes = editor.then("MAXIMUM", sizes, editor.number(1, x))
        return editor.then("DIV", y, sizes if reduction == "MEAN" else editor.then("SQRT", sizes))
    is_filled = editor.then("GREATER", sizes, editor.number(0, x), dtype=np.bool_)
    return editor.last("SELECT_V2", is_filled, y, editor.number(0, x))[0]


# Variables.


@lowers("VarHandleOp")
def variable_handle(
    editor: LoweringEditor, *, container: str = "", shared_name: str = "",
    debug_name: str = "", shape: object = (), allowed_devices: object = (),
) -> list[int]:  # fmt: skip
    return editor.last("VAR_HANDLE", container=container, shared_name=shared_name)


@lowers("AssignVariableOp")
def assign(editor: LoweringEditor, handle: int, value: int, *, validate_shape: bool = False) -> list[int]:
    return editor.last("ASSIGN_VARIABLE", handle, value)


@lowers("AssignAddVariableOp AssignSubVariableOp")
def accumulate(editor: LoweringEditor, handle: int, change: int) -> list[int]:
    value = editor.then("READ_VARIABLE", handle, dtype=editor.tensors[change])
    return assign(editor, handle, editor.then("ADD" if "Add" in editor.op.name else "SUB", value, change))


@lowers("odml.update_kv_cache", prefix="")
def kv_cache(
    editor: LoweringEditor, positions: int, keys: int, values: int, *,
    kv_cache_max: int = 0, layer_index: int = 0, num_layers: int = 0,
) -> list[int]:  # fmt: skip
    """Its hidden state becomes variables. All signatures share a layer's cache, and each operator has its own start."""
    layer = max(layer_index, 0)
    if layer >= (num_layers if num_layers > 0 else 32):
        raise Malformed(f"there is no layer {layer}")
    names = f"keys_{layer}", f"values_{layer}", f"start_{editor.subgraph_index}_{editor.position}"
    handles = [editor.then("VAR_HANDLE", dtype=HANDLE, container="kv_cache", shared_name=name) for name in names]
    slots = kv_cache_max if kv_cache_max > 0 else 2048
    return editor.last("odml.update_kv_cache", positions, keys, values, *handles, slots=slots)
