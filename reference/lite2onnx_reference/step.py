"""One operator, ready to run: all that the driver does around a kernel."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lite2onnx.errors import InputError, InvalidModelError
from lite2onnx.model import ACTIVATION, Array, Op, Subgraph, Tensor
from lite2onnx.model.operands import channels_fault, holds_plain_integers
from lite2onnx.model.operators import facts
from lite2onnx_reference.blocks import BLOCK, by_table, in_blocks
from lite2onnx_reference.call import Call, Run, require
from lite2onnx_reference.failures import attributed, check_operator, check_shapes
from lite2onnx_reference.kernels.activations import ACTIVATIONS
from lite2onnx_reference.quantization import round_half_away, same_qtype, to_real, to_stored, to_unrounded
from lite2onnx_reference.registry import Kernel, Operands, find_kernel

_LARGEST_KEPT_CONSTANT = 1 << 18
"""Larger weights are dequantized for each use, so that a model takes little more memory than its file."""


def problems(op: Op, graph: Subgraph) -> Iterator[str]:
    """Whatever keeps `op` from running."""
    kernel = find_kernel(op)
    if op.refusal:
        yield f"{op.name} {op.refusal}"
        return
    if kernel is None:
        yield f"the custom operator {op.name}" if op.is_custom else f"the operator {op.name}"
        return
    for option in sorted(op.explicit):
        if kernel.takes(option) or option in kernel.ignores or option.startswith("_"):
            continue
        if option != ACTIVATION or op.options[option] not in ACTIVATIONS:
            yield f"{op.name} with {option}={op.options[option]!r:.60}"
    computes_reals = kernel.values == "real" and not kernel.takes_complex and facts(op.name).complex == "no"
    if computes_reals and any(graph.tensors[index].dtype.kind == "c" for index in op.operands):
        yield f"{op.name} on complex numbers"
    if kernel.refuses and (form := kernel.refuses(op, _operands(op, graph))):
        yield f"{op.name} {form}"


def _operands(op: Op, graph: Subgraph) -> Operands:
    operands = [None if index is None else graph.tensors[index] for index in op.inputs]
    while operands and operands[-1] is None:
        operands.pop()
    for position, tensor in enumerate(operands):
        if tensor and tensor.quantization and holds_plain_integers(op, position):
            operands[position] = replace(tensor, quantization=None)
    return operands


class Step:
    def __init__(self, op: Op, graph: Subgraph, where: str, rounding: bool) -> None:
        kernel = find_kernel(op)
        assert kernel is not None
        self.op = op
        self._graph = graph
        self._kernel: Kernel = kernel
        self._where = where
        self.hold = to_stored if rounding else to_unrounded
        """Gives a result the form in which later operators find it."""
        self._options = {name: value for name, value in op.options.items() if kernel.takes(name)}
        self._activation = "NONE" if ACTIVATION in self._options else op.activation
        self._results = [graph.tensors[index] for index in op.outputs]
        self._constants: dict[int, Array] = {}
        with attributed(where, kernel):
            operands = _operands(op, graph)
            check_operator(op, graph, kernel, operands, self._options)
            self._operands = kernel.reads(operands) if kernel.reads else operands
        self._relabelled = self._operands[0] if kernel.relabels and not self._keeps_qtype() else None
        """An operand whose integers are read by the result's scale."""
        if (x := self._relabelled) and x.dtype.kind in "iu":
            self._operands = [replace(x, quantization=self._results[0].quantization), *self._operands[1:]]
        self._real = kernel.values == "real" or (kernel.values == "stored" and not rounding and self._keeps_qtype())
        quantized = [x.quantization for x in (*self._operands, *self._results) if x and x.quantization]
        is_complete = all(self._operands) and len(self._results) == 1
        self._is_elementwise = kernel.broadcasts and is_complete and all(each.per_tensor for each in quantized)

    def _keeps_qtype(self) -> bool:
        """Whether moving real numbers comes to the same as moving the integers that stand for them."""
        sources = [tensor for tensor in self._operands if tensor and tensor.quantization]
        targets = [tensor for tensor in self._results if tensor.quantization]
        return bool(sources and targets) and all(same_qtype(tensor, targets[0]) for tensor in sources + targets)

    def __call__(self, run: Run, values: dict[int, Array]) -> tuple[list[Array], dict[int, Array]]:
        """The results, which may not be rounded yet, and the new values of variables by tensor index."""
        with attributed(self._where, self._kernel):
            call = Call(run, self._graph, self.op)
            if large := self._large_elementwise_operands(values):
                return [self._compute_elementwise(large, call)], {}
            operands = [self._read(position, values) for position in range(len(self._operands))]
            results = self._compute(operands, call)
            updates = {}
            for position, value in call.updates.items():
                index = self.op.inputs[position]
                if index is not None and (tensor := self._graph.tensors[index]).is_variable:
                    updates[index] = self.hold(self._checked(value, tensor), tensor)
            return results, updates

    def _compute(self, operands: Sequence[Any], call: Call) -> list[Array]:
        check_shapes(self.op, operands)
        if self._kernel.broadcasts:
            _check_broadcast(operands, call)
        context = {"call": call} if self._kernel.takes_call else {}
        returned = self._kernel.function(*operands, **self._options, **context)
        results = list(returned) if isinstance(returned, tuple | list) else [returned]
        if len(results) != len(self._results):
            raise InvalidModelError(f"it computes {len(results)} results, and the model expects {len(self._results)}")
        if self._activation != "NONE" and results:
            results[0] = ACTIVATIONS[self._activation](results[0])
        return list(map(self._checked, results, self._results))

    def _large_elementwise_operands(self, values: dict[int, Array]) -> list[Array]:
        """The operands as they are held, if there is time to gain by taking them a part at a time. Else nothing."""
        if not self._is_elementwise:
            return []
        operands = [values.get(index, self._graph.tensors[index].data) for index in self.op.operands]
        arrays = [operand for operand in operands if operand is not None]
        shapes = {x.shape for x in arrays if x.size != 1}
        if len(shapes) != 1 or math.prod(shapes.pop()) <= BLOCK:
            return []
        return arrays

    def _compute_elementwise(self, arrays: Sequence[Array], call: Call) -> Array:
        tensors = [tensor for tensor in self._operands if tensor]

        def compute(*parts: Array) -> Array:
            (result,) = self._compute(list(map(self._as_operand, parts, tensors)), call)
            return result

        if len(arrays) == 1 and tensors[0].quantization and arrays[0].dtype.itemsize == 1:
            return by_table(lambda x: self.hold(compute(x), self._results[0]), arrays[0])
        return in_blocks(compute, *arrays)

    def _read(self, position: int, values: dict[int, Array]) -> Any:
        tensor = self._operands[position]
        index = self.op.inputs[position]
        if tensor is None or index is None:
            return None
        if index in values and self._relabelled and position == 0:
            return self._as_operand(to_stored(values[index], self._relabelled), tensor)
        if index in values:
            return self._as_operand(values[index], tensor)
        if position in self._constants:
            return self._constants[position]
        assert tensor.data is not None
        constant = _read_only(self._as_operand(tensor.data, tensor))
        if constant.size <= _LARGEST_KEPT_CONSTANT:
            self._constants[position] = constant
        return constant

    def _as_operand(self, value: Array, tensor: Tensor) -> Array:
        if self._kernel.values == "untouched":
            return value
        value = to_real(value, tensor) if self._real else to_stored(value, tensor)
        return _read_only(value) if self._kernel.from_user else value

    def _checked(self, result: Any, tensor: Tensor) -> Array:
        """A result of the type that the file declares, or in real numbers if that is quantized."""
        value = np.array(result) if self._kernel.from_user else np.asarray(result)
        if value.dtype.kind == "U":  # how NumPy takes a single string that indexing has given
            value = np.array(result, object)
        if value.dtype.kind == "f" and tensor.quantization:
            if fault := channels_fault(tensor, value.shape):
                raise InputError(fault)
            return value
        is_mean_of_integers = self._kernel.relabels and value.dtype.kind == "f" and tensor.dtype.kind in "iu"
        if is_mean_of_integers and tensor.dtype.itemsize <= 2:
            return round_half_away(value).astype(tensor.dtype)
        value = to_stored(value, tensor)
        if value.dtype != tensor.dtype:
            raise InvalidModelError(f"it computes {value.dtype}, and the model expects {tensor.dtype}")
        return value


def _check_broadcast(operands: Sequence[Array], call: Call) -> None:
    first, *others = operands
    for other in others:
        require(other.dtype == first.dtype, f"its operands mix {first.dtype} and {other.dtype}")
    if any(other.shape != first.shape for other in others):
        call.check_size(np.broadcast_shapes(*(operand.shape for operand in operands)), first.dtype)


def _read_only(value: Array) -> Array:
    view = value.view()
    view.flags.writeable = False
    return view
