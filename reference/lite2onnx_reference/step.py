"""One operator, ready to run: all that the driver does around a kernel."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lite2onnx.errors import InputError, InvalidModelError, LimitError, Lite2OnnxError
from lite2onnx.model import Array, Op, Subgraph, Tensor
from lite2onnx_reference.call import Call, Run, require
from lite2onnx_reference.kernels.activations import ACTIVATIONS
from lite2onnx_reference.quantization import same_grid, to_real, to_stored, to_unrounded
from lite2onnx_reference.registry import Kernel, Operands, find_kernel

_ACTIVATION = "fused_activation_function"


def problems(op: Op, graph: Subgraph) -> Iterator[str]:
    """Whatever keeps `op` from running."""
    kernel = find_kernel(op)
    if kernel is None:
        yield f"the custom operator {op.name}" if op.is_custom else f"the operator {op.name}"
        return
    for option in sorted(op.explicit):
        if kernel.takes(option) or option in kernel.ignores or option.startswith("_"):
            continue
        if option != _ACTIVATION or op.options[option] not in ACTIVATIONS:
            yield f"{op.name} with {option}={op.options[option]!r:.60}"
    computes_reals = kernel.values == "real" and not kernel.takes_complex
    if computes_reals and any(graph.tensors[index].dtype.kind == "c" for index in op.operands):
        yield f"{op.name} on complex numbers"
    if kernel.refuses and (form := kernel.refuses(op, _operands(op, graph))):
        yield f"{op.name} {form}"


def _operands(op: Op, graph: Subgraph) -> Operands:
    operands = [None if index is None else graph.tensors[index] for index in op.inputs]
    while operands and operands[-1] is None:
        operands.pop()
    return operands


class Step:
    def __init__(self, op: Op, graph: Subgraph, where: str, rounding: bool) -> None:
        kernel = find_kernel(op)
        assert kernel is not None
        self.op = op
        self._graph = graph
        self._kernel: Kernel = kernel
        self._where = where
        self._hold = to_stored if rounding else to_unrounded
        self._options = {name: value for name, value in op.options.items() if kernel.takes(name)}
        self._activation = "NONE" if _ACTIVATION in self._options else op.options.get(_ACTIVATION, "NONE")
        self._results = [graph.tensors[index] for index in op.outputs]
        self._constants: dict[int, Array] = {}
        with self._context():
            operands = _operands(op, graph)
            self._operands = kernel.reads(operands) if kernel.reads else operands
            if kernel.averages and rounding and (x := operands[0]) and x.quantization:
                self._operands = [replace(x, quantization=self._results[0].quantization), *operands[1:]]
            kernel.signature.bind(*operands, **self._options, **({"call": None} if kernel.takes_call else {}))
        self._real = kernel.values == "real" or (kernel.values == "stored" and not rounding and self._keeps_grid())

    def _keeps_grid(self) -> bool:
        """Whether moving real numbers comes to the same as moving the integers that stand for them."""
        sources = [tensor for tensor in self._operands if tensor and tensor.quantization]
        targets = [tensor for tensor in self._results if tensor.quantization]
        return bool(sources and targets) and all(same_grid(tensor, targets[0]) for tensor in sources + targets)

    def __call__(self, run: Run, values: dict[int, Array]) -> tuple[list[Array], dict[int, Array]]:
        """The results, and the new values of variables by tensor index."""
        with self._context():
            call = Call(run, self._graph, self.op)
            operands = [self._read(position, values) for position in range(len(self._operands))]
            if self._kernel.broadcasts:
                _check_broadcast(operands, call)
            returned = self._kernel.function(
                *operands, **self._options, **({"call": call} if self._kernel.takes_call else {})
            )
            results = list(returned) if isinstance(returned, tuple | list) else [returned]
            if len(results) != len(self._results):
                raise InvalidModelError(
                    f"it computes {len(results)} results, and the model expects {len(self._results)}"
                )
            if self._activation != "NONE" and results:
                results[0] = ACTIVATIONS[self._activation](results[0])
            updates = {
                index: self._finish(value, self._graph.tensors[index])
                for position, value in call.updates.items()
                if (index := self.op.inputs[position]) is not None and self._graph.tensors[index].is_variable
            }
            return list(map(self._finish, results, self._results)), updates

    def _read(self, position: int, values: dict[int, Array]) -> Any:
        tensor, index = self._operands[position], self.op.inputs[position]
        if tensor is None or index is None:
            return None
        if index in values:
            return self._as_operand(values[index], tensor)
        if position not in self._constants:
            assert tensor.data is not None
            self._constants[position] = _read_only(self._as_operand(tensor.data, tensor))
        return self._constants[position]

    def _as_operand(self, value: Array, tensor: Tensor) -> Array:
        if self._kernel.values == "untouched":
            return value
        value = to_real(value, tensor) if self._real else to_stored(value, tensor)
        return _read_only(value) if self._kernel.from_user else value

    def _finish(self, result: Any, tensor: Tensor) -> Array:
        value = np.array(result) if self._kernel.from_user else np.asarray(result)
        if not (value.dtype == tensor.dtype or (value.dtype.kind == "f" and tensor.quantization)):
            value = to_stored(value, tensor)
            if value.dtype != tensor.dtype:
                raise InvalidModelError(f"it computes {value.dtype}, and the model expects {tensor.dtype}")
        return self._hold(value, tensor)

    @contextlib.contextmanager
    def _context(self) -> Iterator[None]:
        """Turn any failure into one of our errors, which names the operator."""
        try:
            yield
        except Lite2OnnxError as error:
            error.args = (f"{self._where}: {error}",)
            raise
        except MemoryError as error:
            raise LimitError(f"{self._where}: there is not enough memory") from error
        except (ArithmeticError, LookupError, ValueError) as error:
            raise InputError(f"{self._where}: its operands and options do not fit together: {error}") from error
        except Exception as error:
            what = "its kernel failed" if self._kernel.from_user else "it is malformed"
            raise InvalidModelError(f"{self._where}: {what}: {error}") from error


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
