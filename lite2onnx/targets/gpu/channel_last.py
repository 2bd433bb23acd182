"""Rules that spare WebGPU, which holds images channel-last, the transposes that ONNX Runtime would add."""

from typing import Any

from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.layout import NCHW, inverse


def resize_as_volume(
    g: Builder, x: Value, roi: None, scales: Value | None, sizes: Value | None = None, **attributes: Any
) -> Value | None:
    """WebGPU would transpose an image to resize it, and back. Channel-last it interpolates the wrong two axes.

    So the image becomes a volume of [height, width, channels], whose last axis keeps its size.
    """
    given = scales if sizes is None else sizes
    if given is None or not given.is_constant or x.rank != 4 or not all(x.shape[1:]):
        return None
    batch, channels, height, width = given.array
    for_volume = g.const([batch, 1, height, width, channels], given.dtype)
    volume = g.unsqueeze(g.view(x, inverse(NCHW)), [1])
    operands = (for_volume,) if sizes is None else (None, for_volume)
    return g.squeeze(g.emit("Resize", volume, roi, *operands, **attributes), [1]).transposed(NCHW)


def reshape_apart(g: Builder, x: Value, shape: Value, **attributes: Any) -> Value | None:
    """A Reshape that moves a unit axis, as between 1-D layers, would merge with a Transpose that should cancel."""
    if x.rank != 4 or shape.shape != (4,) or not shape.is_constant or not x.size or 1 not in x.shape[1:]:
        return None
    return g.emit("Reshape", g.emit("Flatten", x), shape, **attributes) if 0 not in shape.ints() else None
