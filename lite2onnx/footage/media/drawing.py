"""A record's skeletons, drawn on its frame."""

import numpy as np
from PIL import Image, ImageDraw

from lite2onnx.footage.media.schema import Record, Schema, Skeleton
from lite2onnx.footage.media.shot import Pixels

_LEFT = (0, 190, 255)
_RIGHT = (255, 150, 0)
_MIDDLE = (120, 255, 120)
_LEAST_VISIBILITY = 0.5


def drawn(pixels: Pixels, record: Record, schema: Schema) -> Image.Image:
    picture = Image.fromarray(pixels)
    pen = ImageDraw.Draw(picture)
    unit = max(1, round(min(picture.size) / 240))
    for skeleton, number, body in schema.bodies(record):
        points = np.array(body["landmarks"], float)[:, :2] * picture.size
        is_shown = np.isfinite(points).all(axis=1)
        if "visibility" in body:
            is_shown &= np.array(body["visibility"], float) >= _LEAST_VISIBILITY
        if skeleton.kind == "pose" and skeleton.part:
            is_shown &= ~_has_finer_part(skeleton, record[schema.key][0])
        shown = {int(index): tuple(points[index].tolist()) for index in np.flatnonzero(is_shown)}
        side = body.get("side") or skeleton.part or ""
        _draw_skeleton(pen, skeleton, shown, side, unit)
        if shown and skeleton.part in (None, "pose"):
            corner = points[is_shown].min(axis=0)
            _draw_label(pen, picture.size, corner, _label(body, number), _colour(side), unit)
    return picture


def _has_finer_part(pose: Skeleton, person: Record) -> np.ndarray:
    """Which of the pose's points lie on a face or a hand that has landmarks of its own, and would hide those."""

    def is_covered(name: str) -> bool:
        side, _, point = name.partition("_")
        if point in ("pinky", "index", "thumb"):
            return person[f"{side}_hand"] is not None
        return person["face"] is not None and (side in ("nose", "mouth") or point.startswith(("eye", "ear")))

    return np.array([is_covered(name) for name in pose.names])


def _draw_skeleton(
    pen: ImageDraw.ImageDraw, skeleton: Skeleton, points: dict[int, tuple[float, ...]], side: str, unit: int
) -> None:
    bones = [(a, b) for a, b in skeleton.connections if a in points and b in points]
    if skeleton.kind == "face":
        pen.point(list(points.values()), "white")
        for a, b in bones:
            pen.line([points[a], points[b]], _MIDDLE, max(1, unit // 2))
        return
    if skeleton.kind == "hand" and skeleton.part:  # small in a picture of the whole body
        unit = max(1, unit // 2)
    for a, b in bones:  # outlined, to show on any background
        pen.line([points[a], points[b]], "black", unit + 2)
    for a, b in bones:
        colour = _colour(side)
        if skeleton.kind == "pose" and _colour(skeleton.names[a]) == _colour(skeleton.names[b]):
            colour = _colour(skeleton.names[a])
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


def _label(body: Record, number: int) -> str:
    words = [body.get("side"), str(number), body.get("gesture")]
    return " ".join(word for word in words if word and word != "None" and word.isprintable())


def _colour(name: str) -> tuple[int, int, int]:
    if name.lower().startswith("left"):
        return _LEFT
    if name.lower().startswith("right"):
        return _RIGHT
    return _MIDDLE
