"""The records of TensorFlow's operators that have no built-in equivalent. `reader/lowering/` has the others."""

from dataclasses import replace
from typing import Any

from lite2onnx.model.operators.forms import (
    ANYTHING,
    COMPLEX,
    DATA,
    FLOAT,
    INTEGER,
    ITEMS,
    NUMBER,
    ONE_INTEGER,
    Form,
)
from lite2onnx.model.operators.record import COPIES, ELEMENTWISE, FREE, SEARCH, Facts, row


def _flex(names: str, like: Facts, *operands: Form, **differences: Any) -> None:
    row(" ".join(f"Flex{name}" for name in names.split()), like, *operands, gives_way=True, **differences)


# Elementwise.
_PARTIAL = replace(ELEMENTWISE, partial=True)

_flex("Identity", ELEMENTWISE, ANYTHING, work="none", copies=True, float16="follows")
_flex("Asinh Atan Erf Erfc Selu Softplus Softsign", ELEMENTWISE, FLOAT)
_flex("Cosh Expm1 Sinh", _PARTIAL, FLOAT)
_flex("Acos Acosh Asin Atanh Erfinv Lgamma Log1p", _PARTIAL, FLOAT, magnifies=True)
_flex("Tan", _PARTIAL, FLOAT, magnifies=True, periodic=True)
_flex("Reciprocal", _PARTIAL, FLOAT, magnifies=True, multiplies=True, complex="whole")
_flex("IsFinite IsInf IsNan", ELEMENTWISE, FLOAT, decides=True)
_flex("MulNoNan", ELEMENTWISE, FLOAT, FLOAT, multiplies=True)
_flex("DivNoNan Xdivy", _PARTIAL, FLOAT, FLOAT, magnifies=True, multiplies=True)
_flex("Xlog1py Xlogy", _PARTIAL, FLOAT, FLOAT, magnifies=True)
_flex("Mod", ELEMENTWISE, NUMBER, NUMBER, decides=True)
_flex("BitwiseAnd BitwiseOr LeftShift", ELEMENTWISE, INTEGER, INTEGER)
_flex("Invert", ELEMENTWISE, INTEGER)

# Complex numbers, and Fourier transforms along the last axes.
_flex("Complex", ELEMENTWISE, FLOAT, FLOAT, work="none")
_flex("Conj", ELEMENTWISE, COMPLEX)
_flex("Angle", ELEMENTWISE, COMPLEX, decides=True, magnifies=True)
for _rank, _suffix in enumerate(["", "2D", "3D"], 1):
    _TRANSFORM = Facts("rows", least_rank=_rank + 1, work="inputs", sums=True)
    _flex(f"FFT{_suffix} IFFT{_suffix}", _TRANSFORM, COMPLEX.from_rank(_rank))
    _flex(f"RFFT{_suffix}", _TRANSFORM, FLOAT.from_rank(_rank), INTEGER.of_size(_rank))
    _flex(f"IRFFT{_suffix}", _TRANSFORM, COMPLEX.from_rank(_rank), INTEGER.of_size(_rank))

# Images and volumes, which are channel-last by now.
_ON_IMAGES = Facts("rows", least_rank=4, work="results")
_VECTOR = FLOAT.of_rank(1)
_SIZE = INTEGER.of_size(2)
_PICTURES = NUMBER.of_rank(4)

_flex("MaxPool3D", _ON_IMAGES, FLOAT.of_rank(5), work="windows", copies=True)
_flex("AvgPool3D", _ON_IMAGES, FLOAT.of_rank(5), work="windows", sums=True)
_flex("MaxPoolWithArgmax", Facts(work="windows"), FLOAT.of_rank(4), results=2, decides=True)
_flex("Dilation2D", _ON_IMAGES, FLOAT.of_rank(4), FLOAT.of_rank(3), sums=True)
_flex("ExtractImagePatches", _ON_IMAGES, DATA.of_rank(4), work="none", copies=True)
_flex("ExtractVolumePatches", _ON_IMAGES, DATA.of_rank(5), work="none", copies=True)
_flex("FusedBatchNormV3", Facts(work="results"), FLOAT.of_rank(4, 5), *[_VECTOR] * 4, results=3, sums=True)
_flex("ResizeArea ResizeBicubic", _ON_IMAGES, _PICTURES, _SIZE, sums=True, converts=True)
_flex("ScaleAndTranslate", _ON_IMAGES, _PICTURES, _SIZE, *[FLOAT.of_size(2)] * 2, sums=True, converts=True)
_flex(
    "CropAndResize", Facts(work="results"), _PICTURES, FLOAT.of_rank(2), INTEGER.of_rank(1), _SIZE,
    decides=True, converts=True,
)  # fmt: skip

# Searches.
_ONE_FLOAT = FLOAT.of_size(1)
_SUPPRESSION = FLOAT.of_rank(2), _VECTOR, ONE_INTEGER, _ONE_FLOAT

_flex("NonMaxSuppressionV2", SEARCH, *_SUPPRESSION)
_flex("NonMaxSuppressionV3", SEARCH, *_SUPPRESSION, _ONE_FLOAT)
_flex("NonMaxSuppressionV4", SEARCH, *_SUPPRESSION, _ONE_FLOAT, results=2)
_flex("NonMaxSuppressionV5", SEARCH, *_SUPPRESSION, _ONE_FLOAT, _ONE_FLOAT, results=3)
_flex(
    "CombinedNonMaxSuppression", SEARCH, FLOAT.of_rank(4), FLOAT.of_rank(3), ONE_INTEGER, ONE_INTEGER, _ONE_FLOAT,
    _ONE_FLOAT, results=4, data_dependent=False,
)  # fmt: skip
_flex("CTCGreedyDecoder", SEARCH, FLOAT.of_rank(3), INTEGER.of_rank(1), results=4)
_flex("LowerBound UpperBound", SEARCH, NUMBER.of_rank(2), NUMBER.of_rank(2), data_dependent=False)

# Along axes.
_RUNNING = Facts("axis_operand", work="results", axes=1)

_flex("Einsum", Facts(work="products"), NUMBER, NUMBER.optional, sums=True)
_flex("Cumprod", _RUNNING, NUMBER.from_rank(1), ONE_INTEGER, multiplies=True)
_flex("CumulativeLogsumexp", _RUNNING, FLOAT.from_rank(1), ONE_INTEGER, sums=True)
_flex("Roll", COPIES, ITEMS.from_rank(1), INTEGER, INTEGER, samples="axis_operand", axes=2)
_flex("MatrixBandPart", COPIES, DATA.from_rank(2), ONE_INTEGER, ONE_INTEGER, samples="rows", least_rank=3)
_flex("MatrixDiagPart", COPIES, DATA.from_rank(2), samples="rows", least_rank=3)

# Scatters, counts and ragged tensors.
_COUNTS = Facts(work="inputs", sums=True, data_dependent=True, converts=True)
_TUPLES = INTEGER.from_rank(2)

_flex("TensorScatterUpdate", COPIES, DATA.from_rank(1), _TUPLES, DATA)
_flex("TensorScatterAdd TensorScatterSub", Facts(work="updates"), NUMBER.from_rank(1), _TUPLES, NUMBER, sums=True)
_flex("TensorScatterMax TensorScatterMin", Facts(work="updates"), NUMBER.from_rank(1), _TUPLES, NUMBER)
_flex("Bincount", _COUNTS, INTEGER, ONE_INTEGER, NUMBER)
_flex("DenseBincount", _COUNTS, INTEGER.of_rank(0, 2), ONE_INTEGER, NUMBER)
_flex("RaggedBincount", _COUNTS, INTEGER.of_rank(1), INTEGER.of_rank(1), ONE_INTEGER, NUMBER)
_flex("SparseBincount", _COUNTS, INTEGER.of_rank(2), INTEGER.of_rank(1), INTEGER.of_rank(1), ONE_INTEGER, NUMBER)
_flex("RaggedRange", FREE, *[NUMBER.of_rank(0, 1)] * 3, results=2, decides=True, data_dependent=True)
_flex(
    "RaggedTensorToTensor", COPIES, INTEGER.of_rank(0, 1), ITEMS.from_rank(1), ITEMS, INTEGER.of_rank(0, 1),
    rest=INTEGER.of_rank(1), data=1, data_dependent=True,
)  # fmt: skip
