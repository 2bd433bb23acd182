"""Bodies in a graph, as in `tracking/pose/`."""

import numpy as np

from lite2onnx.model import Array
from lite2onnx.tracking.export.stages.arrays import (
    COORDINATES,
    POINTS,
    as_int32,
    at_least,
    at_most,
    constant,
    either,
    flag,
    joined,
    largest,
    length,
    nonzero,
    part,
    shaped,
    smallest,
    total,
)
from lite2onnx.tracking.export.stages.detection import Detections
from lite2onnx.tracking.export.stages.regions import (
    Regions,
    depth,
    flat,
    mirrored,
    quarter_turned,
    rotated_about_z,
    turn_to,
    x_and_y,
)
from lite2onnx.tracking.export.stages.smoothing import Filters
from lite2onnx.tracking.export.subjects.base import Measured, ResultArray, SubjectStages, TrackInputs
from lite2onnx.tracking.pose.geometry import LANDMARKS, LEAST_PEAK, MARGIN, NETWORK_POINTS, WINDOW
from lite2onnx.tracking.pose.pipeline import (
    HEATMAP_STRIDE,
    LANDMARK_MODEL,
    VISIBILITY_RATE,
    PosePipeline,
    world_smoother,
)
from lite2onnx.tracking.vision.regions import UP
from lite2onnx.translate.builder import Value, arrays

_SPARE_DETECTIONS = 4
"""The NumPy tracker lets every detection take part in the association. A graph needs a number."""


class PoseStages(SubjectStages):
    landmark_model = LANDMARK_MODEL
    filter_width = Filters.width(2 * LANDMARKS, LANDMARKS)
    pipeline: PosePipeline

    @property
    def most_detections(self) -> int:
        count = self.settings.count
        return count + _SPARE_DETECTIONS if count > 1 else 1  # one slot is searched for only when nobody is tracked

    def detected_regions(self, detections: Detections) -> Regions:
        return _axis_regions(part(detections.keypoints, POINTS, 0, 2))

    def measure(self, given: TrackInputs) -> Measured:
        g = given.draft.g
        regions = given.slots.regions
        size, (points, score, heatmaps, world, *masks) = given.read(LANDMARK_MODEL)
        points = shaped(points, NETWORK_POINTS, 5)
        placed = regions.to_frame(_refined(flat(points) / size, heatmaps, size // HEATMAP_STRIDE))
        next_regions = _axis_regions(part(placed, POINTS, LANDMARKS, LANDMARKS + 2))
        is_seen = given.is_occupied * flag(score > self.settings.min_presence) * flag(next_regions.width > 0)

        points, placed, world = (part(x, POINTS, 0, LANDMARKS) for x in (points, placed, shaped(world, -1, 3)))
        raw_pixels = pixels = joined(COORDINATES, placed, depth(points) * (regions.width / size))
        raw_world = world = rotated_about_z(world, regions.heading)
        visibility, presence = x_and_y(g.map("Sigmoid", part(points, COORDINATES, 3, 5)))
        if given.filters and (smoother := self.settings.smoother):
            pixels = given.filters.one_euro(smoother, raw_pixels, next_regions.width)
            world = given.filters.one_euro(world_smoother(smoother), raw_world, None, restarts=False)
            visibility = given.filters.average(visibility, VISIBILITY_RATE)

        each = (LANDMARKS,)
        outputs = {
            **self.world_outputs(raw_world, world, "Metres from the middle of the hips, along the frame's axes."),
            "visibility": ResultArray(
                visibility, each, "The probability that a landmark is in the frame and not hidden."
            ),
            "presence": ResultArray(presence, each, "The probability that a landmark is in the frame."),
            "score": ResultArray(score, (), "The probability that this is a body."),
        }
        if masks:
            meaning = "The probability that a pixel of the crop belongs to the body."
            outputs["masks"] = ResultArray(g.map("Sigmoid", masks[0]), (size, size), meaning)
            meaning = "The affine matrix from a mask's (column, row, 1) to the frame's (column, row)."
            outputs["mask_to_frame"] = ResultArray(self._crop_to_frame(given, size), (2, 3), meaning)
        return Measured(is_seen, raw_pixels, pixels, given.slots._replace(regions=next_regions), outputs)

    def _crop_to_frame(self, given: TrackInputs, size: int) -> Value:
        regions = given.slots.regions
        width, height = x_and_y(regions.size)
        across = regions.heading * width
        down = quarter_turned(regions.heading) * height
        corner = regions.centre - (across + down) * 0.5
        if self.settings.mirrored:
            across, down, corner = mirrored(across), mirrored(down), mirrored(corner, given.frame.width - 1)
        return joined(COORDINATES, *(shaped(column, 2, 1) for column in (across / size, down / size, corner)))

    def invent(self, rng: np.random.Generator, size: int) -> list[Array]:
        in_crop = rng.uniform(-0.1, 1.1, (NETWORK_POINTS, 3)) * size
        points = np.hstack([in_crop, rng.normal(0, 3, (NETWORK_POINTS, 2))])
        heatmaps = rng.normal(-4, 2, (NETWORK_POINTS, (size // HEATMAP_STRIDE) ** 2))  # half have a peak in a window
        masks = [rng.normal(0, 3, (size, size))] if self.pipeline.has_masks else []
        return [points, np.array(self.settings.min_presence), heatmaps, rng.normal(0, 0.5, (NETWORK_POINTS, 3)), *masks]


def _axis_regions(axis: Value) -> Regions:
    centre = part(axis, POINTS, 0)
    radius = part(axis, POINTS, 1) - centre
    return Regions(centre, length(radius) * constant([2 * MARGIN] * 2), turn_to(radius, UP))


def _refined(points: Value, heatmaps: Value, size: int) -> Value:
    """Each point, moved to the weighted mean of the cells around it where its heatmap has a peak there."""
    g = points.g
    scaled = points * size
    cells = g.map("Floor", g.map("Relu", scaled))
    is_on_map = smallest(flag(scaled > -1) * flag(scaled < size), COORDINATES)

    column, row = x_and_y(cells)
    columns = column + constant(np.tile(WINDOW, len(WINDOW)))
    rows = row + constant(WINDOW.repeat(len(WINDOW)))
    inner_columns, inner_rows = (at_most(at_least(x, 0), size - 1) for x in (columns, rows))
    is_inside = flag(g.map("Abs", columns - inner_columns) + g.map("Abs", rows - inner_rows) < 0.5)
    maps = np.arange(points.fixed(0) * NETWORK_POINTS, dtype=np.int32).reshape(-1, NETWORK_POINTS, 1)
    indices = as_int32(inner_rows * size + inner_columns) + maps * size**2
    logits = arrays.take(g, g.reshape(heatmaps, [-1, 1]), g.reshape(indices, [-1]))
    weights = g.map("Sigmoid", g.reshape(logits, columns.dims())) * is_inside

    sums = joined(COORDINATES, total(weights * columns, COORDINATES), total(weights * rows, COORDINATES))
    has_peak = is_on_map * flag(largest(weights, COORDINATES) >= LEAST_PEAK)
    return either(has_peak, sums / (nonzero(total(weights, COORDINATES)) * size), points)
