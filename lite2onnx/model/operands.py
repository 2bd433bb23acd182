"""What each operator takes: how many operands, of which types and shapes.

The translator and the reference both check this first, so that their functions may rely on it. Rules that relate one
operand to another, or depend on values, are the functions' own.
"""

import inspect
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lite2onnx.errors import Malformed
from lite2onnx.model import Op, Shape, Subgraph, Tensor
from lite2onnx.model.operators import facts

_OPAQUE_KINDS = {"RESOURCE": "h", "VARIANT": "l"}


@dataclass(frozen=True)
class Form:
    """What one operand may be."""

    description: str
    kinds: str
    """NumPy's letters for kinds of dtype, "q" for quantized integers, "h" for a handle and "l" for a TensorList."""
    least_rank: int = 0
    most_rank: float = math.inf
    size: int | None = None
    is_optional: bool = False

    def of_rank(self, least: int, most: float | None = None) -> "Form":
        return replace(self, least_rank=least, most_rank=least if most is None else most)

    def from_rank(self, least: int) -> "Form":
        return self.of_rank(least, math.inf)

    def of_size(self, size: int) -> "Form":
        return replace(self, size=size)

    @property
    def optional(self) -> "Form":
        return replace(self, is_optional=True)

    def takes_type(self, tensor: Tensor) -> bool:
        if tensor.quantization and "q" in self.kinds:
            return True
        return _OPAQUE_KINDS.get(tensor.type_name, tensor.dtype.kind) in self.kinds

    def shape_fault(self, shape: Shape) -> str | None:
        if len(shape) < self.least_rank:
            return f"has rank {len(shape)}, and needs at least {self.least_rank}"
        if len(shape) > self.most_rank:
            return f"has rank {len(shape)}, and may have at most {self.most_rank}"
        if self.size is not None and None not in shape and math.prod(size or 0 for size in shape) != self.size:
            return f"has the shape {list(shape)}, and needs a size of {self.size}"
        return None


REAL = Form("float or quantized", "fq")
INTEGER = Form("an integer", "iu")
NUMBER = Form("a real number", "fiu")
BOOLEAN = Form("bool", "b")
BITS = Form("an integer or bool", "biu")
PLAIN = Form("a real number or bool", "bfiu")
DATA = Form("a number or bool", "bcfiu")
COMPLEX = Form("complex", "c")
HANDLE = Form("a variable's handle", "h")
LIST = Form("a TensorList", "l")
ANYTHING = Form("anything", "bcfhilu")


@dataclass(frozen=True)
class _Rule:
    forms: tuple[Form, ...]
    rest: Form | None
    results: int | None

    def form(self, position: int) -> Form | None:
        return self.forms[position] if position < len(self.forms) else self.rest


_RULES: dict[str, _Rule] = {}
_OPTION_TYPES: dict[object, type | tuple[type, ...]] = {bool: (int, float), int: int, float: (int, float), str: str}


def takes(names: str, *forms: Form, rest: Form | None = None, results: int | None = 1) -> None:
    """The operators `names`, which white space separates, take operands of `forms`, then any number of `rest`.

    `results=None` leaves the number of results to the operator's function.
    """
    _RULES.update(dict.fromkeys(names.split(), _Rule(forms, rest, results)))


def withdraw(name: str) -> None:
    del _RULES[name]


def check_types(op: Op, graph: Subgraph) -> None:
    """Raise `Malformed` for an operand that is missing, surplus or of the wrong type."""
    if (rule := _RULES.get(op.name)) is None:
        return
    if rule.results not in (None, len(op.outputs)):
        raise Malformed(f"it computes {rule.results} results, and the file lists {len(op.outputs)}")
    for position, tensor in enumerate(_operands(op, graph, len(rule.forms))):
        form = rule.form(position)
        if tensor is None:
            if form and not form.is_optional:
                raise Malformed(f"operand {position} is missing")
        elif form is None:
            raise Malformed(f"it has too many operands: {len(op.inputs)}, where it takes {len(rule.forms)}")
        elif not form.takes_type(tensor):
            raise Malformed(f"operand {position} is {tensor.type_name or tensor.dtype}, not {form.description}")
    _check_precision(op, graph)


def _check_precision(op: Op, graph: Subgraph) -> None:
    """Arithmetic gives floats as wide as it takes. Only a conversion changes that."""
    known = facts(op.name)
    if known.work in ("none", "unknown") or known.unpacks or op.name == "CAST" or not op.outputs:
        return
    x = op.inputs[known.data] if known.data < len(op.inputs) else None
    if x is None:
        return
    taken = graph.tensors[x].dtype
    given = graph.tensors[op.outputs[0]].dtype
    if taken.kind == given.kind == "f" and taken != given:
        raise Malformed(f"it computes on {taken}, and the file declares a {given} result")


def check_options(op: Op, function: inspect.Signature) -> None:
    """A custom operator's options have whatever types its file gives them. They must be the annotated ones."""
    if not op.is_custom:
        return
    for name, value in op.options.items():
        parameter = function.parameters.get(name)
        if parameter and not _is_instance(value, parameter.annotation):
            raise Malformed(f"its option {name} is {value!r:.40}, which is of the wrong type")


def _is_instance(value: object, annotation: object) -> bool:
    if annotation == tuple[int, ...]:
        return isinstance(value, tuple) and all(isinstance(entry, int) for entry in value)
    return isinstance(value, _OPTION_TYPES.get(annotation, object))


def holds_data(op: Op, position: int) -> bool:
    """Whether the operand is known to be more than indices, sizes or axes."""
    form = _form(op, position)
    return form is not None and "f" in form.kinds and position != facts(op.name).shape


def holds_plain_integers(op: Op, position: int) -> bool:
    """Whether the operand is indices, sizes or the like, on which a scale means nothing."""
    form = _form(op, position)
    return form is not None and form.kinds == INTEGER.kinds


def _form(op: Op, position: int) -> Form | None:
    rule = _RULES.get(op.name)
    return rule.form(position) if rule else None


def shape_fault(op: Op, shapes: Sequence[Shape | None]) -> str | None:
    """What is wrong with the shapes that the operands really have. Those that the file declares are not binding."""
    if (rule := _RULES.get(op.name)) is None:
        return None
    for position, shape in enumerate(shapes):
        form = rule.form(position)
        if form and shape is not None and (fault := form.shape_fault(shape)):
            return f"operand {position} {fault}"
    return None


def _operands(op: Op, graph: Subgraph, at_least: int) -> Iterator[Tensor | None]:
    for index in op.inputs:
        yield None if index is None else graph.tensors[index]
    yield from [None] * (at_least - len(op.inputs))


_ONE_INTEGER = INTEGER.of_size(1)
_ONE_NUMBER = NUMBER.of_size(1)
_ONE_REAL = REAL.of_size(1)
_ONE_VALUE = DATA.of_size(1)
_IMAGE = REAL.of_rank(4)
_VOLUME = REAL.of_rank(5)
_MATRIX = REAL.of_rank(2)
_BIAS = Form("float or a signed integer", "fi").optional

# Elementwise.
takes("ABS CEIL FLOOR NEG ROUND SIGN SQUARE RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 BUCKETIZE", NUMBER)
takes("QUANTIZE DEQUANTIZE", NUMBER)
takes("COS ELU EXP FAKE_QUANT GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC RSQRT SIN SQRT TANH", REAL)
takes("DIV FLOOR_DIV FLOOR_MOD POW SQUARED_DIFFERENCE SUB", NUMBER, NUMBER)
takes("ADD EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL MAXIMUM MINIMUM NOT_EQUAL", PLAIN, PLAIN)
takes("ADD_N", NUMBER, rest=NUMBER)
takes("ATAN2 PRELU", REAL, REAL)
takes("MUL", DATA, DATA)
takes("BITWISE_XOR RIGHT_SHIFT", INTEGER, INTEGER)
takes("LOGICAL_NOT", BOOLEAN)
takes("LOGICAL_AND LOGICAL_OR", BOOLEAN, BOOLEAN)
takes("SELECT SELECT_V2", BOOLEAN, DATA, DATA)
takes("BITCAST DENSIFY WHERE ZEROS_LIKE", PLAIN)
takes("CAST", DATA)
takes("COMPLEX_ABS IMAG REAL", COMPLEX)

# Convolutions and products of matrices.
takes("CONV_2D DEPTHWISE_CONV_2D Convolution2DTransposeBias", _IMAGE, _IMAGE, _BIAS)
takes("CONV_3D", _VOLUME, _VOLUME, _BIAS)
takes("TRANSPOSE_CONV", INTEGER.of_size(4), _IMAGE, _IMAGE, _BIAS)
takes("CONV_3D_TRANSPOSE", INTEGER.of_size(5), _VOLUME, _VOLUME, _BIAS)
takes("FULLY_CONNECTED", NUMBER, NUMBER.of_rank(2), _BIAS)
takes("BATCH_MATMUL", NUMBER.from_rank(2), NUMBER.from_rank(2))

# Recurrent cells. Which of an LSTM's operands may be left out depends on the others.
_RNN_CELL = _MATRIX, _MATRIX, REAL, REAL
_SEQUENCE = REAL.of_rank(2, 3)

takes("RNN UNIDIRECTIONAL_SEQUENCE_RNN", _SEQUENCE, *_RNN_CELL)
takes("BIDIRECTIONAL_SEQUENCE_RNN", _SEQUENCE, *_RNN_CELL * 2, *[REAL.optional] * 3, results=None)
takes("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", REAL.from_rank(1), *[NUMBER.optional] * 23, results=None)
takes("BIDIRECTIONAL_SEQUENCE_LSTM", _SEQUENCE, *[NUMBER.optional] * 47, results=None)
takes("SVDF", _MATRIX, _MATRIX, _MATRIX, _BIAS, REAL)

# Images.
takes("AVERAGE_POOL_2D L2_POOL_2D", _IMAGE)
takes("MAX_POOL_2D", NUMBER.of_rank(4))
takes("RESIZE_BILINEAR", NUMBER.of_rank(4), INTEGER.of_size(2))
takes("RESIZE_NEAREST_NEIGHBOR", PLAIN.of_rank(4), INTEGER.of_size(2))
takes("DEPTH_TO_SPACE SPACE_TO_DEPTH", DATA.of_rank(4))
takes("BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND", DATA.from_rank(2), INTEGER, INTEGER)

# Along axes.
takes("MEAN REDUCE_PROD SUM", NUMBER, INTEGER)
takes("REDUCE_MAX REDUCE_MIN", PLAIN, INTEGER)
takes("REDUCE_ALL REDUCE_ANY", BOOLEAN, INTEGER)
takes("REDUCE_WINDOW", PLAIN, PLAIN.of_size(1), INTEGER, INTEGER, INTEGER)
takes("ARG_MAX ARG_MIN", PLAIN.from_rank(1), _ONE_INTEGER)
takes("CUMSUM", NUMBER.from_rank(1), _ONE_INTEGER)
takes("L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION LOG_SOFTMAX SOFTMAX", REAL.from_rank(1))
takes("TOPK_V2", NUMBER.from_rank(1), _ONE_INTEGER, results=2)
takes("UNIQUE", NUMBER.of_rank(1), results=2)
takes("RFFT2D", REAL.from_rank(2), INTEGER.of_size(2))
takes("SEGMENT_SUM", NUMBER.from_rank(1), Form("a signed integer", "i").of_rank(1))
takes("UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD", NUMBER, INTEGER, _ONE_INTEGER)
takes("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN", NUMBER, INTEGER, _ONE_INTEGER)

# Shapes and slices.
takes("RANK SHAPE SQUEEZE", DATA)
takes("RESHAPE", DATA, PLAIN.optional)  # an operand that is no vector of integers gives way to the option
takes("EXPAND_DIMS", DATA, _ONE_INTEGER)
takes("BROADCAST_TO MIRROR_PAD REVERSE_V2 TILE TRANSPOSE", DATA, INTEGER)
takes("BROADCAST_ARGS", INTEGER.of_rank(1), INTEGER.of_rank(1))
takes("FILL", INTEGER, _ONE_VALUE)
takes("RANGE", _ONE_NUMBER, _ONE_NUMBER, _ONE_NUMBER)
takes("CONCATENATION", PLAIN, rest=PLAIN)
takes("PACK", DATA, rest=DATA)
takes("UNPACK", DATA.from_rank(1), results=None)
takes("SPLIT", _ONE_INTEGER, DATA.from_rank(1), results=None)
takes("SPLIT_V", DATA.from_rank(1), INTEGER, _ONE_INTEGER, results=None)
takes("SLICE", DATA, INTEGER, INTEGER)
takes("STRIDED_SLICE", DATA, INTEGER, INTEGER, INTEGER)
takes("PAD PADV2", DATA, INTEGER, _ONE_VALUE.optional)
takes("DILATE", DATA, INTEGER, _ONE_VALUE)
takes("DYNAMIC_UPDATE_SLICE", DATA, DATA, INTEGER)
takes("REVERSE_SEQUENCE", DATA.from_rank(2), INTEGER.of_rank(1))
takes("MATRIX_DIAG", PLAIN.from_rank(1))
takes("MATRIX_SET_DIAG", DATA.from_rank(2), DATA.from_rank(1))

# Indexing.
takes("GATHER", DATA.from_rank(1), INTEGER)
takes("GATHER_ND", DATA.from_rank(1), INTEGER.from_rank(1))
takes("SCATTER_ND", INTEGER.from_rank(1), PLAIN, INTEGER)
takes("SPARSE_TO_DENSE", INTEGER.of_rank(0, 2), INTEGER, PLAIN.of_rank(0, 1), PLAIN.of_size(1))
takes("ONE_HOT", INTEGER, _ONE_INTEGER, _ONE_VALUE, _ONE_VALUE)
takes("EMBEDDING_LOOKUP", INTEGER.of_rank(1), NUMBER.from_rank(1))
takes("EMBEDDING_LOOKUP_SPARSE", INTEGER.of_rank(1), INTEGER.of_rank(2), INTEGER, REAL.of_rank(1), REAL.from_rank(1))
takes("HASHTABLE_LOOKUP", INTEGER.of_rank(1), INTEGER.of_rank(1), PLAIN.from_rank(1), results=2)

# Detection.
_SUPPRESSION = _MATRIX, REAL.of_rank(1), _ONE_INTEGER, _ONE_REAL, _ONE_REAL

takes("NON_MAX_SUPPRESSION_V4", *_SUPPRESSION, results=2)
takes("NON_MAX_SUPPRESSION_V5", *_SUPPRESSION, _ONE_REAL, results=3)
takes("TFLite_Detection_PostProcess", REAL.of_rank(3), REAL.of_rank(3), _MATRIX, results=4)

# Control flow and variables.
takes("IF", BITS.of_size(1), rest=ANYTHING, results=None)
takes("STABLEHLO_CASE", _ONE_INTEGER, rest=ANYTHING, results=None)
takes("STABLEHLO_COMPOSITE WHILE", rest=ANYTHING, results=None)
takes("CALL_ONCE", results=0)
takes("VAR_HANDLE")
takes("READ_VARIABLE", HANDLE)
takes("ASSIGN_VARIABLE", HANDLE, PLAIN, results=0)

# StableHLO.
takes("STABLEHLO_ADD STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_MULTIPLY", PLAIN, PLAIN)
takes("STABLEHLO_AND", BITS, BITS)
takes("STABLEHLO_SHIFT_LEFT", INTEGER, INTEGER)
takes("STABLEHLO_GATHER", DATA, INTEGER)
takes("STABLEHLO_SCATTER", PLAIN, INTEGER, PLAIN)
takes("STABLEHLO_PAD", DATA, _ONE_VALUE)
takes("STABLEHLO_REDUCE_WINDOW", PLAIN, PLAIN.of_size(1))

# Audio, and TensorFlow's lists.
_FLOAT = Form("float", "f")
_SIZES = INTEGER.of_rank(0, 1)

takes("AudioSpectrogram", _FLOAT.of_rank(2))
takes("Mfcc", _FLOAT.of_rank(3), _ONE_INTEGER)
takes("FlexTensorListReserve FlexEmptyTensorList", _SIZES, _ONE_INTEGER)
takes("FlexTensorListFromTensor", PLAIN.from_rank(1), _SIZES)
takes("FlexTensorListStack", LIST, _SIZES)
takes("FlexTensorListLength", LIST)
takes("FlexTensorListGetItem", LIST, _ONE_INTEGER, _SIZES)
takes("FlexTensorListGather", LIST, INTEGER.of_rank(1), _SIZES)
takes("FlexTensorListSetItem", LIST, _ONE_INTEGER, PLAIN)
takes("FlexTensorListScatterIntoExistingList", LIST, PLAIN.from_rank(1), INTEGER.of_rank(1))
takes("FlexTensorListScatterV2", PLAIN.from_rank(1), INTEGER.of_rank(1), _SIZES, _ONE_INTEGER)
takes("FlexTensorListConcatV2", LIST, _SIZES, INTEGER.of_rank(1), results=2)
takes("FlexTensorListSplit", PLAIN.from_rank(1), _SIZES, INTEGER.of_rank(1))
takes("FlexTensorListPushBack", LIST, PLAIN)
takes("FlexTensorListPopBack", LIST, _SIZES, results=2)
takes("FlexTensorListResize", LIST, _ONE_INTEGER)

# MediaPipe.
takes("MaxPoolingWithArgmax2D", _IMAGE, results=2)
takes("MaxUnpooling2D", _IMAGE, NUMBER.of_rank(4))
takes("Landmarks2TransformMatrix", REAL.from_rank(2))
takes("TransformLandmarks", REAL.from_rank(3), REAL)
takes("TransformTensorBilinear", _IMAGE, REAL)
