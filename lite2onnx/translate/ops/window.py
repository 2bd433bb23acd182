"""TensorFlow's padding for sliding windows, over the axes between the batch and the channels."""

from collections.abc import Sequence

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.translate.builder import Builder, Dim, Value, known
from lite2onnx.translate.builder.arrays import larger, padded

Margins = Sequence[tuple[Dim, Dim]]


def check_positive(*groups: Sequence[int]) -> None:
    if any(number < 1 for group in groups for number in group):
        raise Malformed("a stride, dilation or window size is not positive")


def margin(padding: str, size: Dim, extent: int, stride: int) -> tuple[Dim, Dim]:
    """SAME pads just enough for ceil(size / stride) windows, and the odd pixel goes after."""
    if padding == "VALID":
        return 0, 0
    if padding != "SAME":
        raise Malformed(f"its padding is {padding}")
    total = extent - 1 if stride == 1 else larger(extent - 1 - (size - 1) % stride, 0)
    return total // 2, total - total // 2


def margins(
    x: Value, padding: str, window: Sequence[int], strides: Sequence[int], dilations: Sequence[int] = ()
) -> Margins:
    check_positive(window, strides, dilations)
    dilations = dilations or [1] * len(window)
    extents = [(size - 1) * dilation + 1 for size, dilation in zip(window, dilations, strict=True)]
    if padding == "SAME" and None in x.shape[1:-1]:  # a Pad node then makes the input at least as large as the window
        x.g.limits.check_tensor([x.shape[0], *extents, x.shape[-1]], x.dtype.itemsize, "its padded input")
    return [
        (0, 0) if extent == 1 else margin(padding, x.dim(axis), extent, stride)
        for axis, (extent, stride) in enumerate(zip(extents, strides, strict=True), 1)
    ]


def check_fits(x: Value, window: Sequence[int], dilations: Sequence[int], pairs: Margins) -> None:
    """A window that is larger than its padded input gives LiteRT an empty result, and ONNX an error or one pixel."""
    for size, taps, dilation, pair in zip(x.shape[1:-1], window, dilations, pairs, strict=True):
        lengths = [length for length in (size, *known(pair)) if length is not None]
        if len(lengths) == 3 and sum(lengths) <= (taps - 1) * dilation:
            raise UnsupportedError(f"a window that is larger than its input of {list(x.shape)}")


def are_fixed(pairs: Margins) -> bool:
    return all(None not in known(pair) for pair in pairs)


def with_pads(g: Builder, x: Value, pairs: Margins, mode: str = "constant") -> tuple[Value, Sequence[Dim]]:
    """The input and the `pads` attribute of a node. Margins that depend on an open size need a Pad node."""
    if are_fixed(pairs):
        return x, [pair[side] for side in (0, 1) for pair in pairs]
    return padded(g, x, dict(enumerate(pairs, 1)), mode=mode), [0] * 2 * len(pairs)
