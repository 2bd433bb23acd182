"""What every tracker's result holds, and the way there from the tracks."""

import importlib.util
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lite2onnx.errors import Lite2OnnxError
from lite2onnx.files import pickling
from lite2onnx.tracking.tracks import Track
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.regions import Floats

if TYPE_CHECKING:
    from lite2onnx.tracking.drawing import Figure

_PLURALS = {"id": "ids", "roi": "rois", "mask": "masks"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrackerResult:
    """What one frame holds: a sequence of subjects, which can be drawn. It is pickled as its fields."""

    def __len__(self) -> int:
        raise NotImplementedError

    def __iter__(self) -> Iterator["Row"]:
        return (Row(self, index) for index in range(len(self)))

    @overload
    def __getitem__(self, which: SupportsIndex) -> "Row": ...
    @overload
    def __getitem__(self, which: slice | ArrayLike) -> Self: ...
    def __getitem__(self, which: Any) -> "Row | Self":
        """One subject for a number. For a slice, a mask or a list of numbers, a result of those subjects."""
        chosen = np.arange(len(self))[which]
        return self._only(chosen) if chosen.ndim else Row(self, int(chosen))

    def draw(self, image: ArrayLike, *, bgr: bool = False) -> NDArray[np.uint8]:
        """A copy of the image with the skeletons on it, as uint8. A grey image comes back in colour."""
        if not importlib.util.find_spec("PIL"):
            raise Lite2OnnxError("draw needs Pillow: pip install pillow")
        from lite2onnx.tracking import drawing

        copy = Frame(image).colour_copy()
        colours = copy[..., 2::-1] if bgr else copy[..., :3]
        colours[:] = np.asarray(drawing.draw(colours, self._figures()))
        return copy

    def _only(self, indices: NDArray[np.intp]) -> Self:
        raise NotImplementedError

    def _of_row(self, name: str, index: int) -> Any:
        """A field's value for one subject."""
        value = getattr(self, name)
        return value[index] if isinstance(value, np.ndarray) else value

    def _figures(self, part: str | None = None) -> list["Figure"]:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return pickling.versioned({field.name: getattr(self, field.name) for field in fields(self)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {"version": 1} | state  # release 0.1.0 wrote the same fields without a version
        type(self).__init__(self, **pickling.contents(state, type(self).__name__))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Subjects(TrackerResult):
    """Every array has a row for each subject, and none if there is no subject. The arrays are the caller's."""

    _kind: ClassVar[str]
    names: ClassVar[tuple[str, ...]]
    """The names of the k landmarks."""
    connections: ClassVar[tuple[tuple[int, int], ...]]
    """The pairs of landmarks to join in a drawing."""

    landmarks: NDArray[np.float32]
    """[n, k, 3]: x and y as fractions of the frame, and depth on the scale of x."""
    pixels: NDArray[np.float32]
    """[n, k, 3]: the same in pixels."""
    raw_landmarks: NDArray[np.float32]
    """`landmarks` before smoothing; likewise `raw_pixels`."""
    raw_pixels: NDArray[np.float32]
    ids: NDArray[np.int64]
    """The same for as long as a subject stays in view."""
    rois: NDArray[np.float32]
    """[n, 5]: where to look in the next frame, as centre x, centre y, width, height and clockwise radians."""
    roi_index: NDArray[np.int64] = None  # type: ignore[assignment]
    """Which of the given `rois` each row came from; -1 if none were given."""

    def __post_init__(self) -> None:
        self._by_default("roi_index", np.int64(-1))

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {', '.join(self._labels()) or 'none'}>"

    def _only(self, indices: NDArray[np.intp]) -> Self:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: array[indices] for name, array in arrays.items() if array is not None})

    def _figures(self, part: str | None = None) -> list["Figure"]:
        from lite2onnx.tracking.drawing import Figure

        figures = []
        for row in self:
            details = {name: getattr(row, name, None) for name in ("visibility", "side", "gesture")}
            figures.append(Figure(self._kind, part, self.names, self.connections, row.id, row.landmarks, **details))
        return figures

    def _labels(self) -> list[str]:
        return [f"#{number}" for number in self.ids]

    def _by_default(self, field: str, value: object) -> None:
        if getattr(self, field) is None:
            object.__setattr__(self, field, np.full(len(self), value))


class Row:
    """One subject of a result. It has the result's fields without their first axis, and `id`, `roi` and `mask`."""

    def __init__(self, result: TrackerResult, index: int) -> None:
        self._result = result
        self._index = index

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._result._of_row(_PLURALS.get(name, name), self._index)

    def draw(self, image: ArrayLike, *, bgr: bool = False) -> NDArray[np.uint8]:
        return self._alone().draw(image, bgr=bgr)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self._alone(), 0)  # so that a pickle names no private class

    def __repr__(self) -> str:
        return f"{self._alone()!r}[0]"

    def _alone(self) -> TrackerResult:
        return self._result._only(np.array([self._index]))


def along(*chains: Iterable[int]) -> tuple[tuple[int, int], ...]:
    """The connections between neighbours in each chain of landmarks."""
    return tuple(pair for chain in chains for pair in itertools.pairwise(chain))


def rows(values: Sequence[Any], *shape: int) -> NDArray[np.float32]:
    """A new array with a row of this shape for each value, even if there is none."""
    return np.array(values, np.float32).reshape(len(values), *shape)


class View(NamedTuple):
    """The image as the caller gave it. A mirror image was tracked flipped, so its results are flipped back."""

    width: int
    height: int
    is_mirrored: bool

    def world(self, points: Sequence[Floats], count: int) -> NDArray[np.float32]:
        world = rows(points, count, 3)
        if self.is_mirrored:
            world[..., 0] *= -1
        return world

    def common_fields(self, tracks: Sequence[Track[Any]], count: int) -> dict[str, Any]:
        """The fields of `Subjects`, from subjects that have `count` raw `pixels` and as many `smooth_pixels`."""
        subjects = [track.subject for track in tracks]
        pixels = self._pixels([subject.smooth_pixels for subject in subjects], count)
        raw_pixels = self._pixels([subject.pixels for subject in subjects], count)
        scale = np.array([self.width, self.height, self.width], np.float32)
        regions = [subject.next_region for subject in subjects]
        if self.is_mirrored:
            regions = [region.mirrored(self.width) for region in regions]
        return {
            "landmarks": pixels / scale,
            "pixels": pixels,
            "raw_landmarks": raw_pixels / scale,
            "raw_pixels": raw_pixels,
            "ids": np.array([track.id for track in tracks], np.int64),
            "rois": rows(regions, 5),
            "roi_index": np.array([track.roi_index for track in tracks], np.int64),
        }

    def _pixels(self, points: Sequence[Floats], count: int) -> NDArray[np.float32]:
        pixels = rows(points, count, 3)
        if self.is_mirrored:
            pixels[..., 0] = self.width - pixels[..., 0]
        return pixels
