"""A case, and the three ways to run it."""

import functools
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime

import lite2onnx
from lite2onnx.reader import read_model
from lite2onnx.verification.graphs import provenance_of
from lite2onnx_reference import Interpreter
from tests.support.litert import LiteRT
from tests.support.tflite_writer import Quantized, write


@dataclass(frozen=True)
class Example:
    graphs: tuple
    sequences: list
    """Each is a list of calls that starts from a fresh state, and each call a list of inputs."""
    open_results: bool = False
    """The shapes of the outputs depend on values, so the file must not promise them."""


@dataclass(frozen=True, eq=False)
class Case:
    id: str
    operators: tuple
    build: Callable[[np.random.Generator], Example]
    judge: str = "reference"
    """The LiteRT kernels that give the right answer, or "ours" where LiteRT cannot.

    With "tensorflow", the reference stands in, and `test_tensorflow.py` holds it to TensorFlow.
    """
    tolerance: float = 1e-5
    """For floats, as a share of the output's peak or of 1, whichever is larger."""
    steps: int = 1
    """For quantized outputs."""

    @functools.cached_property
    def example(self):
        return self.build(np.random.default_rng(zlib.crc32(self.id.encode())))

    @functools.cached_property
    def data(self):
        declare_shapes(self.example)
        return write(*self.example.graphs)

    @functools.cached_property
    def expected(self):
        if self.judge in ("ours", "tensorflow"):
            return self.in_reference()
        return self._run(lambda: LiteRT(self.data, self.judge))

    def in_reference(self):
        model = read_model(self.data)
        return self._run(lambda: functools.partial(_call, Interpreter(model)))

    def in_onnxruntime(self, **options):
        model = lite2onnx.convert(self.data, **options)
        onnx.checker.check_model(model)
        settings = onnxruntime.SessionOptions()
        settings.log_severity_level, settings.intra_op_num_threads = 4, 1
        session = onnxruntime.InferenceSession(model.SerializeToString(), settings, ["CPUExecutionProvider"])
        return self._run(lambda: _Stateful(model, session, len(self.example.graphs[0].outputs)))

    def _run(self, start):
        """The outputs of every call."""
        results = []
        for sequence in self.example.sequences:
            model = start()
            results += [model(*inputs) for inputs in sequence]
        return results

    def check(self, results, expected=None):
        tensors = self.example.graphs[0].outputs
        for call, (actual, wanted) in enumerate(zip(results, expected or self.expected, strict=True)):
            for position, (got, want, tensor) in enumerate(zip(actual, wanted, tensors, strict=True)):
                where = f"call {call}, output {position}"
                assert (got.dtype, got.shape) == (want.dtype, want.shape), where
                if isinstance(tensor.dtype, Quantized):
                    np.testing.assert_allclose(got.astype(int), want.astype(int), 0, self.steps, err_msg=where)
                elif want.dtype.kind in "fc":
                    peak = np.abs(want[np.isfinite(want) & (np.abs(want) < np.finfo(want.dtype).max)]).max(initial=1)
                    share = max(self.tolerance, float(np.finfo(want.dtype).eps))
                    np.testing.assert_allclose(got, want, 0, share * float(peak), err_msg=where)
                else:
                    np.testing.assert_array_equal(got, want, err_msg=where)


def _call(interpreter, *inputs):
    return interpreter.run(inputs)


class _Stateful:
    """An ONNX session whose extra outputs are fed to its extra inputs."""

    def __init__(self, model, session, output_count):
        self._graph, self._session, self._output_count = model.graph, session, output_count
        self._state = []
        self._complex = provenance_of(model).complex

    def __call__(self, *inputs):
        names = [value.name for value in self._graph.input]
        overridable = {value.name for value in self._session.get_overridable_initializers()}
        assert set(names[len(inputs) :]) == overridable
        inputs = [np.stack([x.real, x.imag], -1) if x.dtype.kind == "c" else x for x in inputs]
        results = self._session.run(None, dict(zip(names, [*inputs, *self._state], strict=False)))
        assert len(results) == self._output_count + len(overridable)
        for declared, result in zip(self._graph.output, results, strict=True):
            if declared.type.tensor_type.HasField("shape"):
                dims = declared.type.tensor_type.shape.dim
                assert len(dims) == result.ndim, f"{declared.name} is declared with rank {len(dims)}"
                for dim, size in zip(dims, result.shape, strict=True):
                    assert not dim.HasField("dim_value") or dim.dim_value == size, f"{declared.name} has other sizes"
        self._state = results[self._output_count :]
        named = zip(self._graph.output[: self._output_count], results, strict=False)
        return [y[..., 0] + y[..., 1] * 1j if value.name in self._complex else y for value, y in named]


def declare_shapes(example):
    """Give the main graph's results the shapes that a converter would write: sizes that vary are left open."""
    main, seen = example.graphs[0], defaultdict(list)

    def observe(position, tensor, array):
        if tensor < len(main.tensors):  # the reader adds those between the operators that it lowers to
            seen[tensor].append(array.shape)
        return array

    interpreter = Interpreter(read_model(write(*example.graphs)))
    for sequence in example.sequences:
        interpreter.reset()
        for inputs in sequence:
            interpreter.run(inputs, observe=observe)
    for index, shapes in seen.items():
        tensor = main.tensors[index]
        if tensor.shape is None:
            unknown = example.open_results and tensor in main.outputs
            tensor.shape = tuple(None if unknown or len(set(n)) > 1 else n[0] for n in zip(*shapes, strict=True))
