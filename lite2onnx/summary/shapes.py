"""The real shapes of a model's tensors.

Those that a file declares may be missing, or stale since someone resized its input: LiteRT recomputes them all. So the
reference runs the model once, on zeros.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from lite2onnx.errors import Lite2OnnxError, UnsupportedError
from lite2onnx.limits import Limits
from lite2onnx.model import Array, Tensor
from lite2onnx.model.interface import Entry
from lite2onnx.summary.counting import Sizes
from lite2onnx_reference import Interpreter


@dataclass(frozen=True)
class Observed:
    shapes: Mapping[int, Sizes] = field(default_factory=dict)
    """By tensor of the entry's own graph."""
    obstacle: str = ""
    """Why some are missing."""
    refusal: str = ""
    """What the reference lacks to run the model at all."""


def observe(entry: Entry, limits: Limits) -> Observed:
    shapes: dict[int, Sizes] = {}

    def record(position: int, index: int, value: Array) -> Array:
        shapes[index] = value.shape
        return value

    try:
        interpreter = Interpreter(entry.model, entry.index, limits=limits)
        inputs = [entry.graph.tensors[index] for index in entry.graph.inputs]
        for tensor in inputs:
            limits.check_tensor(tensor.default_shape, tensor.dtype.itemsize, f"input {tensor.name!r}")
        for index in entry.graph.inputs:
            shapes[index] = entry.graph.tensors[index].default_shape
        interpreter.run(
            [np.full(x.default_shape, "" if x.dtype.hasobject else 0, x.dtype) for x in inputs], observe=record
        )
    except UnsupportedError as error:
        return Observed(shapes, "the model cannot be run", str(error).removeprefix("unsupported: "))
    except Lite2OnnxError as error:
        return Observed(shapes, f"the model does not run on zeros ({error})")
    return Observed(shapes)


def declared(tensor: Tensor, is_computed: bool) -> Sizes | None:
    """What the file says, for one sample if it leaves the batch open. None if it does not say."""
    has_rank = tensor.has_rank or bool(tensor.shape)
    if is_computed and (not has_rank or None in tensor.shape[1:]):
        return None
    return tensor.default_shape
