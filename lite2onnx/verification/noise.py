"""Drawing the noise that a model's random operators have become inputs for."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lite2onnx.errors import InputError, InvalidModelError
from lite2onnx.model import Array, DType, Subgraph
from lite2onnx.model.editor import Editor
from lite2onnx.model.interface import Distribution, without_dead_ops
from lite2onnx.model.operands import holds_plain_integers
from lite2onnx.model.operators import facts
from lite2onnx.program import Program
from lite2onnx_reference import Interpreter

Sizes = tuple[int, ...]
_MOST_SHAPES_KEPT = 1024
_ONLY_INDEX = frozenset({"EMBEDDING_LOOKUP", "GATHER", "GATHER_ND"})
"""Their integer operands pick elements, and size nothing."""


class NoiseSource:
    """The last inputs of a program, for given first ones. All arrays are channel-last."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._entry = program.entry
        self._own_count = len(self._entry.own_inputs)
        self._infos = self._entry.inputs[self._own_count :]
        self._known_shapes: dict[tuple[Sizes, ...], list[Sizes]] = {}

    def draw(self, inputs: Sequence[Array], rng: np.random.Generator) -> list[Array]:
        if self._program.options.batch:
            count = len(inputs[0]) if inputs else 1
            shapes = [(count, *shape[1:]) for shape in self._shapes([x[:1] for x in inputs])]
        else:
            shapes = self._shapes(inputs)
        arrays = []
        for noise, info, shape in zip(self._entry.noise, self._infos, shapes, strict=True):
            self._program.limits.check_tensor(shape, 8, "random numbers")
            arrays.append(_random(rng, noise.distribution, shape, info.dtype))
        return arrays

    def _shapes(self, inputs: Sequence[Array]) -> list[Sizes]:
        """Where sizes are open, the reference works them out, once for each set of input shapes if that decides."""
        if all(None not in info.shape for info in self._infos):
            return [tuple(size or 0 for size in info.shape) for info in self._infos]
        key = tuple(x.shape for x in inputs)
        if (known := self._known_shapes.get(key)) is not None:
            return known
        model = self._entry.with_graph(self._sizes_graph).model
        sizes = Interpreter(model, self._entry.index, limits=self._program.limits).run(inputs, bounded=False)
        shapes = [tuple(each.ravel().tolist()) for each in sizes]
        if any(size < 0 for shape in shapes for size in shape):
            raise InputError(f"with these inputs, the model asks for random numbers of the shapes {shapes}")
        for info, shape in zip(self._infos, shapes, strict=True):
            if len(shape) != len(info.shape) or any(a not in (None, b) for a, b in zip(info.shape, shape, strict=True)):
                raise InvalidModelError(f"the model declares its random numbers as {info}, and draws {list(shape)}")
        if not _values_decide_sizes(self._sizes_graph) and len(self._known_shapes) < _MOST_SHAPES_KEPT:
            self._known_shapes[key] = shapes
        return shapes

    @functools.cached_property
    def _sizes_graph(self) -> Subgraph:
        """From the model's own inputs to the sizes of each noise, with 0.5 in place of any earlier noise."""
        graph = self._entry.graph
        editor = Editor(graph)
        reshapes = [editor.readers[index][0] for index in graph.inputs[self._own_count :]]
        for op in graph.ops:
            if op in reshapes:
                middle = editor.constant(0.5, editor.tensors[op.outputs[0]].dtype.type)
                editor.ops.append(replace(op, name="FILL", inputs=(op.inputs[1], middle), options={}))
            else:
                editor.ops.append(op)
        outputs = tuple(op.operands[1] for op in reshapes)
        return without_dead_ops(editor.result(inputs=graph.inputs[: self._own_count], outputs=outputs))


def _values_decide_sizes(graph: Subgraph) -> bool:
    """Whether the graph's outputs may differ between inputs of the same shapes."""
    varying = set(graph.inputs)
    for op in graph.ops:
        positions = [position for position, index in enumerate(op.inputs) if index in varying]
        if not positions or op.name == "SHAPE":
            continue
        known = facts(op.name)
        gives_sizes = any(holds_plain_integers(op, k) or k == known.shape for k in positions) or op.name == "RANGE"
        if known.data_dependent or op.callees or (gives_sizes and op.name not in _ONLY_INDEX):
            return True
        varying.update(op.outputs)
    return not varying.isdisjoint(graph.outputs)


def _random(rng: np.random.Generator, distribution: Distribution, shape: Sizes, dtype: DType) -> Array:
    if distribution == "normal":
        return np.asarray(rng.standard_normal(shape), dtype)
    steps = 2 ** (np.finfo(dtype).nmant + 1)  # so that rounding to `dtype` never gives 1
    return np.asarray(rng.integers(steps, size=shape) / steps, dtype)
