"""Random operators become further inputs, so that the same inputs always give the same outputs."""

from dataclasses import replace

import numpy as np

from lite2onnx.errors import InvalidModelError
from lite2onnx.model import Op, Shape, Tensor
from lite2onnx.model.editor import Editor
from lite2onnx.model.interface import Distribution, Entry, Noise, unique

DISTRIBUTIONS: dict[str, Distribution] = {"RANDOM_UNIFORM": "uniform", "RANDOM_STANDARD_NORMAL": "normal"}
_MOST_AXES = 32


def with_noise_inputs(entry: Entry) -> Entry:
    """
    before: RANDOM_UNIFORM(sizes)
    after:  RESHAPE(a new input, sizes)
    """
    if not any(op.name in DISTRIBUTIONS for op in entry.graph.ops):
        return entry
    editor = Editor(entry.graph)
    taken = {*entry.input_names, *entry.output_names}
    inputs = list(entry.graph.inputs)
    added = []
    for op in entry.graph.ops:
        editor.position = op.position
        if op.name not in DISTRIBUTIONS or op.is_custom:
            editor.ops.append(op)
            continue
        sizes, result = _checked_tensors(editor, op)
        shape = _noise_shape(entry, sizes, result)
        if shape is None:
            editor.ops.append(replace(op, refusal="with a result whose rank is not declared"))
            continue
        name = unique("noise", taken)
        default_shape = tuple(1 if size is None else size for size in shape)
        noise = Tensor(
            name, result.dtype, shape, has_rank=True, default_shape=default_shape, type_name=result.type_name
        )
        inputs.append(editor.new(noise))
        added.append(Noise(name, DISTRIBUTIONS[op.name]))
        narrow = op.operands[0]
        if sizes.dtype != np.int32:
            narrow = editor.cast(narrow, editor.retyped(narrow, np.int32))
        editor.add("RESHAPE", (inputs[-1], narrow), op.outputs[0], new_shape=())
    names = (*entry.input_names, *(noise.input for noise in added))
    return replace(entry.with_graph(editor.result(inputs=tuple(inputs))), input_names=names, noise=tuple(added))


def _checked_tensors(editor: Editor, op: Op) -> tuple[Tensor, Tensor]:
    if len(op.operands) == len(op.outputs) == 1:
        sizes, result = editor.tensors[op.operands[0]], editor.tensors[op.outputs[0]]
        is_shape = sizes.data is None or (sizes.data.ndim == 1 and sizes.data.size <= _MOST_AXES)
        if sizes.dtype.kind == "i" and result.dtype.kind == "f" and is_shape:
            return sizes, result
    raise InvalidModelError(f"{op} is malformed: it must take a list of sizes, and give floats")


def _noise_shape(entry: Entry, sizes: Tensor, result: Tensor) -> Shape | None:
    if sizes.data is not None:
        if (sizes.data < 0).any():
            raise InvalidModelError(f"random numbers cannot have the shape {sizes.data.tolist()}")
        return tuple(sizes.data.tolist())
    if entry.trusts_shape(result):
        return result.shape
    rank = sizes.shape[0] if len(sizes.shape) == 1 else None
    if result.shape or result.has_rank:
        rank = len(result.shape)
    return None if rank is None or rank > _MOST_AXES else (None,) * rank
