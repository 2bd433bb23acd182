"""What every tracker's result holds, and the way there from the tracks."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lite2onnx.files import pickling
from lite2onnx.tracking.tracks import Track
from lite2onnx.tracking.vision.regions import Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PickledAsFields:
    def __getstate__(self) -> dict[str, Any]:
        return pickling.versioned({field.name: getattr(self, field.name) for field in fields(self)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {"version": 1} | state  # release 0.1.0 wrote the same fields without a version
        type(self).__init__(self, **pickling.contents(state, type(self).__name__))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Subjects(PickledAsFields):
    """Every array has a row for each subject, and none if there is no subject. The arrays are the caller's."""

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

    def _labels(self) -> list[str]:
        return [f"#{number}" for number in self.ids]

    def _by_default(self, field: str, value: object) -> None:
        if getattr(self, field) is None:
            object.__setattr__(self, field, np.full(len(self), value))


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
