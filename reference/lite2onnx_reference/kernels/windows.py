"""The geometry of a window that slides along one axis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lite2onnx_reference.call import require


@dataclass(frozen=True)
class Window:
    length: int
    """Of the axis."""
    taps: int
    stride: int
    dilation: int
    count: int
    """How many places the window takes."""
    before: int
    """How far its first place hangs over the start."""

    @classmethod
    def sliding(cls, padding: str, length: int, taps: int, stride: int, dilation: int = 1) -> "Window":
        require(min(taps, stride, dilation) > 0, "window sizes, strides and dilations must be positive")
        require(padding in ("SAME", "VALID"), f"the padding {padding} is neither SAME nor VALID")
        span = (taps - 1) * dilation + 1
        count = -(-length // stride) if padding == "SAME" else max((length - span) // stride + 1, 0)
        overhang = max((count - 1) * stride + span - length, 0) if padding == "SAME" else 0
        return cls(length, taps, stride, dilation, count, overhang // 2)

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def after(self) -> int:
        return max((self.count - 1) * self.stride + self.span - self.before - self.length, 0)

    def overlaps(self) -> Iterator[tuple[int, slice, slice]]:
        """Each tap that ever falls on the axis, the places where it does, and the elements that it reads there."""
        lowest = max(-(((self.count - 1) * self.stride - self.before) // self.dilation), 0)
        highest = min((self.length - 1 + self.before) // self.dilation, self.taps - 1)
        for tap in range(lowest, highest + 1):
            offset = tap * self.dilation - self.before
            first = max(-(offset // self.stride), 0)
            last = min((self.length - 1 - offset) // self.stride, self.count - 1)
            if first <= last:
                read = slice(first * self.stride + offset, last * self.stride + offset + 1, self.stride)
                yield tap, slice(first, last + 1), read


def windows(
    padding: str,
    lengths: Sequence[int],
    taps: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int] | None = None,
) -> list[Window]:
    require(len(lengths) == len(taps) == len(strides), f"its operands must have {len(strides)} spatial axes")
    axes = zip(lengths, taps, strides, dilations or [1] * len(strides), strict=True)
    return [Window.sliding(padding, *axis) for axis in axes]
