"""Random operators, in terms of uniform and normal numbers. `model/noise.py` then makes inputs of those."""

import math

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.model import Shape
from lite2onnx.reader.lowering.editor import LoweringEditor, lowers


def _draw(editor: LoweringEditor, name: str, sizes: int, dtype: object, shape: Shape | None) -> int:
    """With a `shape`, the input that it becomes can say which sizes are fixed."""
    numbers = editor.then(name, sizes, dtype=dtype)
    return numbers if shape is None else editor.change(numbers, shape=shape, has_rank=True)


def _like_result(editor: LoweringEditor, name: str, sizes: int, dtype: object) -> int:
    result = editor.declared()
    return _draw(editor, name, sizes, dtype, result.shape if result.shape or result.has_rank else None)


# The seeds name a sequence of TensorFlow's own generator. Ours is another, and has a seed of its own.


@lowers("RandomUniform")
def uniform(editor: LoweringEditor, sizes: int, *, seed: int = 0, seed2: int = 0) -> list[int]:
    return editor.last("RANDOM_UNIFORM", sizes)


@lowers("RandomStandardNormal")
def normal(editor: LoweringEditor, sizes: int, *, seed: int = 0, seed2: int = 0) -> list[int]:
    return editor.last("RANDOM_STANDARD_NORMAL", sizes)


@lowers("TruncatedNormal")
def truncated_normal(editor: LoweringEditor, sizes: int, *, seed: int = 0, seed2: int = 0) -> int:
    """Within two standard deviations, by the inverse of the distribution function."""
    unit = _like_result(editor, "RANDOM_UNIFORM", sizes, editor.declared())
    centred = editor.then("SUB", unit, editor.number(0.5, unit))
    erf = editor.then("MUL", centred, editor.number(2 * math.erf(math.sqrt(2)), unit))
    return editor.then("MUL", editor.then("FlexErfinv", erf), editor.number(math.sqrt(2), unit))


@lowers("RandomUniformInt")
def uniform_integers(editor: LoweringEditor, sizes: int, low: int, high: int, *, seed: int = 0, seed2: int = 0) -> int:
    unit = _like_result(editor, "RANDOM_UNIFORM", sizes, np.float64)
    count = editor.as_type(editor.then("SUB", high, low), np.float64)
    return editor.then("ADD", editor.as_type(editor.then("MUL", unit, count), editor.declared().dtype), low)


@lowers("RandomShuffle")
def shuffle(editor: LoweringEditor, x: int, *, seed: int = 0, seed2: int = 0) -> int:
    length = _rows(editor, x)
    ranks = _draw(editor, "RANDOM_UNIFORM", length, np.float32, editor.shape(x)[:1] or (None,))
    _, order = editor.then_many("TOPK_V2", (ranks, length), (np.float32, np.int32))
    return editor.then("GATHER", x, order)


@lowers("Multinomial")
@lowers("MULTINOMIAL", prefix="")
def multinomial(editor: LoweringEditor, logits: int, count: int, *, seed: int = 0, seed2: int = 0) -> int:
    """A sample's class is the number of running totals of the probabilities that a uniform number reaches."""
    if editor.tensors[logits].dtype.kind != "f":
        raise UnsupportedError(f"on logits of type {editor.tensors[logits].type_name}")
    fixed = editor.values(count)
    if fixed is not None and (fixed.dtype.kind != "i" or (fixed < 0).any()):
        raise Malformed("its number of samples must be a whole number from 0 on")
    shape = (
        *(editor.shape(logits)[:1] or (None,)),
        int(fixed.item()) if fixed is not None and fixed.size == 1 else None,
    )
    sizes = editor.then("CONCATENATION", _rows(editor, logits), editor.then("RESHAPE", count, editor.integers([1])))
    unit = _draw(editor, "RANDOM_UNIFORM", sizes, np.float32, shape)
    totals = editor.then(
        "CUMSUM", editor.then("SOFTMAX", editor.as_type(logits, np.float32), beta=1.0), editor.integers(1)
    )
    points = editor.then("MUL", unit, editor.then("REDUCE_MAX", totals, editor.integers([1]), keep_dims=True))
    totals, points = (editor.then("EXPAND_DIMS", x, editor.integers(axis)) for x, axis in ((totals, 1), (points, 2)))
    is_reached = editor.then("LESS_EQUAL", totals, points, dtype=np.bool_)
    classes = editor.then("SUM", editor.as_type(is_reached, np.int32), editor.integers([2]))
    return editor.as_type(classes, editor.declared().dtype)


def _rows(editor: LoweringEditor, x: int) -> int:
    """The size of the first axis, as a vector."""
    shape = editor.then("SHAPE", x, dtype=np.int32, out_type="INT32")
    return editor.then("SLICE", shape, editor.integers([0]), editor.integers([1]))
