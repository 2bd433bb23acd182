"""Operators that move elements between axes."""

from lite2onnx.errors import Malformed
from lite2onnx.translate.any_axes import any_axes
from lite2onnx.translate.builder import Builder, Dim, Value, known
from lite2onnx.translate.builder.arrays import Span, arange, is_wide, padded, pairs_per_axis, product, sliced, where
from lite2onnx.translate.builder.layout import NCHW, inverse, positive_axis
from lite2onnx.translate.ops.window import check_positive
from lite2onnx.translate.registry import translates

_SWAP_MIDDLE = (0, 1, 3, 2, 4, 5)


@translates("TRANSPOSE", kind="copies")
@any_axes(1)
def transpose(g: Builder, x: Value, perm: Value) -> Value:
    return x.transposed([positive_axis(axis, x.rank) for axis in perm.ints()])


@translates("DEPTH_TO_SPACE", kind="copies")
def depth_to_space(g: Builder, x: Value, *, block_size: int) -> Value:
    _check_block(block_size, x.shape[3:], block_size**2)
    if is_wide(x):  # ONNX Runtime has these two only for floats, which would lose the lowest bits
        batch, height, width, channels = x.dims()
        depth = channels // block_size**2
        blocks = g.reshape(x, [batch, height, width, block_size, block_size, depth])
        return g.reshape(blocks.transposed(_SWAP_MIDDLE), [batch, height * block_size, width * block_size, depth])
    return g.emit("DepthToSpace", x.transposed(NCHW), order=NCHW, blocksize=block_size, mode="DCR")


@translates("SPACE_TO_DEPTH", kind="copies")
def space_to_depth(g: Builder, x: Value, *, block_size: int) -> Value:
    _check_block(block_size, x.shape[1:3], block_size)
    if is_wide(x):
        batch, height, width, channels = x.dims()
        rows = height // block_size
        columns = width // block_size
        blocks = g.reshape(x, [batch, rows, block_size, columns, block_size, channels])
        return g.reshape(blocks.transposed(_SWAP_MIDDLE), [batch, rows, columns, channels * block_size**2])
    return g.emit("SpaceToDepth", x.transposed(NCHW), order=NCHW, blocksize=block_size)


def _check_block(block_size: int, sizes: tuple[int | None, ...], divisor: int) -> None:
    check_positive([block_size])
    if any(size and size % divisor for size in sizes):
        raise Malformed(f"blocks of {block_size} do not fit its input")


@translates("SPACE_TO_BATCH_ND", kind="copies")
def space_to_batch_nd(g: Builder, x: Value, block_shape: Value, paddings: Value) -> Value:
    blocks = _blocks(g, x, block_shape)
    count = len(blocks)
    x = padded(g, x, dict(enumerate(pairs_per_axis(g, paddings, count), 1)))
    batch, *dims = x.dims()
    grid = [size // block for size, block in zip(dims, blocks, strict=False)]
    rest = dims[count:]
    interleaved = [size for pair in zip(grid, blocks, strict=True) for size in pair]
    x = g.reshape(x, [batch, *interleaved, *rest])
    return g.reshape(x.transposed(_blocks_first(count, x.rank)), [batch * product(blocks), *grid, *rest])


@translates("BATCH_TO_SPACE_ND", kind="copies")
def batch_to_space_nd(g: Builder, x: Value, block_shape: Value, crops: Value) -> Value:
    blocks = _blocks(g, x, block_shape)
    count = len(blocks)
    amounts = pairs_per_axis(g, crops, count)
    batch = x.dim(0) // product(blocks)
    dims = x.dims()[1:]
    sizes = [size * block for size, block in zip(dims, blocks, strict=False)]
    x = g.reshape(x, [*blocks, batch, *dims])
    x = g.reshape(x.transposed(inverse(_blocks_first(count, x.rank))), [batch, *sizes, *dims[count:]])
    kept = [Span(before, size - after) for size, (before, after) in zip(sizes, amounts, strict=True)]
    return sliced(g, x, dict(enumerate(kept, 1)))


def _blocks(g: Builder, x: Value, block_shape: Value) -> list[Dim]:
    blocks = g.elements(block_shape)
    if len(blocks) >= x.rank:
        raise Malformed(f"blocks of {len(blocks)} axes do not fit an input of rank {x.rank}")
    check_positive([size for size in known(blocks) if size is not None])
    return blocks


def _blocks_first(count: int, rank: int) -> list[int]:
    """From [batch, size, block, size, block, ...] to [block, block, batch, size, size, ...]."""
    return [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, rank)]


@translates("REVERSE_SEQUENCE", kind="copies")
def reverse_sequence(g: Builder, x: Value, lengths: Value, *, seq_dim: int, batch_dim: int) -> Value:
    if batch_dim == seq_dim or not (0 <= batch_dim < x.rank and 0 <= seq_dim < x.rank):
        raise Malformed(f"{batch_dim} and {seq_dim} are not two axes of its input")
    order = (batch_dim, seq_dim, *(axis for axis in range(x.rank) if axis not in (batch_dim, seq_dim)))
    # Not ONNX's ReverseSequence, whose kernel zeroes what lies beyond each length.
    steps = arange(g, x.dim(seq_dim))
    last = g.unsqueeze(g.cast(lengths, "int64"), [1]) - 1
    sources = g.unsqueeze(where(steps <= last, last - steps, steps), [2])
    return g.emit("GatherND", x.transposed(order), sources, batch_dims=1, order=order)


def _diagonal(g: Builder, rows: int | Value, columns: int | Value) -> Value:
    return g.unsqueeze(arange(g, rows), [1]).equals(arange(g, columns))


@translates("MATRIX_DIAG", kind="bits")
def matrix_diag(g: Builder, diagonal: Value) -> Value:
    """LiteRT stores a 0 off the diagonal, whatever the zero point."""
    return where(_diagonal(g, diagonal.dim(-1), diagonal.dim(-1)), g.unsqueeze(diagonal, [-1]), 0)


@translates("MATRIX_SET_DIAG", kind="copies")
def matrix_set_diag(g: Builder, x: Value, diagonal: Value) -> Value:
    by_row = padded(g, diagonal, {-1: (0, x.dim(-2) - diagonal.dim(-1))})
    return where(_diagonal(g, x.dim(-2), x.dim(-1)), g.unsqueeze(by_row, [-1]), x)
