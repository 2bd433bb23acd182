"""Skeletons, drawn on their frame. Results and track records are both drawn here. It needs Pillow."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

_LEFT = (0, 190, 255)
_RIGHT = (255, 150, 0)
_MIDDLE = (120, 255, 120)
_LEAST_VISIBILITY = 0.5


class Figure(NamedTuple):
    """One hand, body or face."""

    kind: str
    part: str | None
    """Which part of a person the figure is, if any."""
    names: Sequence[str]
    connections: Sequence[tuple[int, int]]
    id: int
    landmarks: ArrayLike
    """In fractions of the frame."""
    visibility: ArrayLike | None = None
    side: str | None = None
    gesture: str | None = None


def draw(pixels: NDArray[np.uint8], figures: Sequence[Figure]) -> Image.Image:
    """A picture of RGB or RGBA pixels, with the figures on it."""
    picture = Image.fromarray(pixels)
    pen = ImageDraw.Draw(picture)
    unit = max(1, round(min(picture.size) / 240))
    for figure in figures:
        points = np.array(figure.landmarks, float)[:, :2] * picture.size
        is_shown = np.isfinite(points).all(axis=1)
        if figure.visibility is not None:
            is_shown &= np.array(figure.visibility, float) >= _LEAST_VISIBILITY
        if figure.part == "pose":
            is_shown &= ~_has_finer_part(figure, {other.part for other in figures})
        shown = {int(index): tuple(points[index].tolist()) for index in np.flatnonzero(is_shown)}
        side = figure.side or figure.part or ""
        _draw_skeleton(pen, figure, shown, side, unit)
        if shown and figure.part in (None, "pose"):
            corner = points[is_shown].min(axis=0)
            _draw_label(pen, picture.size, corner, _label(figure), _colour(side), unit)
    return picture


def _has_finer_part(pose: Figure, parts: Collection[str | None]) -> np.ndarray:
    """The pose's few points on the face and the hands would only cover those of the parts themselves."""

    def is_covered(name: str) -> bool:
        side, _, point = name.partition("_")
        if point in ("pinky", "index", "thumb"):
            return f"{side}_hand" in parts
        return "face" in parts and (side in ("nose", "mouth") or point.startswith(("eye", "ear")))

    return np.array([is_covered(name) for name in pose.names])


def _draw_skeleton(
    pen: ImageDraw.ImageDraw, figure: Figure, points: dict[int, tuple[float, ...]], side: str, unit: int
) -> None:
    bones = [(a, b) for a, b in figure.connections if a in points and b in points]
    if figure.kind == "face":
        pen.point(list(points.values()), "white")
        for a, b in bones:
            pen.line([points[a], points[b]], _MIDDLE, max(1, unit // 2))
        return
    if figure.kind == "hand" and figure.part:  # small in a picture of the whole body
        unit = max(1, unit // 2)
    for a, b in bones:  # outlined, to show on any background
        pen.line([points[a], points[b]], "black", unit + 2)
    for a, b in bones:
        colour = _colour(side)
        if figure.kind == "pose" and _colour(figure.names[a]) == _colour(figure.names[b]):
            colour = _colour(figure.names[a])
        pen.line([points[a], points[b]], colour, unit)
    for point in points.values():
        pen.circle(point, 1.5 * unit, "white", "black")


def _draw_label(
    pen: ImageDraw.ImageDraw, room: tuple[int, int], corner: np.ndarray, text: str, colour: tuple[int, ...], unit: int
) -> None:
    """Write `text` above `corner`, but inside the picture."""
    size = 8 * max(unit, 2)
    extent = pen.textlength(text, font_size=size) + unit, 1.3 * size
    x, y = np.clip(corner - (0, 1.5 * size), unit, np.subtract(room, extent))
    pen.text((x, y), text, colour, font_size=size, stroke_width=max(1, unit // 2), stroke_fill="black")


def _label(figure: Figure) -> str:
    words = [figure.side, str(figure.id), figure.gesture]
    return " ".join(word for word in words if word and word != "None" and word.isprintable())


def _colour(name: str) -> tuple[int, int, int]:
    if name.lower().startswith("left"):
        return _LEFT
    if name.lower().startswith("right"):
        return _RIGHT
    return _MIDDLE
