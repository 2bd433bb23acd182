"""Small integer tensors that are known in part, such as the shape of a tensor with an open batch.

Following their entries through slices and concatenations turns most shape arithmetic into constants.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lite2onnx.model import Array
from lite2onnx.translate.builder.folding import fold
from lite2onnx.translate.builder.value import Value, each_present

_LONGEST = 32
_ONLY_MOVE = frozenset({"Cast", "Concat", "Gather", "Reshape", "Slice", "Squeeze", "Unsqueeze"})


def entries_of(x: Value) -> Array | None:
    """An array of numbers and of one-element values, if `x` can be told apart into those."""
    if not _is_small_integer(x):
        return None
    if x.data is not None:
        return x.data.astype(object)
    stored = x.g.graph.memo.entries.get(x.name)
    if stored is None and x.size == 1:
        stored = np.full((1,) * x.rank, None)
        stored.flat[0] = x.as_stored
    return None if stored is None else stored.transpose(np.argsort(x.order))


def moved_entries(
    op_type: str, inputs: Sequence[Value | None], attributes: dict[str, Any], result: Value
) -> Array | None:
    """The entries of a node's result."""
    if op_type not in _ONLY_MOVE or not _is_small_integer(result):
        return None
    count = len(inputs) if op_type == "Concat" else 1
    arrays = each_present(entries_of, inputs[:count]) + each_present(lambda x: x.data, inputs[count:])
    if any(array is None for array in arrays):
        return None
    return fold(op_type, arrays, attributes, object, result.shape)


def _is_small_integer(x: Value) -> bool:
    return x.dtype in (np.int32, np.int64) and x.size is not None and x.size <= _LONGEST
