"""What is known of each operator beyond how to translate it.

Passes, verification and the summary ask `facts(name)`, and keep no lists of names. An operator that is defined
elsewhere, by a user or by a fusion, brings its own row with `declare`.
"""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from lite2onnx.errors import InputError

Samples: TypeAlias = Literal[
    "mixed",  # it mixes the rows of the first axis, or is not known to keep them apart
    "broadcast",  # apart, if the operands broadcast along the first axis
    "matrices",  # as "broadcast", but the last two axes are a matrix
    "rows",  # apart, if only the data operand varies and it has at least `least_rank` axes
    "paired",  # row i of the first operand goes with row i of the second
    "reshaped",  # the elements keep their order
    "joined",  # apart, unless the operands are joined along the first axis
    "axis_option",  # apart, unless the option `axis` names the first axis
    "axis_operand",  # apart, unless the operand `axes` names the first axis
    "reduced",  # as "axis_operand", and reducing over a lone sample changes nothing
    "sliced",  # apart, if the slice takes the whole first axis
    "first_entry",  # apart, if the second operand's entry for the first axis is zero: no padding, or axis 0 first
    "tiled",  # apart, if the first axis is repeated once
]
"""What an operator does to samples that are stacked along the first axis."""

Work: TypeAlias = Literal[
    "unknown",
    "none",  # it moves data, or calls subgraphs, whose operators are counted themselves
    "results",  # one operation for each element of the result
    "inputs",  # one for each element of the first operand
    "updates",  # one for each element of the third operand
    "windows",  # one for each element of each window
    "products",  # multiply-accumulates, by a formula of its own
]
"""How an operator's arithmetic is counted."""


@dataclass(frozen=True)
class Facts:
    """The defaults claim nothing, and so are safe for an operator of which nothing is known."""

    samples: Samples = "mixed"
    least_rank: int = 0
    work: Work = "unknown"

    elementwise: bool = False
    """Each element of the result depends only on the operands' elements at that place, after broadcasting."""
    copies: bool = False
    """Each element of the result is an operand's element or a constant, so nothing is rounded."""
    decides: bool = False
    """A difference in the last place of an input can change the result entirely."""
    magnifies: bool = False
    """It goes by the ratios of its inputs or by their order, so even an error far below their peak shows."""
    partial: bool = False
    """It gives NaN or overflows on some ordinary numbers."""
    sums: bool = False
    """It adds or averages its inputs, so its rounding error goes with their size, not with the result's."""
    multiplies: bool = False
    """It only multiplies or divides, so its rounding error goes with the result's size."""
    sums_products: bool = False
    """It adds up products of the data operand and the weights: a convolution or a product of matrices."""
    recurrent: bool = False
    has_state: bool = False
    """It reads or writes a variable, which outlives the run."""
    has_weights: bool = False
    """It may take quantized weights with float activations, as dynamic-range models have it."""
    has_accumulator: bool = False
    """LiteRT heeds the scale of its 32-bit and 64-bit tensors. Elsewhere such a scale means nothing."""
    unpacks: bool = False
    """On a constant, it only turns stored weights into usable ones."""
    data_dependent: bool = False
    """The size of its result, or its work, depends on the values of its inputs."""

    # The positions of operands.
    data: int = 0
    weights: int | None = None
    bias: int | None = None
    shape: int | None = None
    """The operand that gives the whole shape of the result."""
    axes: int | None = None
    """The operand that gives an axis, or a list of them."""
    permutation: int | None = None


_TABLE: dict[str, Facts] = {}
_UNKNOWN = Facts()


def facts(name: str) -> Facts:
    return _TABLE.get(name, _UNKNOWN)


def declare(name: str, row: Facts) -> None:
    if _TABLE.get(name, row) != row:
        raise InputError(f"the operator {name!r} is already registered")
    _TABLE[name] = row


def withdraw(name: str) -> None:
    del _TABLE[name]


def declared() -> frozenset[str]:
    return frozenset(_TABLE)


def _rows(names: str, row: Facts) -> None:
    for name in names.split():
        declare(name, row)


ELEMENTWISE = Facts("broadcast", work="results", elementwise=True)

_rows("ABS COMPLEX_ABS COS NEG SIN SQUARE SQUARED_DIFFERENCE", ELEMENTWISE)
_rows("EXP", replace(ELEMENTWISE, partial=True))
_rows("LOG POW RSQRT SQRT", replace(ELEMENTWISE, partial=True, magnifies=True))
_rows("ELU GELU HARD_SWISH LEAKY_RELU LOGISTIC PRELU RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 TANH", ELEMENTWISE)
_rows("BITWISE_XOR LOGICAL_AND LOGICAL_NOT LOGICAL_OR RIGHT_SHIFT", ELEMENTWISE)
_rows("MAXIMUM MINIMUM SELECT_V2", replace(ELEMENTWISE, copies=True))
_rows("ADD ADD_N SUB", replace(ELEMENTWISE, sums=True))
_rows("MUL", replace(ELEMENTWISE, multiplies=True))
_rows("DIV", replace(ELEMENTWISE, multiplies=True, partial=True, magnifies=True))
_rows("CAST FAKE_QUANT FLOOR FLOOR_MOD ROUND", replace(ELEMENTWISE, decides=True))
_rows("ATAN2 BUCKETIZE CEIL FLOOR_DIV SIGN", replace(ELEMENTWISE, decides=True, magnifies=True))
_rows("EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL", replace(ELEMENTWISE, decides=True, magnifies=True))
_rows("IMAG REAL ZEROS_LIKE", replace(ELEMENTWISE, work="none", copies=True))
_rows("QUANTIZE", replace(ELEMENTWISE, has_accumulator=True))
_rows("DEQUANTIZE", replace(ELEMENTWISE, has_accumulator=True, unpacks=True))
_rows("DENSIFY", Facts(work="none", unpacks=True))
_rows("BITCAST", Facts(work="none", decides=True))
_rows("SELECT", Facts(work="results", copies=True))  # a vector of conditions picks whole rows

# Convolutions and products of matrices.
_PRODUCT = Facts("rows", least_rank=4, work="products", sums_products=True, weights=1, bias=2)
_QUANTIZABLE = replace(_PRODUCT, has_weights=True, has_accumulator=True)

_rows("CONV_2D DEPTHWISE_CONV_2D", _QUANTIZABLE)
_rows("FULLY_CONNECTED", replace(_QUANTIZABLE, least_rank=1))
_rows("TRANSPOSE_CONV", replace(_QUANTIZABLE, shape=0, data=2, bias=3))
_rows("CONV_3D", _PRODUCT)
_rows("CONV_3D_TRANSPOSE", replace(_PRODUCT, shape=0, data=2, bias=3))
_rows("Convolution2DTransposeBias", replace(_PRODUCT, least_rank=3))
_rows("BATCH_MATMUL", Facts("matrices", work="products", sums_products=True, has_accumulator=True, weights=1))

# Recurrent cells.
_CELL = Facts(work="products", recurrent=True, has_state=True, has_weights=True)

_rows("RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN", _CELL)
_rows("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_LSTM SVDF", replace(_CELL, has_accumulator=True))

# Images.
_rows("L2_POOL_2D", Facts("rows", least_rank=4, work="windows"))
_rows("MAX_POOL_2D", Facts("rows", least_rank=4, work="windows", copies=True))
_rows("AVERAGE_POOL_2D", Facts("rows", least_rank=4, work="windows", sums=True))
_rows("RESIZE_BILINEAR", Facts("rows", least_rank=4, work="results", sums=True))
_rows("DEPTH_TO_SPACE RESIZE_NEAREST_NEIGHBOR SPACE_TO_DEPTH", Facts("rows", least_rank=4, work="none", copies=True))

# Along axes.
_REDUCTION = Facts("reduced", work="inputs", axes=1)
_NORMALIZATION = Facts("rows", least_rank=2, work="results")

_rows("REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN", replace(_REDUCTION, copies=True))
_rows("REDUCE_PROD", replace(_REDUCTION, multiplies=True))
_rows("MEAN SUM", replace(_REDUCTION, sums=True))
_rows("ARG_MAX ARG_MIN", Facts("axis_operand", work="inputs", decides=True, magnifies=True, axes=1))
_rows("CUMSUM", Facts("axis_operand", work="results", sums=True, axes=1))
_rows("LOCAL_RESPONSE_NORMALIZATION LOG_SOFTMAX SOFTMAX", _NORMALIZATION)
_rows("L2_NORMALIZATION", replace(_NORMALIZATION, magnifies=True))
_rows("TOPK_V2", Facts("rows", least_rank=2, work="inputs", decides=True, magnifies=True))
_rows("RFFT2D", Facts("rows", least_rank=3, work="inputs"))
_rows("REDUCE_WINDOW SEGMENT_SUM", Facts(work="inputs"))
_rows("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM", Facts(work="inputs"))

# Shapes and indexing.
_FREE = Facts(work="none")
_COPIES = replace(_FREE, copies=True)

_rows("RESHAPE", replace(_COPIES, samples="reshaped", shape=1))
_rows("EXPAND_DIMS", replace(_COPIES, samples="reshaped", axes=1))
_rows("SQUEEZE", replace(_COPIES, samples="reshaped"))
_rows("CONCATENATION PACK", replace(_COPIES, samples="joined"))
_rows("GATHER UNPACK", replace(_COPIES, samples="axis_option"))
_rows("REVERSE_V2", replace(_COPIES, samples="axis_operand", axes=1))
_rows("SPLIT", replace(_COPIES, samples="axis_operand", axes=0, data=1))
_rows("SPLIT_V", replace(_COPIES, samples="axis_operand", axes=2))
_rows("SLICE STRIDED_SLICE", replace(_COPIES, samples="sliced"))
_rows("MIRROR_PAD PAD PADV2", replace(_COPIES, samples="first_entry"))
_rows("TRANSPOSE", replace(_COPIES, samples="first_entry", permutation=1))
_rows("TILE", replace(_COPIES, samples="tiled"))
_rows("BROADCAST_TO", replace(_COPIES, shape=1))
_rows("FILL", replace(_COPIES, shape=0, data=1))
_rows("SPARSE_TO_DENSE", replace(_COPIES, shape=1, data=2))
_rows("BATCH_TO_SPACE_ND DILATE DYNAMIC_UPDATE_SLICE GATHER_ND HASHTABLE_LOOKUP", _COPIES)
_rows("MATRIX_DIAG MATRIX_SET_DIAG ONE_HOT REVERSE_SEQUENCE SPACE_TO_BATCH_ND", _COPIES)
_rows("SCATTER_ND", replace(_FREE, shape=2, data=1))
_rows("BROADCAST_ARGS RANGE RANK SHAPE", _FREE)
_rows("EMBEDDING_LOOKUP", Facts("rows", least_rank=1, work="none", has_weights=True))
_rows("EMBEDDING_LOOKUP_SPARSE", Facts(work="results"))

# Searches.
_SEARCH = Facts(work="inputs", decides=True, magnifies=True, data_dependent=True)

_rows("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 UNIQUE WHERE", _SEARCH)
_rows("TFLite_Detection_PostProcess", replace(_SEARCH, data_dependent=False))

# Control flow and variables.
_rows("CALL_ONCE IF STABLEHLO_CASE STABLEHLO_COMPOSITE", _FREE)
_rows("WHILE", replace(_FREE, data_dependent=True))
_rows("ASSIGN_VARIABLE READ_VARIABLE VAR_HANDLE", replace(_FREE, has_state=True))

# StableHLO.
_STABLEHLO_ARITHMETIC = Facts(work="results", elementwise=True)

_rows("STABLEHLO_ADD STABLEHLO_AND STABLEHLO_MAXIMUM STABLEHLO_MINIMUM", _STABLEHLO_ARITHMETIC)
_rows("STABLEHLO_MULTIPLY STABLEHLO_SHIFT_LEFT", _STABLEHLO_ARITHMETIC)
_rows("STABLEHLO_GATHER STABLEHLO_PAD", _COPIES)
_rows("STABLEHLO_REDUCE_WINDOW", Facts(work="windows"))
_rows("STABLEHLO_SCATTER", Facts(work="updates"))

# Audio, and TensorFlow's lists.
_rows("AudioSpectrogram", Facts(work="results"))
_rows("Mfcc", Facts(work="inputs"))
_rows("FlexEmptyTensorList FlexTensorListFromTensor FlexTensorListGather FlexTensorListGetItem", _FREE)
_rows("FlexTensorListLength FlexTensorListPopBack FlexTensorListPushBack FlexTensorListReserve", _FREE)
_rows("FlexTensorListResize FlexTensorListSetItem FlexTensorListStack", _FREE)
_rows("FlexTensorListConcatV2 FlexTensorListScatterIntoExistingList FlexTensorListScatterV2 FlexTensorListSplit", _FREE)

# MediaPipe.
_rows("Landmarks2TransformMatrix", Facts("rows", least_rank=3, work="results"))
_rows("MaxPoolingWithArgmax2D", Facts("rows", least_rank=3, work="windows", decides=True))
_rows("MaxUnpooling2D", Facts("paired", work="none"))
_rows("TransformLandmarks", Facts("paired", work="results"))
_rows("TransformTensorBilinear", Facts("paired", work="results", decides=True))
