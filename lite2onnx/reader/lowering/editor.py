"""The editor that puts built-in operators in place of another, and the table of the functions that do so."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from lite2onnx.errors import InvalidModelError, Malformed, UnsupportedError
from lite2onnx.model import Op, Subgraph, Tensor
from lite2onnx.model.editor import Editor
from lite2onnx.model.operands import check_options
from lite2onnx.reader.options import default_options

Function = TypeVar("Function", bound=Callable[..., Any])

LOWERINGS: dict[str, Callable[..., Any]] = {}


def lowers(names: str, prefix: str = "Flex") -> Callable[[Function], Function]:
    """Register `function(editor, *tensors, **attributes)` for the operators `names`, which white space separates.

    It returns the tensors that hold the results, or raises `UnsupportedError` with the form that it does not take.
    """

    def register(function: Function) -> Function:
        LOWERINGS.update({prefix + name: function for name in names.split()})
        return function

    return register


class LoweringEditor(Editor):
    op: Op
    """The operator that is being replaced."""

    def __init__(self, graph: Subgraph, index: int) -> None:
        super().__init__(graph)
        self.subgraph_index = index
        self._transposed_constants: dict[tuple[int, ...], int] = {}

    def lower(self, op: Op) -> None:
        """Add the operators that compute the results of `op`, or else `op` with the reason why there are none."""
        self.op = op
        self.position = op.position
        first_op = len(self.ops)
        first_tensor = len(self.tensors)
        try:
            returned = self._call(LOWERINGS[op.name], op)
            results = [returned] if isinstance(returned, int) else list(returned)
            if len(results) != len(op.outputs):
                raise Malformed(f"it computes {len(results)} results, and the file lists {len(op.outputs)}")
        except UnsupportedError as error:
            self.ops[first_op:] = [replace(op, refusal=str(error))]
            return
        except Malformed as error:
            raise InvalidModelError(f"{op} is malformed: {error}") from error

        renamed: dict[int | None, int] = {}
        for result, output in zip(results, op.outputs, strict=True):
            is_new = result >= first_tensor and self.tensors[result].data is None and result not in renamed
            renamed[result if is_new else self.then("FlexIdentity", result)] = output
        for position, added in enumerate(self.ops[first_op:], first_op):
            inputs = tuple(renamed.get(index, index) for index in added.inputs)
            self.ops[position] = replace(added, inputs=inputs, outputs=tuple(renamed.get(i, i) for i in added.outputs))

    def _call(self, function: Callable[..., Any], op: Op) -> Any:
        signature = inspect.signature(function)
        parameters = signature.parameters.values()
        if not any(p.kind is p.VAR_KEYWORD for p in parameters):
            for name in sorted(op.options.keys() - {p.name for p in parameters if p.kind is p.KEYWORD_ONLY}):
                raise UnsupportedError(f"with the option {name}={op.options[name]!r:.40}")
        if any(self.tensors[index].quantization for index in op.operands + op.outputs):
            raise UnsupportedError("on quantized tensors")
        if None in op.inputs:
            raise Malformed("an operand is missing")
        check_options(op, signature)
        try:
            signature.bind(self, *op.inputs, **op.options)
        except TypeError as error:
            raise Malformed(f"it does not have the operands and options that it needs ({error})") from None
        return function(self, *op.inputs, **op.options)

    def declared(self, position: int = 0) -> Tensor:
        """A result of the operator that is being replaced."""
        if position >= len(self.op.outputs):
            raise Malformed(f"result {position} is missing")
        return self.tensors[self.op.outputs[position]]

    def then(self, name: str, /, *operands: int, dtype: Any = None, **options: Any) -> int:
        """Add an operator whose result has `dtype`, or else the type of its first operand, and no declared shape."""
        like = self.tensors[operands[0]] if dtype is None else dtype
        return self.then_many(name, operands, [like], **options)[0]

    def then_many(self, name: str, operands: Sequence[int], types: Sequence[Any], /, **options: Any) -> list[int]:
        """Each of `types` is a dtype, or a tensor that has it."""
        results = [self.new(_unshaped(each)) for each in types]
        is_custom = not name.isupper()
        all_options = options if is_custom else default_options(name) | options
        op = Op(name, tuple(operands), tuple(results), all_options, is_custom=is_custom, position=self.position)
        self.ops.append(replace(op, explicit=frozenset(options)))
        return results

    def last(self, name: str, /, *operands: int, **options: Any) -> list[int]:
        """Add an operator whose results have the types that the file declares."""
        return self.then_many(name, operands, [self.tensors[index] for index in self.op.outputs], **options)

    def number(self, value: float, like: int) -> int:
        """A scalar of the type of the tensor `like`."""
        dtype = self.tensors[like].dtype
        if dtype.kind == "O":
            raise UnsupportedError(f"on tensors of type {self.tensors[like].type_name}")
        return self.constant(value, dtype.type)

    def as_type(self, x: int, dtype: Any) -> int:
        return x if self.tensors[x].dtype == dtype else self.then("CAST", x, dtype=dtype)

    def fixed(self, index: int, what: str) -> list[int]:
        """An operand that the built-in operator has as an option."""
        values = self.values(index)
        if values is None:
            raise UnsupportedError(f"with {what} computed at run time")
        if values.dtype.kind not in "iu" or not 0 < values.size <= 64:
            raise Malformed(f"{what} must be a few integers")
        return list(values.ravel().tolist())

    def permuted(self, x: int, order: Sequence[int]) -> int:
        """A constant stays one, so that passes find it."""
        tensor = self.tensors[x]
        if tensor.data is None or tensor.data.ndim != len(order):
            return self.then("TRANSPOSE", x, self.integers(order))
        if (key := (x, *order)) not in self._transposed_constants:
            data = np.ascontiguousarray(tensor.data.transpose(order))
            self._transposed_constants[key] = self.new(
                replace(tensor, data=data, shape=data.shape, default_shape=data.shape)
            )
        return self._transposed_constants[key]


def _unshaped(like: Any) -> Tensor:
    if isinstance(like, Tensor):
        return Tensor("", like.dtype, (), type_name=like.type_name)
    return Tensor("", np.dtype(like), (), type_name=np.dtype(like).name.upper())
