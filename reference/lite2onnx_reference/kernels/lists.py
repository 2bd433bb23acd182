"""TensorFlow's TensorList operators, which a file holds as Flex operators."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lite2onnx.model import Array, DType
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.registry import kernel

_POINTER = np.dtype(object)


@dataclass(frozen=True)
class _List:
    dtype: DType
    element_shape: Array
    """A scalar if the rank is unknown. -1 is a size that is."""
    items: tuple[Array | None, ...]
    """None is an item that was never set."""

    def boxed(self, items: Sequence[Array | None]) -> Array:
        """This list with other items, as the value of a tensor."""
        box = np.empty((), object)
        box[()] = replace(self, items=tuple(items))
        return box

    def with_length(self, length: int, call: Call) -> list[Array | None]:
        call.check_size([length], _POINTER)
        return [*self.items[:length], *[None] * (length - len(self.items))]

    def read(self, indices: Sequence[int], element_shape: Array, call: Call) -> Array:
        """The items, stacked. One that was never set is zeros."""
        require(all(0 <= index < len(self.items) for index in indices), "an index is beyond the end of the list")
        chosen = [self.items[index] for index in indices]
        shapes = [item.shape for item in chosen if item is not None] or [self._shape_of_zeros(element_shape)]
        require(len(set(shapes)) == 1, "the items have different shapes")
        rows = call.full((len(chosen), *shapes[0]), 0, self.dtype)
        for position, item in enumerate(chosen):
            if item is not None:
                rows[position] = item
        return rows

    def _shape_of_zeros(self, element_shape: Array) -> tuple[int, ...]:
        hints = [shape for shape in (self.element_shape, element_shape) if shape.ndim]
        hints += [np.array(item.shape, int) for item in self.items if item is not None]
        require(hints and np.max(hints, 0).min(initial=0) >= 0, "nothing tells the shape of an item")
        return tuple(np.max(hints, 0).tolist())


def _unboxed(box: Array, element_dtype: str | None = None, item: Array | None = None) -> _List:
    found = box.item()
    require(isinstance(found, _List), "an operand that must be a TensorList is not one")
    require(element_dtype in (None, found.dtype.name), f"the list holds {found.dtype}, not {element_dtype}")
    if item is not None:
        require(item.dtype == found.dtype, f"the list holds {found.dtype}, not {item.dtype}")
        wanted = found.element_shape.tolist()
        require(_fits(item.shape, found.element_shape), f"the list holds items of {wanted}, not {list(item.shape)}")
    assert isinstance(found, _List)
    return found


def _fits(shape: tuple[int, ...], element_shape: Array) -> bool:
    if not element_shape.ndim:
        return True
    return len(shape) == len(element_shape) and bool(np.all((element_shape == shape) | (element_shape < 0)))


def _empty(element_dtype: str, element_shape: Array) -> _List:
    require(element_dtype in np.sctypeDict, f"a list cannot hold {element_dtype}")
    return _List(np.dtype(element_dtype), element_shape, ())


@kernel("FlexTensorListReserve", custom=True, values="untouched")
def reserve(element_shape: Array, length: Array, *, call: Call, element_dtype: str) -> Array:
    new = _empty(element_dtype, element_shape)
    return new.boxed(new.with_length(length.item(), call))


@kernel("FlexEmptyTensorList", custom=True, values="untouched")
def empty(element_shape: Array, capacity: Array, *, element_dtype: str) -> Array:
    return _empty(element_dtype, element_shape).boxed([])


@kernel("FlexTensorListFromTensor", custom=True, values="untouched")
def from_tensor(x: Array, element_shape: Array, *, element_dtype: str) -> Array:
    require(x.dtype.name == element_dtype, f"the tensor holds {x.dtype}, not {element_dtype}")
    return _empty(element_dtype, np.array(x.shape[1:], int)).boxed([np.asarray(row) for row in x])


@kernel("FlexTensorListStack", custom=True, values="untouched")
def stack(box: Array, element_shape: Array, *, call: Call, element_dtype: str, num_elements: int = -1) -> Array:
    old = _unboxed(box, element_dtype)
    require(num_elements in (-1, len(old.items)), f"the list has {len(old.items)} items, not {num_elements}")
    return old.read(range(len(old.items)), element_shape, call)


@kernel("FlexTensorListLength", custom=True, values="untouched")
def length(box: Array) -> Array:
    return np.array(len(_unboxed(box).items), np.int32)


@kernel("FlexTensorListGetItem", custom=True, values="untouched")
def get_item(box: Array, index: Array, element_shape: Array, *, call: Call, element_dtype: str) -> Array:
    return _unboxed(box, element_dtype).read([index.item()], element_shape, call).squeeze(0)


@kernel("FlexTensorListGather", custom=True, values="untouched")
def gather(box: Array, indices: Array, element_shape: Array, *, call: Call, element_dtype: str) -> Array:
    return _unboxed(box, element_dtype).read(indices.tolist(), element_shape, call)


@kernel("FlexTensorListSetItem", custom=True, values="untouched")
def set_item(
    box: Array, index: Array, item: Array, *, call: Call,
    element_dtype: str, resize_if_index_out_of_bounds: bool = False,
) -> Array:  # fmt: skip
    old = _unboxed(box, element_dtype, item)
    position = index.item()
    items = list(old.items)
    if resize_if_index_out_of_bounds and position >= len(items):
        items = old.with_length(position + 1, call)
    require(0 <= position < len(items), f"the list has {len(items)} items, and no item {position}")
    items[position] = item
    return old.boxed(items)


@kernel("FlexTensorListScatterIntoExistingList", custom=True, values="untouched")
def scatter_into(box: Array, x: Array, indices: Array, *, call: Call, element_dtype: str) -> Array:
    require(len(x) == len(indices), f"it has {len(indices)} indices for {len(x)} items")
    require(indices.min(initial=0) >= 0, "an index is negative")
    old = _unboxed(box, element_dtype, np.zeros_like(x, shape=x.shape[1:]))
    items = old.with_length(max(len(old.items), int(indices.max(initial=-1)) + 1), call)
    for index, row in zip(indices.tolist(), x, strict=True):
        items[index] = np.asarray(row)
    return old.boxed(items)


@kernel("FlexTensorListScatterV2", custom=True, values="untouched")
def scatter(x: Array, indices: Array, element_shape: Array, length: Array, *, call: Call, element_dtype: str) -> Array:
    box = reserve(element_shape, np.maximum(length, 0), call=call, element_dtype=element_dtype)
    return scatter_into(box, x, indices, call=call, element_dtype=element_dtype)


@kernel("FlexTensorListConcatV2", custom=True, values="untouched")
def concatenate(
    box: Array, element_shape: Array, lengths: Array, *, call: Call, element_dtype: str
) -> tuple[Array, Array]:
    require(not lengths.size, "it takes no lengths for the items that were never set")
    rows = stack(box, element_shape, call=call, element_dtype=element_dtype)
    require(rows.ndim > 1, "the items are scalars")
    count, length, *rest = rows.shape
    return rows.reshape(count * length, *rest), np.full(count, length, np.int64)


@kernel("FlexTensorListSplit", custom=True, values="untouched")
def split(x: Array, element_shape: Array, lengths: Array, *, element_dtype: str) -> Array:
    require(x.dtype.name == element_dtype, f"the tensor holds {x.dtype}, not {element_dtype}")
    require(lengths.min(initial=0) >= 0 and lengths.sum() == len(x), f"the lengths do not add up to {len(x)}")
    parts = np.split(x, np.cumsum(lengths))[:-1]
    return _empty(element_dtype, np.array([-1, *x.shape[1:]], int)).boxed(parts)


@kernel("FlexTensorListPushBack", custom=True, values="untouched")
def push_back(box: Array, item: Array, *, element_dtype: str) -> Array:
    old = _unboxed(box, element_dtype, item)
    return old.boxed([*old.items, item])


@kernel("FlexTensorListPopBack", custom=True, values="untouched")
def pop_back(box: Array, element_shape: Array, *, call: Call, element_dtype: str) -> tuple[Array, Array]:
    old = _unboxed(box, element_dtype)
    last = old.read([len(old.items) - 1], element_shape, call)
    return old.boxed(old.items[:-1]), last.squeeze(0)


@kernel("FlexTensorListResize", custom=True, values="untouched")
def resize(box: Array, length: Array, *, call: Call) -> Array:
    old = _unboxed(box)
    return old.boxed(old.with_length(length.item(), call))
