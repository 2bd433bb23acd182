"""TensorFlow's list of tensors, while it is being translated."""

from dataclasses import dataclass

from lite2onnx.model import DType
from lite2onnx.translate.builder import Dim, Value


@dataclass(frozen=True, eq=False)
class TensorList:
    """Its items are the rows of one tensor, so all must have one shape. An item that was never set is zeros."""

    dtype: DType
    length: Dim
    rows: Value | None
    """None until the rank of an item is known. A size that is not known until an item is set is 0."""
