"""The records of the schema's own operators."""

from dataclasses import replace

from lite2onnx.model.operators.forms import (
    ANYTHING,
    BIAS,
    BITS,
    BOOLEAN,
    COMPLEX,
    DATA,
    ENTRIES,
    HANDLE,
    IMAGE,
    INTEGER,
    ITEMS,
    MATRIX,
    NUMBER,
    ONE_INTEGER,
    ONE_ITEM,
    ONE_REAL,
    ONE_VALUE,
    PLAIN,
    REAL,
    VOLUME,
    Form,
)  # fmt: skip
from lite2onnx.model.operators.record import COPIES, ELEMENTWISE, FREE, PRODUCT, SEARCH, Facts, row

# Elementwise. Squares, exponentials, divisions and decisions never run in float16.
_HARMLESS = replace(ELEMENTWISE, float16="follows")
_DECISION = replace(ELEMENTWISE, decides=True, magnifies=True)

row("ABS", ELEMENTWISE, NUMBER)
row("NEG", ELEMENTWISE, NUMBER, complex="by_parts")
row("SQUARE", ELEMENTWISE, NUMBER, complex="whole")
row("ELU GELU LOGISTIC", ELEMENTWISE, REAL)
row("COS SIN", ELEMENTWISE, REAL, periodic=True)
row("EXP", ELEMENTWISE, REAL, partial=True, complex="whole")
row("LOG SQRT", ELEMENTWISE, REAL, partial=True, magnifies=True, complex="whole")
row("RSQRT", ELEMENTWISE, REAL, partial=True, magnifies=True)
row("RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1", _HARMLESS, NUMBER)
row("HARD_SWISH LEAKY_RELU TANH", _HARMLESS, REAL)
row("PRELU", _HARMLESS, REAL, REAL)
row("ADD", _HARMLESS, PLAIN, PLAIN, sums=True, complex="by_parts")
row("SUB", _HARMLESS, NUMBER, NUMBER, sums=True, complex="by_parts")
row("MUL", _HARMLESS, PLAIN, PLAIN, multiplies=True, complex="whole")
row("MAXIMUM MINIMUM", _HARMLESS, PLAIN, PLAIN, copies=True)
row("ADD_N", ELEMENTWISE, NUMBER, rest=NUMBER, sums=True, complex="by_parts")
row("DIV", ELEMENTWISE, NUMBER, NUMBER, multiplies=True, partial=True, magnifies=True, complex="whole")
row("POW", ELEMENTWISE, NUMBER, NUMBER, partial=True, magnifies=True)
row("SQUARED_DIFFERENCE", ELEMENTWISE, NUMBER, NUMBER)
row("BITWISE_XOR RIGHT_SHIFT", ELEMENTWISE, INTEGER, INTEGER)
row("LOGICAL_NOT", ELEMENTWISE, BOOLEAN)
row("LOGICAL_AND LOGICAL_OR", ELEMENTWISE, BOOLEAN, BOOLEAN)
row("SELECT_V2", ELEMENTWISE, BOOLEAN, ITEMS, ITEMS, copies=True)
row("SELECT", COPIES, BOOLEAN, ITEMS, ITEMS, work="results")  # a vector of conditions picks whole rows
row("FLOOR ROUND", ELEMENTWISE, NUMBER, decides=True)
row("FLOOR_MOD", ELEMENTWISE, NUMBER, NUMBER, decides=True)
row("BUCKETIZE CEIL SIGN", _DECISION, NUMBER)
row("FLOOR_DIV", _DECISION, NUMBER, NUMBER)
row("ATAN2", _DECISION, REAL, REAL)
row("GREATER GREATER_EQUAL LESS LESS_EQUAL", _DECISION, PLAIN, PLAIN)
row("EQUAL NOT_EQUAL", _DECISION, ITEMS, ITEMS, complex="whole")
row("COMPLEX_ABS", ELEMENTWISE, COMPLEX)
row("IMAG REAL", ELEMENTWISE, COMPLEX, work="none", copies=True)
row("ZEROS_LIKE", ELEMENTWISE, PLAIN, work="none", copies=True, complex="by_parts")

# Changes of type.
row("CAST", ELEMENTWISE, DATA, decides=True, converts=True)
row("BITCAST", FREE, PLAIN, decides=True)
row("FAKE_QUANT", ELEMENTWISE, REAL, decides=True)
row("QUANTIZE", ELEMENTWISE, NUMBER, has_accumulator=True)
row("DEQUANTIZE", ELEMENTWISE, NUMBER, has_accumulator=True, unpacks=True)
row("DENSIFY", FREE, PLAIN, unpacks=True)

# Convolutions and products of matrices.
_QUANTIZABLE = replace(PRODUCT, has_weights=True, has_accumulator=True)
_MATRICES = NUMBER.from_rank(2)

row("CONV_2D DEPTHWISE_CONV_2D", _QUANTIZABLE, IMAGE, IMAGE, BIAS)
row("TRANSPOSE_CONV", _QUANTIZABLE, INTEGER.of_size(4), IMAGE, IMAGE, BIAS, shape=0, data=2, bias=3)
row("FULLY_CONNECTED", _QUANTIZABLE, NUMBER, NUMBER.of_rank(2), BIAS, least_rank=1)
row("CONV_3D", PRODUCT, VOLUME, VOLUME, BIAS)
row("CONV_3D_TRANSPOSE", PRODUCT, INTEGER.of_size(5), VOLUME, VOLUME, BIAS, shape=0, data=2, bias=3, float16="never")
row(
    "BATCH_MATMUL",
    PRODUCT,
    _MATRICES,
    _MATRICES,
    samples="matrices",
    least_rank=0,
    complex="whole",
    has_accumulator=True,
    bias=None,
)

# Recurrent cells. Which of an LSTM's operands may be left out depends on the others.
_CELL = Facts(work="products", recurrent=True, has_state=True, has_weights=True)
_LSTM = replace(_CELL, has_accumulator=True, results=None)
_RNN_OPERANDS = MATRIX, MATRIX, REAL, REAL
_SEQUENCE = REAL.of_rank(2, 3)

row("RNN UNIDIRECTIONAL_SEQUENCE_RNN", _CELL, _SEQUENCE, *_RNN_OPERANDS)
row("BIDIRECTIONAL_SEQUENCE_RNN", _CELL, _SEQUENCE, *_RNN_OPERANDS * 2, *[REAL.optional] * 3, results=None)
row("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", _LSTM, REAL.from_rank(1), *[NUMBER.optional] * 23)
row("BIDIRECTIONAL_SEQUENCE_LSTM", _LSTM, _SEQUENCE, *[NUMBER.optional] * 47)
row("SVDF", _CELL, MATRIX, MATRIX, MATRIX, BIAS, REAL, has_accumulator=True)

# Images.
_ON_IMAGES = Facts("rows", least_rank=4, work="none", float16="follows")

row("MAX_POOL_2D", _ON_IMAGES, NUMBER.of_rank(4), work="windows", copies=True)
row("AVERAGE_POOL_2D", _ON_IMAGES, IMAGE, work="windows", sums=True)
row("L2_POOL_2D", _ON_IMAGES, IMAGE, work="windows", float16="never")
row("RESIZE_BILINEAR", _ON_IMAGES, NUMBER.of_rank(4), INTEGER.of_size(2), work="results", sums=True)
row("RESIZE_NEAREST_NEIGHBOR", _ON_IMAGES, PLAIN.of_rank(4), INTEGER.of_size(2), copies=True)
row("DEPTH_TO_SPACE", _ON_IMAGES, DATA.of_rank(4), copies=True)
row("SPACE_TO_DEPTH", _ON_IMAGES, DATA.of_rank(4), copies=True, float16="never")
row("BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND", COPIES, DATA.from_rank(2), INTEGER, INTEGER)

# Along axes.
_READS_ALL = Facts(work="inputs")
_REDUCTION = Facts("reduced", work="inputs", axes=1)
_NORMALIZATION = Facts("rows", least_rank=2, work="results")
_RANKING = Facts(work="inputs", decides=True, magnifies=True)

row("MEAN SUM", _REDUCTION, NUMBER, INTEGER, sums=True, complex="by_parts")
row("REDUCE_PROD", _REDUCTION, NUMBER, INTEGER, multiplies=True)
row("REDUCE_MAX REDUCE_MIN", _REDUCTION, PLAIN, INTEGER, copies=True)
row("REDUCE_ALL REDUCE_ANY", _REDUCTION, BOOLEAN, INTEGER, copies=True)
row("REDUCE_WINDOW", _READS_ALL, PLAIN, PLAIN.of_size(1), INTEGER, INTEGER, INTEGER)
row("ARG_MAX ARG_MIN", _RANKING, PLAIN.from_rank(1), ONE_INTEGER, samples="axis_operand", axes=1)
row("TOPK_V2", _RANKING, NUMBER.from_rank(1), ONE_INTEGER, samples="rows", least_rank=2, results=2)
row(
    "CUMSUM",
    Facts("axis_operand", work="results"),
    NUMBER.from_rank(1),
    ONE_INTEGER,
    sums=True,
    axes=1,
    complex="by_parts",
)
row("LOCAL_RESPONSE_NORMALIZATION LOG_SOFTMAX SOFTMAX", _NORMALIZATION, REAL.from_rank(1))
row("L2_NORMALIZATION", _NORMALIZATION, REAL.from_rank(1), magnifies=True)
row("RFFT2D", _READS_ALL, REAL.from_rank(2), INTEGER.of_size(2), samples="rows", least_rank=3)
row("SEGMENT_SUM", _READS_ALL, NUMBER.from_rank(1), Form("a signed integer", "i").of_rank(1))
row("UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD", _READS_ALL, NUMBER, INTEGER, ONE_INTEGER)
row("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN", _READS_ALL, NUMBER, INTEGER, ONE_INTEGER)

# Shapes and slices.
_MOVES = replace(COPIES, float16="follows")

row("RESHAPE", _MOVES, ITEMS, PLAIN.optional, samples="reshaped", shape=1)  # a shape that is no vector is passed over
row("EXPAND_DIMS", _MOVES, ITEMS, ONE_INTEGER, samples="reshaped", axes=1)
row("SQUEEZE", _MOVES, ITEMS, samples="reshaped")
row("CONCATENATION", _MOVES, ITEMS, rest=ITEMS, samples="joined", complex="by_parts")
row("SPLIT", _MOVES, ONE_INTEGER, ITEMS.from_rank(1), results=None, samples="axis_operand", axes=0, data=1)
row("SPLIT_V", _MOVES, ITEMS.from_rank(1), INTEGER, ONE_INTEGER, results=None, samples="axis_operand", axes=2)
row("SLICE", _MOVES, ITEMS, INTEGER, INTEGER, samples="sliced")
row("STRIDED_SLICE", _MOVES, ITEMS, INTEGER, INTEGER, INTEGER, samples="sliced")
row("PAD PADV2", _MOVES, DATA, INTEGER, ONE_VALUE.optional, samples="first_entry")
row("MIRROR_PAD", _MOVES, DATA, INTEGER, samples="first_entry")
row("TRANSPOSE", _MOVES, ITEMS, INTEGER, samples="first_entry", permutation=1)
row("PACK", COPIES, ITEMS, rest=ITEMS, samples="joined")
row("UNPACK", COPIES, ITEMS.from_rank(1), results=None, samples="axis_option")
row("REVERSE_V2", COPIES, ITEMS, INTEGER, samples="axis_operand", axes=1)
row("REVERSE_SEQUENCE", COPIES, DATA.from_rank(2), INTEGER.of_rank(1))
row("TILE", COPIES, ITEMS, INTEGER, samples="tiled")
row("BROADCAST_TO", COPIES, ITEMS, INTEGER, shape=1)
row("FILL", COPIES, INTEGER, ONE_ITEM, shape=0, data=1)
row("DILATE", COPIES, DATA, INTEGER, ONE_VALUE)
row("DYNAMIC_UPDATE_SLICE", COPIES, DATA, DATA, INTEGER)
row("MATRIX_DIAG", COPIES, PLAIN.from_rank(1))
row("MATRIX_SET_DIAG", COPIES, DATA.from_rank(2), DATA.from_rank(1))
row("RANK SHAPE", FREE, ITEMS)
row("BROADCAST_ARGS", FREE, INTEGER.of_rank(1), INTEGER.of_rank(1))
row("RANGE", FREE, *[NUMBER.of_size(1)] * 3)

# Indexing.
_IDS = INTEGER.of_rank(1)
_SPARSE_IDS = _IDS, INTEGER.of_rank(2), INTEGER

row("GATHER", COPIES, ITEMS.from_rank(1), INTEGER, samples="axis_option")
row("GATHER_ND", COPIES, ITEMS.from_rank(1), INTEGER.from_rank(1))
row("SCATTER_ND", FREE, INTEGER.from_rank(1), PLAIN, INTEGER, shape=2, data=1)
row("SPARSE_TO_DENSE", COPIES, INTEGER.of_rank(0, 2), INTEGER, PLAIN.of_rank(0, 1), PLAIN.of_size(1), shape=1, data=2)
row("ONE_HOT", COPIES, INTEGER, ONE_INTEGER, ONE_VALUE, ONE_VALUE)
row("EMBEDDING_LOOKUP", FREE, _IDS, NUMBER.from_rank(1), samples="rows", least_rank=1, has_weights=True)
row("EMBEDDING_LOOKUP_SPARSE", Facts(work="results"), *_SPARSE_IDS, REAL.of_rank(1), REAL.from_rank(1))
row("HASHTABLE_LOOKUP", COPIES, _IDS, _IDS, ITEMS.from_rank(1), results=2)
row("HASHTABLE_FIND", FREE, *[ENTRIES] * 3, ENTRIES.of_size(1), data=2, samples="rows", least_rank=1, decides=True)

# Searches.
_SUPPRESSION = MATRIX, REAL.of_rank(1), ONE_INTEGER, ONE_REAL, ONE_REAL

row("NON_MAX_SUPPRESSION_V4", SEARCH, *_SUPPRESSION, results=2)
row("NON_MAX_SUPPRESSION_V5", SEARCH, *_SUPPRESSION, ONE_REAL, results=3)
row("UNIQUE", SEARCH, NUMBER.of_rank(1), results=2)
row("WHERE", SEARCH, PLAIN)

# Control flow and variables.
_CALLS = Facts(work="none", rest=ANYTHING, results=None)

row("IF", _CALLS, BITS.of_size(1))
row("STABLEHLO_CASE", _CALLS, ONE_INTEGER)
row("STABLEHLO_COMPOSITE", _CALLS)
row("WHILE", _CALLS, data_dependent=True)
row("CALL_ONCE", FREE, results=0)
row("VAR_HANDLE", FREE, has_state=True)
row("READ_VARIABLE", FREE, HANDLE, has_state=True)
row("ASSIGN_VARIABLE", FREE, HANDLE, PLAIN, results=0, has_state=True)

# StableHLO, whose arithmetic does not broadcast.
_ARITHMETIC = Facts(work="results", elementwise=True)

row("STABLEHLO_ADD STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_MULTIPLY", _ARITHMETIC, PLAIN, PLAIN)
row("STABLEHLO_AND", _ARITHMETIC, BITS, BITS)
row("STABLEHLO_SHIFT_LEFT", _ARITHMETIC, INTEGER, INTEGER)
row("STABLEHLO_GATHER", COPIES, DATA, INTEGER)
row("STABLEHLO_PAD", COPIES, DATA, ONE_VALUE)
row("STABLEHLO_SCATTER", Facts(work="updates"), PLAIN, INTEGER, PLAIN)
row("STABLEHLO_REDUCE_WINDOW", Facts(work="windows"), PLAIN, PLAIN.of_size(1))
