"""Walks a subgraph, and gives each operator's function what it need not repeat: options, quantization, context."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lite2onnx.errors import InvalidModelError, LimitError, Lite2OnnxError, UnsupportedError
from lite2onnx.interface import Entry
from lite2onnx.model import Op, Subgraph, Tensor
from lite2onnx.translate import qdq, tensors
from lite2onnx.translate.builder import Builder
from lite2onnx.translate.registry import ACTIVATION, Translator, translator_for
from lite2onnx.translate.site import Site
from lite2onnx.translate.value import Complex, Value
from lite2onnx.translate.variables import Handle, Variables

Result: TypeAlias = Value | Complex | Handle

_MALFORMED = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)
_MOST_VISITS_PER_OP = 1000
"""Subgraphs are inlined at each call, which a few nested ones can make exponential."""


class Stateful(NamedTuple):
    """The result of an operator that also writes to some of its operands."""

    results: Sequence[Value]
    updates: dict[Value, Value]


class Driver:
    def __init__(self, g: Builder, entry: Entry) -> None:
        self.g = g
        self.model = entry.model
        self.variables = Variables(g)
        self.initialised: set[int] = set()
        """The subgraphs that a CALL_ONCE has run."""
        self._entry = entry
        self._visits_left = _MOST_VISITS_PER_OP * sum(len(graph.ops) for graph in entry.model.subgraphs)
        self._inputs_are_fixed = all(None not in info.shape for info in entry.inputs)

    def call(self, index: int, arguments: Sequence[Result]) -> list[Result]:
        """Inline a subgraph, and return its outputs."""
        frame = self.run(index, arguments)
        return [frame[output] for output in frame.graph.outputs]

    def run(self, index: int, arguments: Sequence[Result]) -> "Frame":
        frame = Frame(self, index, arguments)
        for op in frame.graph.ops:
            self._visits_left -= 1
            if self._visits_left < 0:
                raise LimitError("the model's subgraphs call each other too many times to be inlined")
            try:
                with self.g.graph.naming(f"{op.name.lower()}_{op.position}"):
                    self._translate(op, frame)
            except _MALFORMED as error:
                raise InvalidModelError(f"{op} is malformed: {error}") from error
            except Lite2OnnxError as error:
                raise type(error)(f"{op}: {error}") from error
        return frame

    def trusts_shape(self, tensor: Tensor) -> bool:
        """Old converters write placeholders as if they were real sizes."""
        return not self._entry.resized and (None in tensor.shape or (tensor.has_rank and self._inputs_are_fixed))

    def _translate(self, op: Op, frame: "Frame") -> None:
        g, declared, translator = self.g, frame.graph.tensors, translator_for(op)
        site = Site.of(op, frame.graph)
        operands = [None if index is None else frame[index] for index in op.inputs]
        while operands and operands[-1] is None:
            operands.pop()
        options = translator.options(op)
        if translator.takes_site:
            options["site"] = site
        returned = self._apply(translator, operands, site, options)
        if isinstance(returned, Stateful):
            for index, operand in zip(op.inputs, operands, strict=False):
                if index is not None and isinstance(operand, Value) and operand in returned.updates:
                    frame.assign(index, returned.updates[operand])
            returned = returned.results
        results = [returned] if isinstance(returned, Result) else list(returned)
        if len(results) != len(op.outputs):
            raise ValueError(f"it has {len(results)} results, and the file lists {len(op.outputs)}")

        activation = "NONE" if ACTIVATION in options else op.options.get(ACTIVATION, "NONE")
        for index, result in zip(op.outputs, results, strict=True):
            if isinstance(result, Value):
                result = tensors.finished(g, result, declared[index], activation, site)
                if self.trusts_shape(declared[index]):
                    result = tensors.with_declared_dims(result, declared[index])
            frame.values[index] = result
            activation = "NONE"  # later results are indices

    def _apply(self, translator: Translator, operands: list[Any], site: Site, options: dict[str, Any]) -> Any:
        g, pairs = self.g, list(zip(operands, site.inputs, strict=False))
        try:
            translator.signature.bind(g, *operands, **options)
        except TypeError as error:
            raise ValueError(f"it does not have the operands and options that it needs ({error})") from error
        if translator.kind == "calls":
            return translator.function(self, *operands, **options)
        if translator.kind == "bits":
            operands = [tensors.to_file_form(g, x, t) if t and isinstance(x, Value) else x for x, t in pairs]
        if translator.kind == "copies":
            if any(isinstance(x, Complex) for x in operands):
                return self._apply_to_parts(translator, operands, options)
            operands = [tensors.relabelled(x, t, site.outputs[0]) if t else x for x, t in pairs]
        return translator.function(g, *operands, **options)

    def _apply_to_parts(self, translator: Translator, operands: list[Any], options: dict[str, Any]) -> list[Complex]:
        real, imag = (
            translator.function(self.g, *(x[part] if isinstance(x, Complex) else x for x in operands), **options)
            for part in (0, 1)
        )
        return [Complex(real, imag)] if isinstance(real, Value) else list(map(Complex, real, imag))


class Frame:
    """The values of one subgraph's tensors."""

    def __init__(self, driver: Driver, index: int, arguments: Sequence[Result]) -> None:
        self._g, self._variables, self._index = driver.g, driver.variables, index
        self.graph: Subgraph = driver.model.subgraphs[index]
        if len(arguments) != len(self.graph.inputs):
            raise ValueError(f"subgraph {index} takes {len(self.graph.inputs)} inputs, and gets {len(arguments)}")
        self.values: dict[int, Result] = dict(zip(self.graph.inputs, arguments, strict=True))

    def __getitem__(self, index: int) -> Result:
        if index in self.values:
            return self.values[index]
        tensor = self.graph.tensors[index]
        if tensor.is_variable:
            key = self._index, index
            if key not in self._variables.inputs:
                self._variables.declare(key, tensors.reset_state(tensor))
            return replace(self._variables[key])  # a copy, so that `Stateful.updates` tells operands apart
        data = np.zeros(tensor.default_shape, tensor.dtype) if tensor.data is None else tensor.data
        self.values[index] = tensors.constant(self._g, tensor, data)
        return self.values[index]

    def assign(self, index: int, value: Value) -> None:
        if self.graph.tensors[index].is_variable and index in self.graph.inputs:
            raise UnsupportedError("its state is also an input of the graph")
        if self.graph.tensors[index].is_variable:
            self._variables[self._index, index] = qdq.to_float(self._g, value)
