"""The head's place in front of the camera, from a fit of the bundle's canonical face to the mesh."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from google.protobuf import empty_pb2, message, unknown_fields

from lite2onnx.errors import InvalidModelError
from lite2onnx.tracking.face.geometry import WITHOUT_IRISES
from lite2onnx.tracking.vision.regions import Floats

FILE = "geometry_pipeline_metadata_landmarks.binarypb"
FIELD_OF_VIEW = math.radians(63)  # vertical; MediaPipe assumes it of every camera

# The numbers of the protobuf's fields.
_MESH, _WEIGHTS = 1, 2
_MESH_VERTICES = 3
_WEIGHT_LANDMARK, _WEIGHT_VALUE = 1, 2
_VERTEX_SIZE = 5  # x, y, z, u, v


class CanonicalFace:
    """A face in centimetres, of which a few rigid landmarks take part in the fit, each with a weight."""

    def __init__(self, data: bytes) -> None:
        try:
            vertices, self.landmarks, weights = _parsed(data)
            points = vertices[self.landmarks]
        except (message.DecodeError, LookupError, TypeError, ValueError, OverflowError) as error:
            raise InvalidModelError(f"{FILE} is damaged: it does not hold a canonical face ({error})") from error
        is_sound = np.isfinite(points).all() and np.isfinite(weights).all() and (weights >= 0).all()
        if not is_sound or len(np.unique(points[weights > 0], axis=0)) < 3:
            raise InvalidModelError(f"{FILE} is damaged: it needs three finite landmarks with a weight")
        self.weights = weights / weights.sum()
        self.centre = self.weights @ points
        offsets = points - self.centre
        self.weighted_offsets = self.weights[:, None] * offsets
        self.variance = (self.weighted_offsets * offsets).sum()

    def transform(self, pixels: Floats, width: int, height: int) -> Floats:
        """The 4x4 matrix from the canonical face to the camera's space: x right, y up, looking along -z."""
        unit = 2 * math.tan(FIELD_OF_VIEW / 2) / height  # of a pixel, on a plane at distance 1
        mesh = pixels[:WITHOUT_IRISES]
        x, y, z = (unit * (mesh[self.landmarks] - (width / 2, height / 2, 0))).T
        rays = np.column_stack([x, -y, -np.ones_like(z)])
        depths = z - unit * mesh[:, 2].mean() + 1
        unprojected = rays * depths[:, None]

        # The face's size on that plane tells its distance: roughly at first, and then with perspective undone.
        scale, _ = self._fit(np.column_stack([x, -y, -z]))
        scale *= self._fit(unprojected / scale)[0]
        return self._fit(unprojected / scale)[1]

    def _fit(self, points: Floats) -> tuple[float, Floats]:
        """The scale and the matrix of the closest similarity (weighted Procrustes)."""
        centre = self.weights @ points
        covariance = (points - centre).T @ self.weighted_offsets
        left, _, right = np.linalg.svd(covariance)
        left[:, 2] *= np.sign(np.linalg.det(left @ right))  # a rotation, never a reflection
        rotation = left @ right
        scale = (rotation * covariance).sum() / self.variance
        matrix = np.eye(4)
        matrix[:3, :3] = scale * rotation
        matrix[:3, 3] = centre - matrix[:3, :3] @ self.centre
        return scale, matrix


def _parsed(data: bytes) -> tuple[Floats, list[int], Floats]:
    """The vertices, the landmarks that have a weight, and their weights."""
    root = _fields(data)
    vertices = _floats(_fields(root[_MESH][0])[_MESH_VERTICES]).reshape(WITHOUT_IRISES, _VERTEX_SIZE)
    weighted = [_fields(entry) for entry in root[_WEIGHTS]]
    landmarks = [entry[_WEIGHT_LANDMARK][0] for entry in weighted]
    return vertices[:, :3], landmarks, _floats([entry[_WEIGHT_VALUE][0] for entry in weighted])


def _fields(data: bytes) -> dict[int, list[Any]]:
    """A message's values by field number, read without its schema."""
    values = defaultdict(list)
    for field in unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(data)):
        values[field.field_number].append(field.data)
    return values


def _floats(bits: list[int]) -> Floats:
    return np.array(bits, np.uint32).view(np.float32).astype(np.float64)
