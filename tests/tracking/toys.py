"""Pose, face and holistic bundles for which a green disc is the subject, as it is a hand in tests/hands/toy.py."""

import functools
import io
import math
import struct
import zipfile

import numpy as np

from lite2onnx.tracking.face.transform import FILE
from tests.hands import toy
from tests.support.tflite_graph import Graph
from tests.support.tflite_writer import write

_CROP = 32
_SEARCH = 192


def _body():
    points = np.random.default_rng(0).uniform(-1, 1, (39, 3))
    points[[2, 5], :2] = (0.5, -0.5), (-0.5, -0.5)  # the eyes
    points[[11, 12, 23, 24], :2] = (1, -2), (-1, -2), (1, 1), (-1, 1)  # the trunk
    points[15:17, :2] = 0, 1  # the wrists
    points[17:21, :2] = 0, -0.3  # the knuckles
    points[33:35, :2] = (0, 0), (0, -3)  # the axis
    return points


def _mesh():
    points = np.random.default_rng(1).uniform(-2.5, 2.5, (478, 3))
    points[[33, 263], :2] = (-1, 0), (1, 0)  # the corners of the eyes
    return points


BODY = _body()
MESH = _mesh()
"""The landmarks around a disc's centre, in radii."""
CANONICAL = MESH[:468] * (1, -1, -1)


@functools.cache
def pose():
    detector = _detector(24 * 24 * 2 + 12 * 12 * 2 + 6 * 6 * 6, [0, 0, 26, 26, 0, 0, 0, -24, 0, 0, 0, 0])
    return toy.bundle(pose_detector=detector, pose_landmarks_detector=_pose_landmarker())


@functools.cache
def face(landmarks=478, geometry=None):
    detector = _detector(24 * 24 * 2 + 12 * 12 * 6, [0, 0, 40, 40, -9, 0, 9, 0, -60, -60, 60, 60, 0, 0, 0, 0])
    models = {"face_detector": detector, "face_landmarks_detector": _face_landmarker(landmarks)}
    data = io.BytesIO(toy.bundle(**models, face_blendshapes=_blendshapes()))
    with zipfile.ZipFile(data, "a") as archive:
        archive.writestr(FILE, canonical_face() if geometry is None else geometry)
    return data.getvalue()


@functools.cache
def holistic():
    g, _, centre, _, _ = _disc()
    points = g.op("ADD", centre(np.zeros((2, 2))), np.array([0, 0, 0, 20], np.float32))
    refinement = write(g.output(points))
    return toy.bundle(
        pose=pose(), face=face(), hand_landmarks_detector=toy.landmarker(), hand_roi_refinement=refinement
    )


def canonical_face(weighted=range(0, 120, 4)):
    """As a protobuf."""

    def message(tag, content):
        low, high = len(content) % 128, len(content) // 128
        return bytes([tag, 128 + low, high]) + content

    vertices = np.column_stack([CANONICAL, np.zeros((468, 2))])
    mesh = message(0x0A, b"".join(struct.pack("<Bf", 0x1D, value) for value in vertices.flat))
    return mesh + b"".join(message(0x12, struct.pack("<BBBf", 0x08, index, 0x15, 0.5)) for index in weighted)


def _detector(anchors, regressors):
    g = Graph()
    window = dict.fromkeys(["stride_h", "stride_w", "filter_height", "filter_width"], 8)
    cells = g.op("AVERAGE_POOL_2D", g.input((1, _SEARCH, _SEARCH, 3)), padding="VALID", **window)
    fine = toy.dense(g, g.op("RESHAPE", cells, [-1, 3]), [[0, 5, 0]] * 2, [-1, -1])
    coarse = np.full((1, anchors - 24 * 24 * 2, 1), -9, np.float32)
    logits = g.op("CONCATENATION", g.op("RESHAPE", fine, [1, -1, 1]), coarse, axis=1)
    return write(g.output(g.op("ADD", g.op("MUL", logits, 1e-4), np.array(regressors, np.float32)), logits))


def _disc():
    """A graph and its image; then the disc's centre as a function, its radius, and the logit that there is one."""
    g = Graph()
    image = g.input((1, _CROP, _CROP, 3))
    pixels = g.op("RESHAPE", image, [1, -1])
    y, x = np.mgrid[:_CROP, :_CROP].reshape(2, -1, 1)
    green = np.array([0, 1, 0])
    area = toy.dense(g, pixels, [np.ones_like(x) * green], [1e-3])
    mean = g.op("DIV", toy.dense(g, pixels, [x * green, y * green]), area)

    def centre(points):
        """Repeated in the first two columns of each point, with zeros in the others."""
        count, columns = points.shape
        return toy.dense(g, mean, np.tile(np.eye(columns, 2), (count, 1)))

    return g, image, centre, g.op("SQRT", g.op("DIV", area, math.pi)), g.op("SUB", area, 5.0)


def _flat(points):
    return np.array(points, np.float32).reshape(1, -1)


def _pose_landmarker():
    g, image, centre, radius, logit = _disc()
    shape = np.column_stack([BODY, np.full((39, 2), 0.5)])
    points = g.op("ADD", centre(shape), g.op("MUL", radius, _flat(shape)))
    score = g.op("LOGISTIC", logit)
    mask = toy.dense(g, g.op("RESHAPE", image, [-1, 3]), [[0, 20, 0]], [-10])
    no_peaks = g.op("ADD", score, np.full((1, _CROP // 4, _CROP // 4, 39), -9, np.float32))
    world = g.op("MUL", radius, _flat(BODY / 10))
    return write(g.output(points, score, g.op("RESHAPE", mask, [1, _CROP, _CROP, 1]), no_peaks, world))


def _face_landmarker(landmarks):
    g, _, centre, radius, logit = _disc()
    shape = MESH[:landmarks]
    return write(g.output(g.op("ADD", centre(shape), g.op("MUL", radius, _flat(shape))), logit))


def _blendshapes():
    g = Graph()
    points = g.op("RESHAPE", g.input((1, 146, 2)), [1, -1])
    weights = np.random.default_rng(2).normal(0, 1e-3, (52, 292))
    return write(g.output(g.op("LOGISTIC", toy.dense(g, points, weights))))
