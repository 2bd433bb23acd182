"""A test model under construction. `tflite_writer` shows how to use it, and writes it out."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Quantized:
    """Stands wherever a dtype does. `dtype` may be "int4".

    `scale` is a number, one for each index of `axis`, or one for each `block_size` elements of the last axis.
    """

    dtype: str
    scale: object
    zero_point: object = 0
    axis: int = 0
    block_size: int = 0


def type_name(dtype):
    """The schema's name for a dtype, a `Quantized`, or a name that NumPy lacks, such as "resource"."""
    dtype = dtype.dtype if isinstance(dtype, Quantized) else dtype
    return (dtype if isinstance(dtype, str) else np.dtype(dtype).name).upper()


def storage(dtype):
    """The NumPy type that holds a tensor's values."""
    return np.dtype({"STRING": "object", "INT4": "int8"}.get(type_name(dtype), type_name(dtype).lower()))


@dataclass(eq=False)
class Tensor:
    index: int
    name: str
    dtype: object
    shape: tuple | None = None
    """None declares no shape at all, which LiteRT accepts for what it computes."""
    data: np.ndarray | None = None
    is_variable: bool = False
    sparse: bool = False
    """Only the values that are not zero are written, as compressed rows. DENSIFY reads it."""


@dataclass
class Operator:
    name: str
    inputs: list
    outputs: list
    options: dict
    version: int
    intermediates: tuple


@dataclass
class Graph:
    name: str = "main"
    tensors: list = field(default_factory=list)
    operators: list = field(default_factory=list)
    inputs: list = field(default_factory=list)
    outputs: list = field(default_factory=list)

    def tensor(self, shape=None, dtype="float32", name=None, **fields):
        index = len(self.tensors)
        shape = None if shape is None else tuple(shape)
        self.tensors.append(Tensor(index, f"t{index}" if name is None else name, dtype, shape, **fields))
        return self.tensors[index]

    def input(self, shape, dtype="float32", name=None):
        self.inputs.append(self.tensor(shape, dtype, name))
        return self.inputs[-1]

    def constant(self, values, dtype=None, name=None, sparse=False):
        """`values` are as stored: integers, if `dtype` is quantized."""
        if dtype is None:
            dtype = np.asarray(values).dtype
            if not isinstance(values, np.ndarray | np.generic):
                dtype = {"f": "float32", "i": "int32"}.get(dtype.kind, dtype)
        data = np.asarray(values, storage(dtype))
        return self.tensor(data.shape, dtype, name, data=data, sparse=sparse)

    def variable(self, shape, dtype="float32", name=None):
        """The state of a recurrent operator."""
        return self.tensor(shape, dtype, name, is_variable=True)

    def output(self, *tensors):
        self.outputs += tensors
        return self

    def op(self, operator, /, *operands, dtype=None, shape=None, **options):
        """Add an operator with one result, which by default has the type of its first computed operand."""
        result = self.tensor(shape, self._default_type(operands) if dtype is None else dtype)
        return self.multi(operator, *operands, results=[result], **options)[0]

    def multi(self, operator, /, *operands, results, op_version=None, intermediates=(), **options):
        """Add an operator. `results` is a count, or a list of dtypes or of tensors made by `tensor`.

        A name that the schema lacks is a custom operator. Its options become a flexbuffer, or MediaPipe's struct, or
        are given as `raw_options`.
        """
        inputs = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in operands]
        if isinstance(results, int):
            results = [self._default_type(operands) for _ in range(results)]
        outputs = [result if isinstance(result, Tensor) else self.tensor(None, result) for result in results]
        version = op_version or (2 if operator == "BROADCAST_TO" else 1)  # LiteRT has no first version of that one
        self.operators.append(Operator(operator, inputs, outputs, options, version, tuple(intermediates)))
        return outputs

    @staticmethod
    def _default_type(operands):
        tensors = [x for x in operands if isinstance(x, Tensor)]
        return next((x.dtype for x in sorted(tensors, key=lambda x: x.data is not None)), "float32")
