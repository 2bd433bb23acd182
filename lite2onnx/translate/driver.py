"""Walks a subgraph, and gives each operator's function what it need not repeat: options, quantization, context."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lite2onnx.errors import (
    InvalidModelError,
    LimitError,
    Lite2OnnxError,
    Malformed,
    UnsupportedError,
    about,
    raise_bug,
)
from lite2onnx.model import ACTIVATION, Op, Shape, Subgraph, Tensor
from lite2onnx.model.interface import Entry
from lite2onnx.model.operands import holds_data, holds_plain_integers, shape_fault
from lite2onnx.model.operators import facts
from lite2onnx.translate import tensors
from lite2onnx.translate.builder import Builder, Complex, Value, qdq
from lite2onnx.translate.registry import Translator, complex_translator_for, composite_translator_for, translator_for
from lite2onnx.translate.site import Site
from lite2onnx.translate.tensor_list import TensorList
from lite2onnx.translate.variables import Handle, Variables

AnyValue: TypeAlias = Value | Complex | Handle | TensorList
"""What a TFLite tensor may be while it is translated."""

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

    def call(self, index: int, arguments: Sequence[AnyValue]) -> list[AnyValue]:
        """Inline a subgraph, and return its outputs."""
        bindings = self.run(index, arguments)
        return [bindings[output] for output in bindings.graph.outputs]

    def run(self, index: int, arguments: Sequence[AnyValue]) -> "Bindings":
        bindings = Bindings(self, index, arguments)
        for op in bindings.graph.ops:
            self._visits_left -= 1
            if self._visits_left < 0:
                raise LimitError("the model's subgraphs call each other too many times to be inlined")
            with _attributed(op), self.g.graph.naming(f"{op.name.lower()}_{op.position}"):
                self._translate(op, bindings)
        return bindings

    def _translate(self, op: Op, bindings: "Bindings") -> None:
        site = Site.of(op, bindings.graph)
        operands = bindings.operands(op)
        if fault := shape_fault(op, [_shape_of(x) for x in operands]):
            raise Malformed(fault)
        translator = translator_for(op)
        returned = self._apply_composite(op, operands)
        if returned is None:
            returned = self._apply(translator, op, operands, site)
        if isinstance(returned, Stateful):
            bindings.update_variables(op, operands, returned.updates)
            returned = returned.results
        results = [returned] if isinstance(returned, AnyValue) else list(returned)
        if len(results) != len(op.outputs):
            raise Malformed(f"it has {len(results)} results, and the file lists {len(op.outputs)}")
        if translator.kind == "copies":
            results = _relabelled(results, site.outputs)

        # A function that takes the activation has applied it. Results after the first are indices, and get none.
        activation = "NONE" if ACTIVATION in translator.options(op) else op.activation
        for index, result, declared in zip(op.outputs, results, site.outputs, strict=True):
            bindings.values[index] = self._finished(result, declared, activation, site)
            activation = "NONE"

    def _finished(self, result: AnyValue, declared: Tensor, activation: str, site: Site) -> AnyValue:
        _check_kind(result, declared)
        if not isinstance(result, Value):
            return result
        result = tensors.finished(self.g, result, declared, activation, site)
        return tensors.with_declared_dims(result, declared) if self._entry.trusts_shape(declared) else result

    def _apply_composite(self, op: Op, operands: list[Any]) -> Any:
        """None unless `op` is a composite that has a translator of its own, which takes it."""
        translator = composite_translator_for(op)
        if translator is None or translator.mismatch(operands, op.attributes):
            return None
        return translator.function(self.g, *operands, **op.attributes)

    def _apply(self, translator: Translator, op: Op, operands: list[Any], site: Site) -> Any:
        options = translator.options(op)
        if translator.takes_site:
            options["site"] = site
        if mismatch := translator.mismatch(operands, options):
            raise Malformed(f"it does not have the operands and options that it needs ({mismatch})")
        if translator.kind == "calls":
            return translator.function(self, *operands, **options)
        may_take_parts = translator.kind == "copies" or facts(op.name).complex != "no"
        if may_take_parts and any(isinstance(x, Complex) for x in operands):
            return self._apply_to_complex(translator, op, operands, options)
        operands = [self._as_operand(translator, op, position, x, site) for position, x in enumerate(operands)]
        return translator.function(self.g, *operands, **options)

    def _as_operand(self, translator: Translator, op: Op, position: int, x: AnyValue | None, site: Site) -> Any:
        """`x` as a function of the translator's kind sees it."""
        declared = site.inputs[position]
        if declared is None or not isinstance(x, Value):
            return x
        known = facts(op.name)
        if x.dtype == np.float16 and (known.decides or known.periodic) and site.outputs[0].dtype != np.float32:
            x = tensors.truly_float16(self.g, x)
        if translator.kind == "bits" or (declared.quantization and holds_plain_integers(op, position)):
            if declared.quantization and declared.data is not None:
                return self.g.const(declared.data)
            return tensors.to_file_form(self.g, x, declared)
        if translator.kind == "copies" and site.outputs and (declared.quantization or holds_data(op, position)):
            return tensors.relabelled(x, declared, site.outputs[0])
        return x

    def _apply_to_complex(self, translator: Translator, op: Op, operands: list[Any], options: dict[str, Any]) -> Any:
        if op.activation != "NONE" or any(isinstance(x, Value) and holds_data(op, k) for k, x in enumerate(operands)):
            raise Malformed("it mixes complex numbers with real ones, or with an activation")
        if facts(op.name).complex == "whole":
            translator = complex_translator_for(op)
            return translator.function(self.g, *operands, **translator.options(op))

        def translate(part: int) -> list[Value]:
            parts = [x[part] if isinstance(x, Complex) else x for x in operands]
            results = translator.function(self.g, *parts, **options)
            return [results] if isinstance(results, Value) else list(results)

        return list(map(Complex, translate(0), translate(1)))


@contextlib.contextmanager
def _attributed(op: Op) -> Iterator[None]:
    """Errors name the operator. Only a deliberate one blames the model."""
    from_user = facts(op.name).from_user
    try:
        with about(op, but=(Malformed,)):
            yield
    except Malformed as error:
        raise InvalidModelError(f"{op} is malformed: {error}") from error
    except Lite2OnnxError:
        raise
    except Exception as error:
        if from_user and type(error) is ValueError:  # how a user's translator refuses an operator
            raise InvalidModelError(f"{op} is malformed: {error}") from error
        raise_bug(error, op, "translator", from_user=from_user)


def _relabelled(results: list[AnyValue], declared: Sequence[Tensor]) -> list[AnyValue]:
    """An operator that copies gives all its results the scale of its first. The file may give each one its own."""
    common = tensors.qtype_of(declared[0]) if declared else None
    if common is None or all(tensors.qtype_of(tensor) in (None, common) for tensor in declared):
        return results
    return [
        tensors.through_integers(y, declared[0], tensor) if isinstance(y, Value) and tensor.quantization else y
        for y, tensor in zip(results, declared, strict=True)
    ]


def _shape_of(x: AnyValue | None) -> Shape | None:
    if isinstance(x, Complex):
        return x.real.shape
    return x.shape if isinstance(x, Value) else None


def _check_kind(x: AnyValue, declared: Tensor) -> None:
    """The checks of operands go by the declared types to tell numbers from the other kinds of result."""
    if isinstance(x, Value):
        fits = declared.type_name == "STRING" if x.dtype.kind == "O" else declared.dtype.kind not in "cO"
    elif isinstance(x, Complex):
        fits = declared.dtype.kind == "c" and np.finfo(declared.dtype).dtype == x.real.dtype
    else:
        fits = declared.type_name == ("RESOURCE" if isinstance(x, Handle) else "VARIANT")
    if not fits:
        raise Malformed(f"tensor {declared.name!r} is declared as {declared.type_name}, and holds something else")


class Bindings:
    """The values of one subgraph's tensors."""

    def __init__(self, driver: Driver, index: int, arguments: Sequence[AnyValue]) -> None:
        self._g = driver.g
        self._variables = driver.variables
        self._index = index
        self.graph: Subgraph = driver.model.subgraphs[index]
        if len(arguments) != len(self.graph.inputs):
            raise Malformed(f"subgraph {index} takes {len(self.graph.inputs)} inputs, and gets {len(arguments)}")
        self.values: dict[int, AnyValue] = dict(zip(self.graph.inputs, arguments, strict=True))
        for position, argument in self.values.items():
            _check_kind(argument, self.graph.tensors[position])

    def operands(self, op: Op) -> list[AnyValue | None]:
        """The values that `op` reads. An operand that is left out is None, or dropped if it is last."""
        operands = [None if index is None else self[index] for index in op.inputs]
        while operands and operands[-1] is None:
            operands.pop()
        return operands

    def __getitem__(self, index: int) -> AnyValue:
        if index in self.values:
            return self.values[index]
        tensor = self.graph.tensors[index]
        if tensor.is_variable:
            key = self._index, index
            if key not in self._variables.inputs:
                self._variables.declare(key, tensors.reset_state(tensor))
            return replace(self._variables[key])  # a copy, so that `Stateful.updates` tells operands apart
        if tensor.dtype.kind == "O" and tensor.type_name != "STRING":
            raise Malformed(f"nothing gives the {tensor.type_name} tensor {tensor.name!r} a value")
        data = tensor.data
        if data is None:
            # The reader lets only an empty tensor go without a value.
            if 0 not in tensor.default_shape:
                raise LookupError(f"a pass left the tensor {tensor.name!r} without a value")
            data = np.zeros(tensor.default_shape, tensor.dtype)
        self.values[index] = tensors.constant(self._g, tensor, data)
        return self.values[index]

    def update_variables(self, op: Op, operands: Sequence[AnyValue | None], updates: Mapping[Value, Value]) -> None:
        for index, operand in zip(op.inputs, operands, strict=False):
            if index is None or not self.graph.tensors[index].is_variable:
                continue
            if not isinstance(operand, Value) or operand not in updates:
                continue
            if index in self.graph.inputs:
                raise UnsupportedError("its state is also an input of the graph")
            self._variables[self._index, index] = qdq.to_float(self._g, updates[operand])
