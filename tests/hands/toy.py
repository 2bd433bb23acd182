"""A hand landmarker for which a green disc is a hand: a right one if it is also red, a left one if also blue."""

import functools
import io
import math
import zipfile

import numpy as np

from tests.support.tflite_graph import Graph
from tests.support.tflite_writer import write

RIGHT, LEFT, LEFTISH = (255, 255, 0), (0, 255, 255), (0, 255, 60)
WIDTH, HEIGHT, RADIUS = 192, 96, 8
_CROP = 32
_POINTS = [(0, 2)] + [(finger - 2, -0.5 * joint) for finger in range(5) for joint in range(4)]
SHAPE = (np.array(_POINTS) - np.mean(_POINTS, axis=0)).astype(np.float32)
"""The landmarks around a disc's centre, in radii."""


def scene(*discs, scale=1):
    """Each disc is (x, y, colour)."""
    y, x = np.mgrid[: HEIGHT * scale, : WIDTH * scale] / scale
    image = np.zeros((*x.shape, 3), np.uint8)
    for centre_x, centre_y, colour in discs:
        image[np.hypot(x - centre_x, y - centre_y) <= RADIUS] = colour
    return image


def centres(hands):
    return hands.pixels[..., :2].mean(axis=1)


@functools.cache
def task():
    return bundle(hand_detector=detector(), hand_landmarks_detector=landmarker())


def bundle(**models):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, model in models.items():
            archive.writestr(f"{name}.tflite", model)
    return data.getvalue()


def detector():
    g = Graph()
    window = dict.fromkeys(["stride_h", "stride_w", "filter_height", "filter_width"], 8)
    cells = g.op("AVERAGE_POOL_2D", g.input((1, 192, 192, 3)), padding="VALID", **window)
    fine = dense(g, g.op("RESHAPE", cells, [-1, 3]), [[0, 10, 0]] * 2, [-6, -6])
    logits = g.op("CONCATENATION", g.op("RESHAPE", fine, [1, -1, 1]), np.full((1, 864, 1), -9, np.float32), axis=1)
    palm = np.zeros(18, np.float32)
    palm[:4] = 0, 12, 26, 26  # so that its region is about that of the tracked hand
    palm[8:10] = math.cos(90), -math.sin(90)  # the direction that MediaPipe takes for upright
    return write(g.output(g.op("ADD", g.op("MUL", logits, 1e-4), palm), logits))


def landmarker():
    g = Graph()
    y, x = np.mgrid[:_CROP, :_CROP].reshape(2, -1, 1)
    pixels = g.op("RESHAPE", g.input((1, _CROP, _CROP, 3)), [1, -1])
    green, ones = np.array([0, 1, 0]), np.ones_like(x)
    area = dense(g, pixels, [ones * green], [1e-3])
    centre = g.op("DIV", dense(g, pixels, [x * green, y * green, 0 * x * green] * 21), area)
    shape = np.column_stack([SHAPE, SHAPE[:, 1] / 4]).reshape(1, 63)
    offsets = g.op("MUL", g.op("SQRT", g.op("DIV", area, math.pi)), shape)
    presence = g.op("LOGISTIC", g.op("SUB", area, 5.0))
    rightness = g.op("LOGISTIC", g.op("DIV", dense(g, pixels, [ones * [4, 0, -4]]), area))
    return write(g.output(g.op("ADD", centre, offsets), presence, rightness, g.op("MUL", presence, shape / 50)))


def dense(g, x, rows, bias=None):
    weights = np.array(rows, np.float32).reshape(len(rows), -1)
    return g.op("FULLY_CONNECTED", x, weights, np.array(bias or [0] * len(rows), np.float32))
