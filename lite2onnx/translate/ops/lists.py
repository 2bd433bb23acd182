"""TensorFlow's TensorList operators, which Keras's recurrent layers keep as Flex operators when the batch is open."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.translate.builder import Builder, Dim, Value, known
from lite2onnx.translate.builder.arrays import Span, concat, filled, larger, padded, pick, reduce, sliced, take
from lite2onnx.translate.registry import translates
from lite2onnx.translate.tensor_list import TensorList


def list_of(rows: Value) -> TensorList:
    return TensorList(rows.dtype, rows.dim(0), rows)


def rows_of(g: Builder, items: TensorList, sizes: Sequence[Dim] | None) -> Value:
    """The list as a tensor. `sizes` are an item's, and count only where the list does not know its own."""
    if items.rows is None:
        if sizes is None:
            raise UnsupportedError("a TensorList is read before anything tells the rank of its items")
        return filled(g, [items.length, *sizes], g.const(0, items.dtype))
    if sizes is None:
        return items.rows
    if len(sizes) != items.rows.rank - 1:
        raise Malformed(f"its list has items of rank {items.rows.rank - 1}, not {len(sizes)}")
    margins = {axis: (0, _if_zero(g, items.rows.dim(axis), size)) for axis, size in enumerate(sizes, 1)}
    return padded(g, items.rows, margins)


def _if_zero(g: Builder, test: Dim, size: Dim) -> Dim:
    if known([size]) == (0,):
        return 0
    if isinstance(test, Value):
        return g.cast(test.equals(0), np.int64) * size
    return 0 if test else size


def _item_sizes(g: Builder, element_shape: Value) -> list[Dim] | None:
    """A scalar says that the rank is unknown, and -1 that a size is."""
    if not element_shape.rank:
        return None
    return [larger(size, 0) for size in g.elements(element_shape)]


def _new(g: Builder, element_shape: Value, length: Dim, element_dtype: str) -> TensorList:
    if element_dtype not in np.sctypeDict:
        raise UnsupportedError(f"a TensorList of {element_dtype}")
    items = TensorList(np.dtype(element_dtype), length, None)
    sizes = _item_sizes(g, element_shape)
    return items if sizes is None else replace(items, rows=rows_of(g, items, sizes))


def _to_read(g: Builder, items: TensorList, element_shape: Value, element_dtype: str) -> Value:
    rows = rows_of(g, items, _item_sizes(g, element_shape))
    _check_type(rows, element_dtype)
    return rows


def _to_write(g: Builder, items: TensorList, item: Value, element_dtype: str) -> Value:
    _check_type(item, element_dtype)
    rows = rows_of(g, items, item.dims())
    if any(None not in (a, b) and a != b for a, b in zip(rows.shape[1:], item.shape, strict=True)):
        raise Malformed(f"its list has items of {list(rows.shape[1:])}, not {list(item.shape)}")
    return rows


def _check_type(x: Value, element_dtype: str) -> None:
    if x.stored_dtype.name != element_dtype or x.qtype:
        raise Malformed(f"its items are not plain {element_dtype}")


def _resized(g: Builder, rows: Value, length: Dim) -> Value:
    return padded(g, rows, {0: (0, length - rows.dim(0))})


@translates("FlexTensorListReserve", custom=True)
def reserve(g: Builder, element_shape: Value, length: Value, *, element_dtype: str) -> TensorList:
    return _new(g, element_shape, g.elements(length)[0], element_dtype)


@translates("FlexEmptyTensorList", custom=True)
def empty(g: Builder, element_shape: Value, capacity: Value, *, element_dtype: str) -> TensorList:
    del capacity  # going beyond it is an error in TensorFlow
    return _new(g, element_shape, 0, element_dtype)


@translates("FlexTensorListFromTensor", custom=True)
def from_tensor(g: Builder, x: Value, element_shape: Value, *, element_dtype: str) -> TensorList:
    del element_shape  # the tensor has it
    _check_type(x, element_dtype)
    return list_of(x)


@translates("FlexTensorListStack", custom=True)
def stack(g: Builder, items: TensorList, element_shape: Value, *, element_dtype: str, num_elements: int = -1) -> Value:
    rows = _to_read(g, items, element_shape, element_dtype)
    if num_elements >= 0 and rows.shape[0] not in (None, num_elements):
        raise Malformed(f"its list has {rows.shape[0]} items, not {num_elements}")
    return rows


@translates("FlexTensorListLength", custom=True)
def length(g: Builder, items: TensorList) -> Value:
    return g.cast(g.scalar(items.length), np.int32)


@translates("FlexTensorListGetItem", custom=True)
def get_item(g: Builder, items: TensorList, index: Value, element_shape: Value, *, element_dtype: str) -> Value:
    return pick(g, _to_read(g, items, element_shape, element_dtype), g.elements(index)[0])


@translates("FlexTensorListGather", custom=True)
def gather(g: Builder, items: TensorList, indices: Value, element_shape: Value, *, element_dtype: str) -> Value:
    return take(g, _to_read(g, items, element_shape, element_dtype), indices)


@translates("FlexTensorListSetItem", custom=True)
def set_item(
    g: Builder, items: TensorList, index: Value, item: Value, *,
    element_dtype: str, resize_if_index_out_of_bounds: bool = False,
) -> TensorList:  # fmt: skip
    rows = _to_write(g, items, item, element_dtype)
    (position,) = g.elements(index)
    if resize_if_index_out_of_bounds:
        rows = _resized(g, rows, larger(rows.dim(0), position + 1))
    # Unlike slices, a scatter fails on an index out of range, and on an item of another shape.
    where = g.reshape(g.scalar(position), [1, 1])
    return list_of(g.emit("ScatterND", rows, where, g.unsqueeze(item, [0])))


@translates("FlexTensorListScatterIntoExistingList", custom=True)
def scatter_into(g: Builder, items: TensorList, x: Value, indices: Value, *, element_dtype: str) -> TensorList:
    _check_type(x, element_dtype)
    rows = rows_of(g, items, x.dims()[1:])
    positions = g.cast(indices, np.int64)
    if positions.size != 0:
        (last,) = g.elements(reduce(g, "ReduceMax", concat(g, [positions, g.vector([-1])], 0), [0]))
        rows = _resized(g, rows, larger(rows.dim(0), last + 1))
    return list_of(g.emit("ScatterND", rows, g.unsqueeze(positions, [1]), x))


@translates("FlexTensorListScatterV2", custom=True)
def scatter(
    g: Builder, x: Value, indices: Value, element_shape: Value, length: Value, *, element_dtype: str
) -> TensorList:
    items = _new(g, element_shape, larger(g.elements(length)[0], 0), element_dtype)
    return scatter_into(g, items, x, indices, element_dtype=element_dtype)


@translates("FlexTensorListConcatV2", custom=True)
def concatenate(
    g: Builder, items: TensorList, element_shape: Value, lengths: Value, *, element_dtype: str
) -> tuple[Value, Value]:
    if lengths.size != 0:
        raise UnsupportedError("lengths for the items that were never set, as in a gradient")
    rows = _to_read(g, items, element_shape, element_dtype)
    if rows.rank < 2:
        raise Malformed("its items are scalars")
    count, length, *rest = rows.dims()
    return g.reshape(rows, [count * length, *rest]), filled(g, [count], g.scalar(length))


@translates("FlexTensorListSplit", custom=True)
def split(g: Builder, x: Value, element_shape: Value, lengths: Value, *, element_dtype: str) -> TensorList:
    del element_shape  # the tensor has it
    _check_type(x, element_dtype)
    if not lengths.is_constant or len(set(lengths.ints())) != 1:
        raise UnsupportedError("a TensorList whose items may have different shapes")
    return list_of(g.reshape(x, [lengths.dim(0), lengths.ints()[0], *x.dims()[1:]]))


@translates("FlexTensorListPushBack", custom=True)
def push_back(g: Builder, items: TensorList, item: Value, *, element_dtype: str) -> TensorList:
    rows = _to_write(g, items, item, element_dtype)
    return list_of(concat(g, [rows, g.unsqueeze(item, [0])], 0))


@translates("FlexTensorListPopBack", custom=True)
def pop_back(g: Builder, items: TensorList, element_shape: Value, *, element_dtype: str) -> tuple[TensorList, Value]:
    rows = _to_read(g, items, element_shape, element_dtype)
    return list_of(sliced(g, rows, {0: Span(0, -1)})), pick(g, rows, -1)


@translates("FlexTensorListResize", custom=True)
def resize(g: Builder, items: TensorList, length: Value) -> TensorList:
    (new_length,) = g.elements(length)
    if items.rows is None:
        return replace(items, length=new_length)
    return list_of(_resized(g, items.rows, new_length))
