"""Which sizes a subgraph's runner is opened for.

Fixed sizes give the fastest graph, so a first runner has them. But a program may resize for every sentence or sound,
and cannot wait for verification each time: once an axis that the model leaves open has had two sizes, it stays open.
"""

from collections.abc import Sequence
from typing import TypeAlias

from lite2onnx.model import Shape
from lite2onnx.options import Options

Sizes: TypeAlias = tuple[int, ...]


def widened(opened: Shape | None, wanted: Sizes, declared: Shape) -> Shape:
    """The shape to open an input with. `opened` is that of the last runner, if there was one."""
    if opened is None or not len(opened) == len(wanted) == len(declared):
        return tuple(size or None for size in wanted)
    axes = zip(opened, wanted, declared, strict=True)
    return tuple(None if is_open is None and before != size else size or None for before, size, is_open in axes)


def in_layout(shape: Sequence[int], options: Options) -> Sizes:
    """A shape of the model, as `batch=` and `layout=` present it."""
    sizes = tuple(shape)
    if sizes and isinstance(options.batch, int):
        sizes = (options.batch * sizes[0], *sizes[1:])
    if options.layout == "nchw" and len(sizes) == 4:
        sizes = (sizes[0], sizes[3], sizes[1], sizes[2])
    return sizes


def in_model(shape: Shape, options: Options) -> Shape:
    """The reverse of `in_layout`: one sample, channel-last."""
    if options.layout == "nchw" and len(shape) == 4:
        shape = (shape[0], shape[2], shape[3], shape[1])
    return (1, *shape[1:]) if shape and options.batch else shape
