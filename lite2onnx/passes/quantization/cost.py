"""Which layers are faster on integers. It is estimated, not timed, so that the same model gives the same graph.

The figures are nanoseconds on one Zen 4 core, with and without AVX-512. `bench/quantize.py` checks what they choose.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

from lite2onnx.model import Subgraph
from lite2onnx.model.editor import Editor
from lite2onnx.passes.quantization.layers import MOST_COLOURS, Layer, find_layers

_FLOAT_PRODUCT = 0.021
_FLOAT_DEPTHWISE_PRODUCT = 0.053
_INTEGER_PRODUCT = 0.011
_VNNI_PRODUCT = 0.0055
_RESCALING = 0.1
"""For each result of a convolution, beyond what floats take. Depthwise ones gain nothing to make up for it."""
_RESCALING_WITHOUT_VNNI = 0.2
_NARROW = 0.5
"""For each result of a convolution with too few channels for the fast kernels."""
_OTHER_LAYER = 0.4
"""For each result of a sum, a pool or a join, which in float is mostly part of a convolution."""
_EDGE = 1.5
"""For each element that goes from floats to integers or back: another type, another layout and a gain."""
_PICTURE_EDGE = 0.35
_NODE = 2000
_BLOCK = 16
_TIME_FOR_ACCURACY = 0.1
"""Without VNNI, weights have a bit less. This share of the saving then buys first layers in float, which err most."""
_LEAST_GAIN = 0.08
"""A stretch must save this share of its time, so that an estimate that is a little off does not make it slower."""
_LEAST_GAIN_OVERALL = 0.04
"""And this share of all the layers' time, or it would cost accuracy for nothing."""


class CostModel:
    def __init__(self, graph: Subgraph, shapes: Mapping[int, tuple[int, ...]], *, has_vnni: bool) -> None:
        self._editor = Editor(graph)
        self._shapes = shapes
        self._has_vnni = has_vnni
        self._least_saving = _LEAST_GAIN_OVERALL * sum(map(self._float_time, find_layers(graph, shapes)))

    def worthwhile(self, layers: Sequence[Layer]) -> list[Layer]:
        """Of each connected set of layers, the stretch that gains most. Narrow layers at its ends seldom gain."""
        savings = {layer: self.saving(layer) for layer in layers}

        def net_saving(stretch: Sequence[Layer]) -> float:
            return sum(savings[layer] for layer in stretch) - self._edges(stretch)

        chosen = set()
        for region in _connected(layers):
            tails = [net_saving(region[start:]) for start in range(len(region))]
            enough = max(tails) - (0 if self._has_vnni else _TIME_FOR_ACCURACY * abs(max(tails)))
            tail = region[max(start for start, saving in enumerate(tails) if saving >= enough) :]
            stretch = max((tail[:end] for end in range(len(tail), 0, -1)), key=net_saving)
            if net_saving(stretch) > max(_LEAST_GAIN * sum(map(self._float_time, stretch)), self._least_saving):
                chosen.update(stretch)
        return [layer for layer in layers if layer in chosen]

    def saving(self, layer: Layer) -> float:
        """The time that a layer takes less on integers, if its operands are integers already."""
        *pixels, channels = self._shapes[layer.result]
        results = math.prod(pixels) * math.ceil(channels / _BLOCK) * _BLOCK
        if not layer.is_convolution:
            is_free = (
                layer.op.name == "PAD" and channels == self._shapes[layer.images[0]][3]
            )  # a convolution takes it in
            return 0 if is_free else -_OTHER_LAYER * results - _NODE
        for_each_result = _NARROW if channels < _BLOCK else 0
        if layer.op.name == "DEPTHWISE_CONV_2D":
            for_each_result += _RESCALING if self._has_vnni else _RESCALING_WITHOUT_VNNI
            return -for_each_result * results - _NODE
        for_each_product = _FLOAT_PRODUCT - (_VNNI_PRODUCT if self._has_vnni else _INTEGER_PRODUCT)
        return for_each_product * self._products(layer) - (for_each_result + _RESCALING) * results - _NODE

    def reason_against(self, rejected: Sequence[Layer], layers: Sequence[Layer]) -> str:
        """Why the `rejected` ones of `layers` do not pay: the float operator that many of them lead to, if any."""
        eligible = {layer.op for layer in layers}
        readers = [op for layer in rejected for op in self._editor.readers[layer.result] if op not in eligible]
        names = [op.name for op in readers]
        commonest = max(names, key=names.count, default="")
        if 8 * names.count(commonest) > sum(layer.is_convolution for layer in rejected) and names.count(commonest) > 2:
            return f"they would be slower on integers, with {commonest} in float between them"
        return "they are too narrow or too small to be faster on integers"

    def _products(self, layer: Layer) -> int:
        _, height, width, depth = layer.kernel_shape
        terms = height * width * (depth if layer.op.name == "CONV_2D" else 1)
        return terms * math.prod(self._shapes[layer.result])

    def _float_time(self, layer: Layer) -> float:
        if not layer.is_convolution:
            return 0
        return self._products(layer) * (_FLOAT_PRODUCT if layer.op.name == "CONV_2D" else _FLOAT_DEPTHWISE_PRODUCT)

    def _edges(self, stretch: Sequence[Layer]) -> float:
        ops = {layer.op for layer in stretch}
        results = {layer.result for layer in stretch}
        entering = {index for layer in stretch for index in layer.images} - results
        leaving = {index for index in results if not ops.issuperset(self._editor.readers[index])}
        shapes = [self._shapes[index] for index in sorted(entering | leaving)]
        times = (math.prod(shape) * (_PICTURE_EDGE if shape[3] <= MOST_COLOURS else _EDGE) for shape in shapes)
        return sum(times) + 3 * _NODE * len(shapes)


def _connected(layers: Sequence[Layer]) -> Iterator[list[Layer]]:
    """The sets of layers that hand integers to each other, each in the order of `layers`."""
    regions: dict[int, set[int]] = {}
    for layer in layers:
        region = {layer.result}.union(*(regions.get(index, ()) for index in layer.images))
        regions.update(dict.fromkeys(region, region))
    for first in sorted({min(region) for region in regions.values()}):
        yield [layer for layer in layers if layer.result in regions[first]]
