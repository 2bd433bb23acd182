"""Running subgraphs, and the state that lasts between runs."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from lite2onnx.errors import CancelledError, InputError, InvalidModelError, LimitError, UnsupportedError
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.model import Array, Model, Subgraph, Tensor
from lite2onnx_reference.call import State
from lite2onnx_reference.quantization import to_stored
from lite2onnx_reference.step import Step, problems

Observer: TypeAlias = Callable[[int, int, Array], Array]


class Interpreter:
    """Runs one subgraph of a model as it was read, channel-last.

    With `rounding=False`, quantized intermediates stay real numbers, only clamped to their ranges.
    """

    def __init__(
        self, model: Model, subgraph: int = 0, *, limits: Limits = DEFAULT_LIMITS, rounding: bool = True
    ) -> None:
        if not 0 <= subgraph < len(model.subgraphs):
            raise InputError(f"there is no subgraph {subgraph}; the model has {len(model.subgraphs)}")
        graphs = list(model.reachable(subgraph))
        if found := dict.fromkeys(problem for graph in graphs for problem in _problems(graph)):
            raise UnsupportedError.listing(found)
        self._programs = {
            index: _Program(graph, "" if index == subgraph else f" of subgraph {index}", rounding)
            for index, graph in enumerate(model.subgraphs)
            if graph in graphs
        }
        self._entry = subgraph
        self._calls = _count_calls(model, subgraph, {})
        self._limits = limits
        self._rounding = rounding
        self.state = State()

    def run(
        self,
        inputs: Sequence[Array],
        *,
        observe: Observer | None = None,
        before_rounding: bool = False,
        cancel: threading.Event | None = None,
        bounded: bool = True,
    ) -> list[Array]:
        """The outputs for `inputs`, both in the subgraph's order. A run that raises leaves the state as it was.

        `observe(position, tensor, array)` sees each result of the subgraph's own operators, and returns the array
        that later operators read. With `before_rounding`, a quantized result may still be real numbers then.
        With `bounded`, loops are held to `Limits.loop_trips`.
        """
        graph = self._programs[self._entry].graph
        arrays = [np.asarray(value) for value in inputs]
        if len(arrays) != len(graph.inputs):
            raise InputError(f"the model takes {len(graph.inputs)} inputs, not {len(arrays)}")
        for array, index in zip(arrays, graph.inputs, strict=True):
            if array.dtype != (tensor := graph.tensors[index]).dtype:
                raise InputError(f"the input {tensor.name!r} must be {tensor.dtype}, not {array.dtype}")
        if bounded:
            self._limits.check("loop_trips", self._calls, "the number of calls to subgraphs")

        run = _Run(self._programs, self.state.copy(), self._limits, self._rounding, cancel, bounded)
        try:
            with np.errstate(all="ignore"):
                results = run.subgraph(self._entry, arrays, observe, before_rounding)
                outputs = [
                    np.array(to_stored(result, graph.tensors[index]), order="C")
                    for result, index in zip(results, graph.outputs, strict=True)
                ]
        except MemoryError as error:
            raise LimitError("there is not enough memory for the model's tensors") from error
        self.state = run.state
        return outputs

    def reset(self) -> None:
        self.state = State()


def _used(graph: Subgraph) -> set[int]:
    return {*graph.inputs, *graph.outputs, *(index for op in graph.ops for index in op.operands + op.outputs)}


def _problems(graph: Subgraph) -> Iterator[str]:
    for op in graph.ops:
        yield from problems(op, graph)
    yield from filter(None, (graph.tensors[index].unsupported for index in sorted(_used(graph))))


def _count_calls(model: Model, index: int, known: dict[int, int]) -> int:
    """Subgraphs that call each other many times over can take for ever without any loop."""
    if index not in known:
        callees = (callee for op in model.subgraphs[index].ops for callee in op.callees)
        known[index] = sum(1 + _count_calls(model, callee, known) for callee in callees)
    return known[index]


class _Program:
    """A subgraph, with what can be worked out before it runs."""

    def __init__(self, graph: Subgraph, suffix: str, rounding: bool) -> None:
        self.graph = graph
        self.steps = [
            Step(op, graph, f"operator {position} ({op.name}){suffix}", rounding)
            for position, op in enumerate(graph.ops)
        ]
        written = {*graph.inputs, *(index for op in graph.ops for index in op.outputs)}
        self.preset = [
            index
            for index in _used(graph)
            if graph.tensors[index].is_variable or (graph.tensors[index].data is None and index not in written)
        ]
        """Variables, and tensors with no elements."""
        last_use = {index: position for position, op in enumerate(graph.ops) for index in op.operands + op.outputs}
        self.expiring: list[list[int]] = [[] for _ in graph.ops]
        for index in last_use.keys() - graph.outputs:
            self.expiring[last_use[index]].append(index)


def _initial_value(tensor: Tensor) -> Array:
    if tensor.data is not None:
        return tensor.data
    # LiteRT starts only int8 at its zero point.
    start = tensor.quantization.zero_point.flat[0] if tensor.quantization and tensor.dtype == np.int8 else 0
    return np.full(tensor.default_shape, start, tensor.dtype)


@dataclass
class _Run:
    programs: Mapping[int, _Program]
    state: State
    limits: Limits
    rounding: bool
    cancel: threading.Event | None
    bounded: bool
    trips: int = 0

    def subgraph(
        self, index: int, inputs: Sequence[Array], observe: Observer | None = None, before_rounding: bool = False
    ) -> list[Array]:
        program = self.programs[index]
        graph = program.graph
        variables = self.state.variables
        if len(inputs) != len(graph.inputs):
            raise InvalidModelError(f"subgraph {index} takes {len(graph.inputs)} inputs, and is given {len(inputs)}")
        values = {}
        for tensor in program.preset:
            remembered = variables.get((index, tensor))
            values[tensor] = _initial_value(graph.tensors[tensor]) if remembered is None else remembered
        values.update(zip(graph.inputs, inputs, strict=True))

        for position, step in enumerate(program.steps):
            self._check_cancel()
            results, written = step(self, values)
            for tensor, result in zip(step.op.outputs, results, strict=True):
                declared = graph.tensors[tensor]
                if not (before_rounding and self.rounding):
                    result = step.hold(result, declared)
                if observe and result.dtype.kind != "O":  # not a variable's handle
                    result = observe(position, tensor, result)
                written[tensor] = to_stored(result, declared) if self.rounding else result
            values.update(written)
            for tensor, value in written.items():
                if graph.tensors[tensor].is_variable:
                    variables[index, tensor] = value.copy()
            for tensor in program.expiring[position]:
                values.pop(tensor, None)
        return [values[t] if t in values else _initial_value(graph.tensors[t]) for t in graph.outputs]

    def count_trip(self) -> None:
        self._check_cancel()
        self.trips += 1
        if self.bounded:
            self.limits.check("loop_trips", self.trips, "the number of loop trips")

    def _check_cancel(self) -> None:
        if self.cancel is not None and self.cancel.is_set():
            raise CancelledError("the run was cancelled")
