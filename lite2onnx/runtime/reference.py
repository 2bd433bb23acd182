"""`Reference`: a model in pure NumPy."""

import threading
from dataclasses import replace
from typing import Any, Unpack

from numpy.typing import ArrayLike

from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.model import Array
from lite2onnx.model.interface import TensorInfo
from lite2onnx.options import InterfaceOptions, Options
from lite2onnx.program import Program, load
from lite2onnx.reader import Source
from lite2onnx.runtime.seeds import SeededNoise
from lite2onnx.translate.provenance import StatePair
from lite2onnx.verification.arguments import bind
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx.verification.sessions import State, Variables

_MEMORY = StatePair("\0before", "\0after")
"""All the reference's variables travel as one, under names that no tensor has."""


class _ReferenceSession:
    def __init__(self, reference: ReferenceModel) -> None:
        self._reference = reference

    def run(self, inputs: dict[str, Any], cancel: threading.Event | None = None) -> dict[str, Any]:
        reference = self._reference
        reference.reset()
        reference.interpreter.state = inputs.get(_MEMORY.input, reference.interpreter.state)
        results = reference.run([inputs[info.name] for info in reference.inputs], cancel=cancel, bounded=False)
        outputs = {info.name: result for info, result in zip(reference.outputs, results, strict=True)}
        return {**outputs, _MEMORY.output: reference.interpreter.state}

    def close(self) -> None:
        """Nothing is held but memory."""


def open_reference(reference: ReferenceModel) -> State:
    """The reference for callers' own inputs: one call at a time, and with no bound on loops."""
    inputs = [info.name for info in reference.inputs]
    outputs = [info.name for info in reference.outputs]
    return State(_ReferenceSession(reference), inputs, outputs, [_MEMORY])


def forget_variable_tensors(variables: Variables, subgraph: int) -> None:
    """Reset the state of a subgraph's recurrent layers, and leave the resource variables."""
    with variables.lock:
        values: dict[Any, Any] = variables.values
        if memory := values.get(_MEMORY.input):
            values = memory.variables
        for variable in [key for key in values if key[0] == subgraph]:
            del values[variable]


def check_batch(program: Program) -> None:
    """Refuse `batch=` where `convert` does. Run one sample at a time, a model that mixes samples would seem to work."""
    if program.options.batch:
        # Imported only now, because all else here works without the translator.
        from lite2onnx.conversion import translate
        from lite2onnx.targets import PLAIN

        translate(replace(program, options=replace(program.options, precision="float32", opset=None)), PLAIN)


class Reference:
    """Runs a TFLite model in NumPy, with neither the translator nor ONNX Runtime. Slow, and easy to trust."""

    __module__ = "lite2onnx"

    def __init__(
        self,
        source: Source,
        *,
        limits: Limits = DEFAULT_LIMITS,
        seed: int | None = None,
        **options: Unpack[InterfaceOptions],
    ) -> None:
        program = load(source, Options.checked(options), limits)
        if program.options.quantize:
            from lite2onnx.conversion.quantizer import quantized  # only now, since it needs the translator

            program = quantized(program)
        self._reference = ReferenceModel(program)
        check_batch(program)
        self._state = open_reference(self._reference)
        self._noise = SeededNoise(self._reference, seed)

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return self._reference.own_inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return self._reference.outputs

    def run(self, /, *args: ArrayLike, cancel: threading.Event | None = None, **kwargs: ArrayLike) -> dict[str, Array]:
        """Inputs go by position or by name. The outputs come by name, in the model's order."""
        outputs = self._state.run(self._noise.added_to(bind(self.inputs, args, kwargs)), cancel)
        return {info.name: output for info, output in zip(self.outputs, outputs, strict=True)}

    def reset(self) -> None:
        """Clear recurrent state, and start the random numbers of a `seed` again."""
        self._noise.restart()
        self._state.reset()
