"""The records of the custom operators that LiteRT, MediaPipe and TensorFlow's lists bring."""

from lite2onnx.model.operators.forms import (
    BIAS,
    FLOAT,
    HANDLE,
    IMAGE,
    INTEGER,
    LIST,
    MATRIX,
    NUMBER,
    ONE_INTEGER,
    PLAIN,
    REAL,
)
from lite2onnx.model.operators.record import ELEMENTWISE, PRODUCT, SEARCH, Facts, row

# LiteRT.
row("TFLite_Detection_PostProcess", SEARCH, REAL.of_rank(3), REAL.of_rank(3), MATRIX, results=4, data_dependent=False)
row("AudioSpectrogram", Facts(work="results"), FLOAT.of_rank(2), gives_way=True)
row("Mfcc", Facts(work="inputs"), FLOAT.of_rank(3), ONE_INTEGER, gives_way=True)
row("NumericVerify", ELEMENTWISE, REAL, FLOAT, samples="paired", sums=True, converts=True, gives_way=True)

# LiteRT's for language models. The reader has given the cache its three handles.
_HEADS = FLOAT.of_rank(4)
_POSITIONS = INTEGER.of_rank(1)
_PRODUCTS = Facts(work="products", gives_way=True)
_WRITES = Facts(work="none", results=2, gives_way=True)

row("aeq.hadamard_rotation", Facts("rows", 2, "results"), FLOAT.of_rank(2, 3), sums=True, gives_way=True)
row("moe", _PRODUCTS, FLOAT, FLOAT, INTEGER, rest=NUMBER, has_weights=True)
row("odml.scaled_dot_product_attention", _PRODUCTS, _HEADS, _HEADS, _HEADS, _HEADS.optional)
row("odml.update_external_kv_cache", _WRITES, _HEADS, _HEADS, _POSITIONS, _HEADS, _HEADS)
row("odml.update_kv_cache", _WRITES, _POSITIONS, _HEADS, _HEADS, HANDLE, HANDLE, HANDLE, has_state=True)

# MediaPipe.
row("Convolution2DTransposeBias", PRODUCT, IMAGE, IMAGE, BIAS, least_rank=3)
row("MaxPoolingWithArgmax2D", Facts("rows", least_rank=3, work="windows"), IMAGE, results=2, decides=True)
row("MaxUnpooling2D", Facts("paired", work="none"), IMAGE, NUMBER.of_rank(4))
row("Landmarks2TransformMatrix", Facts("rows", least_rank=3, work="results"), REAL.from_rank(2))
row("TransformLandmarks", Facts("paired", work="results"), REAL.from_rank(3), REAL)
row("TransformTensorBilinear", Facts("paired", work="results"), IMAGE, REAL, decides=True)

# TensorFlow's lists.
_ON_LISTS = Facts(work="none", gives_way=True)
_ITEM_SHAPE = INTEGER.of_rank(0, 1)
_ROWS = PLAIN.from_rank(1)
_INDICES = INTEGER.of_rank(1)

row("FlexTensorListReserve FlexEmptyTensorList", _ON_LISTS, _ITEM_SHAPE, ONE_INTEGER)
row("FlexTensorListFromTensor", _ON_LISTS, _ROWS, _ITEM_SHAPE)
row("FlexTensorListStack", _ON_LISTS, LIST, _ITEM_SHAPE)
row("FlexTensorListLength", _ON_LISTS, LIST)
row("FlexTensorListGetItem", _ON_LISTS, LIST, ONE_INTEGER, _ITEM_SHAPE)
row("FlexTensorListGather", _ON_LISTS, LIST, _INDICES, _ITEM_SHAPE)
row("FlexTensorListSetItem", _ON_LISTS, LIST, ONE_INTEGER, PLAIN)
row("FlexTensorListScatterIntoExistingList", _ON_LISTS, LIST, _ROWS, _INDICES)
row("FlexTensorListScatterV2", _ON_LISTS, _ROWS, _INDICES, _ITEM_SHAPE, ONE_INTEGER)
row("FlexTensorListConcatV2", _ON_LISTS, LIST, _ITEM_SHAPE, _INDICES, results=2)
row("FlexTensorListSplit", _ON_LISTS, _ROWS, _ITEM_SHAPE, _INDICES)
row("FlexTensorListPushBack", _ON_LISTS, LIST, PLAIN)
row("FlexTensorListPopBack", _ON_LISTS, LIST, _ITEM_SHAPE, results=2)
row("FlexTensorListResize", _ON_LISTS, LIST, ONE_INTEGER)
