"""The notation for cases of one operator.

    grid("CONV_2D", [(feed(B, H, W, 3), const(5, 3, 2, 3), const(5))], padding=["SAME", "VALID"], stride_h=1, ...)

Each tuple of operands is tried with each combination of the options that are lists. Variants follow by themselves:

    conv      rank-4 inputs come out of a convolution, so the translator has them channel-first
    open      sizes such as B, H and W are left open in the file, and run at two values
    runtime   each `param` is an input instead of a constant
"""

import functools
import itertools
from dataclasses import dataclass, replace

import numpy as np

from tests.operators.dtypes import F32, I8, I32, U8
from tests.operators.harness import Case, Example
from tests.support.tflite_writer import Graph, Quantized, storage

ACTIVATIONS = ["NONE", "RELU", "RELU6", "RELU_N1_TO_1"]
_CALLS_WITH_STATE = 3


class Open(int):
    """A size that the open variant also runs at `other`."""

    def __new__(cls, size, other):
        self = super().__new__(cls, size)
        self.other = other
        return self


B, H, W = Open(2, 1), Open(7, 10), Open(8, 5)


@dataclass(frozen=True)
class Operand:
    role: str
    shape: tuple
    dtype: object = F32
    within: tuple | None = None
    """The range of the values as stored, inclusive."""
    among: tuple | None = None
    values: object = None

    def draw(self, rng, resized=False):
        dtype = storage(self.dtype)
        shape = [size.other if resized and isinstance(size, Open) else int(size) for size in self.shape]
        if self.values is not None:
            return np.asarray(self.values, dtype)
        if self.among is not None:
            return np.asarray(rng.choice(np.array(self.among, dtype), shape))
        if dtype.kind in "fc":
            real, imaginary = rng.uniform(*self.within or ((-3, 3) if self.role == "feed" else (-1, 1)), (2, *shape))
            return np.asarray(real + 1j * imaginary if dtype.kind == "c" else real, dtype)
        return np.asarray(rng.integers(*self.within or self._integer_range(), shape, endpoint=True), dtype)

    def _integer_range(self):
        dtype = storage(self.dtype)
        if not isinstance(self.dtype, Quantized):
            return {"b": (0, 1), "u": (0, 40), "i": (-20, 20)}[dtype.kind]
        if self.dtype.dtype == "int4":
            return -7, 7
        if dtype.itemsize > 2:
            return -3000, 3000
        # Signed weights are symmetric.
        return np.iinfo(dtype).min + (self.role == "const" and dtype.kind == "i"), np.iinfo(dtype).max


def feed(*shape, of=F32, within=None, among=None):
    """An input with random values."""
    return Operand("feed", shape, of, within, among)


def const(*shape, of=F32, within=None, among=None):
    """A constant with random values."""
    return Operand("const", shape, of, within, among)


def given(values, of=F32):
    """An input with these values."""
    return Operand("feed", np.shape(values), of, values=values)


def fixed(values, of=I32):
    """A constant with these values."""
    return Operand("const", np.shape(values), of, values=values)


def param(values, of=I32):
    """A constant that LiteRT also takes at run time."""
    return Operand("param", np.shape(values), of, values=values)


def variable(*shape, of=F32):
    return Operand("variable", shape, of)


def intermediate(of=F32):
    return Operand("intermediate", (0,), of)


def to(*dtypes):
    """The types of the results. Without it there is one, of the type of the first input."""
    return Operand("results", (), dtypes)


def grid(operator, operand_sets, *, judge="reference", tolerance=1e-5, steps=1, open_results=False, **options):
    """An option whose name is a keyword here has an underscore after it."""
    axes = {
        name.removesuffix("_"): values if isinstance(values, list) else [values] for name, values in options.items()
    }
    cases = []
    for operands in operand_sets:
        for number, values in enumerate(itertools.product(*axes.values())):
            chosen = dict(zip(axes, values, strict=True))
            words = [operator, *_abridged(map(_describe, operands)), *(f"{k}={v}" for k, v in chosen.items())]
            for variant in _variants(operands, first=number == 0):
                build = functools.partial(_build, operator, operands, chosen, variant, open_results)
                name = "-".join([*words, *variant]).replace(" ", "")
                cases.append(Case(name, (operator,), build, judge, tolerance, steps))
    return cases


def flex(operator, operand_sets, **keywords):
    """Cases of one of TensorFlow's operators. It judges those in which the operator stands alone."""
    cases = grid(f"Flex{operator}", operand_sets, judge="tensorflow", **keywords)
    return [replace(case, judge="ours") if case.id.endswith(("-conv", "-convs")) else case for case in cases]


def _abridged(words):
    for word, run in itertools.groupby(words):
        count = len(list(run))
        yield word if count == 1 else f"{word}*{count}"


def _type_label(dtype):
    if not isinstance(dtype, Quantized):
        return dtype
    return f"q{dtype.dtype}" + ("blocks" if dtype.block_size else "axis" if np.size(dtype.scale) > 1 else "")


def _describe(operand):
    if operand is None:
        return "_"
    if operand.role == "results":
        return "to:" + ",".join(map(_type_label, operand.dtype))
    label = "" if operand.dtype == F32 else _type_label(operand.dtype)
    if operand.values is not None and np.size(operand.values) <= 8 and operand.role != "feed":
        return ("" if operand.dtype == I32 else label) + str(np.asarray(operand.values).tolist())
    return f"{operand.role[0]}{label}({'x'.join(str(int(size)) for size in operand.shape)})"


def _is_image(operand):
    kind = operand.dtype == F32 or (isinstance(operand.dtype, Quantized) and operand.dtype.dtype in (I8, U8))
    if operand.role != "feed" or len(operand.shape) != 4:
        return False
    return kind and 0 not in operand.shape and not isinstance(operand.shape[3], Open)


def _variants(operands, first):
    present = [operand for operand in operands if operand]
    images = [operand for operand in present if _is_image(operand)]
    sizes = [size for operand in present if operand.role == "feed" for size in operand.shape]
    yield ()
    if images and (first or images[0].dtype == F32):
        yield ("conv",)
    if len(images) > 1 and first:
        yield ("convs",)
    if any(isinstance(size, Open) for size in sizes):
        yield ("open", "conv") if images and first else ("open",)
    if any(operand.role == "param" for operand in present):
        yield ("runtime", "conv") if images and first else ("runtime",)


def _rotate_channels(graph, x):
    """A convolution that changes no value, so that ties and domains survive it."""
    channels = x.shape[3]
    weights, bias = np.roll(np.eye(channels), 1, 0).reshape(channels, 1, 1, channels), np.zeros(channels)
    types = (Quantized(x.dtype.dtype, 1.0), Quantized(I32, x.dtype.scale)) if x.dtype != F32 else (F32, F32)
    constants = map(graph.constant, (weights, bias), types)
    return graph.op("CONV_2D", x, *constants, padding="VALID", stride_h=1, stride_w=1)


def _build(operator, operands, options, variant, open_results, rng):
    graph, fed, tensors, intermediates = Graph(), [], [], []
    results = [next((o.dtype for o in operands if o and o.role == "feed"), F32)]
    convolutions = len(operands) if "convs" in variant else int("conv" in variant)
    for operand in operands:
        if operand is None:
            tensors.append(None)
        elif operand.role == "results":
            results = list(operand.dtype)
        elif operand.role == "intermediate":
            intermediates.append(graph.tensor(operand.shape, operand.dtype))
        elif operand.role == "variable":
            tensors.append(graph.variable(operand.shape, operand.dtype))
        elif operand.role == "feed" or (operand.role == "param" and "runtime" in variant):
            convolved = _is_image(operand) and convolutions > 0
            shape = [None if "open" in variant and isinstance(size, Open) else int(size) for size in operand.shape]
            x = graph.input(shape, operand.dtype)
            tensors.append(_rotate_channels(graph, x) if convolved else x)
            convolutions -= convolved
            fed.append(operand)
        else:
            tensors.append(graph.constant(operand.draw(rng), operand.dtype))
    # Scales along an axis need the axis declared.
    results = [graph.tensor(tensors[0].shape, t) if _type_label(t).endswith("axis") else t for t in results]
    graph.output(*graph.multi(operator, *tensors, results=results, intermediates=intermediates, **options))

    calls = _CALLS_WITH_STATE if any(tensor.is_variable for tensor in graph.tensors) else 1
    sequences = [
        [[operand.draw(rng, resized) for operand in fed] for _ in range(calls)]
        for resized in ((False, True) if "open" in variant else (False,))
    ]
    return Example((graph,), sequences, open_results or "runtime" in variant)


def exactly_quantizable(*shape):
    """Floats that lose nothing when LiteRT's hybrid kernels round them to 8 bits, as we do not."""
    return feed(*shape, among=(0, 1.5))
