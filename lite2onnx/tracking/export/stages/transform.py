"""The head's place in front of the camera, as in `face/transform.py`.

ONNX has no SVD, so the rotation is found as a quaternion: the leading eigenvector of Horn's matrix (Horn, 1987).
"""

import math

import numpy as np

from lite2onnx.model import Array
from lite2onnx.tracking.export.stages.arrays import (
    COORDINATES,
    POINTS,
    constant,
    joined,
    length,
    nonzero,
    part,
    picked,
    shaped,
    total,
)
from lite2onnx.tracking.export.stages.crop import GraphFrame
from lite2onnx.tracking.export.stages.regions import depth, flat
from lite2onnx.tracking.face.geometry import WITHOUT_IRISES
from lite2onnx.tracking.face.transform import FIELD_OF_VIEW, CanonicalFace
from lite2onnx.translate.builder import Value

_SQUARINGS = 8
"""The 256th power. On a face, each power all but halves the share of the other eigenvectors."""
_IDENTITY = constant(np.eye(4).ravel())


def head_transform(canonical: CanonicalFace, pixels: Value, frame: GraphFrame) -> Value:
    """[slots, 4, 4]."""
    unit = 2 * math.tan(FIELD_OF_VIEW / 2) / frame.height
    rigid = picked(pixels, POINTS, canonical.landmarks)
    on_plane = (flat(rigid) - frame.size * 0.5) * unit * constant([1, -1])
    z = depth(rigid) * unit
    mean_depth = total(depth(part(pixels, POINTS, 0, WITHOUT_IRISES)), POINTS) / WITHOUT_IRISES
    depths = z - mean_depth * unit + 1
    unprojected = joined(COORDINATES, on_plane * depths, -depths)

    # A fit's scale is linear in its points, so NumPy's last two fits are one here.
    rough_scale, _, _ = _fit(canonical, joined(COORDINATES, on_plane, -z))
    scale, rotation, centre = _fit(canonical, unprojected / nonzero(rough_scale))
    shift = centre / nonzero(scale) - total(rotation * constant(canonical.centre), COORDINATES)
    last_row = z.g.const(np.tile(constant([0, 0, 0, 1]), (pixels.fixed(0), 1, 1)))
    return joined(POINTS, joined(COORDINATES, rotation, shift), last_row)


def _fit(canonical: CanonicalFace, points: Value) -> tuple[Value, Value, Value]:
    """The scale, the rotation [slots, 3, 3] and the centre [slots, 3, 1] of the closest similarity."""
    centre = total(points * constant(canonical.weights, POINTS), POINTS)
    products = shaped(points - centre, -1, 3, 1) * canonical.weighted_offsets.astype(np.float32)[None, :, None]
    covariance = shaped(total(products, POINTS), 1, 9)
    rotation = _closest_rotation(covariance)
    scale = total(rotation * covariance, COORDINATES) / float(canonical.variance)
    return scale, shaped(rotation, 3, 3), shaped(centre, 3, 1)


def _closest_rotation(covariance: Value) -> Value:
    """Both are 3x3 matrices, flattened. The rotation R is linear in the product q q' of its quaternion."""
    forms = _rotation_forms()
    unit = shaped(covariance / nonzero(length(covariance)), 9, 1)
    power = total(unit * forms, POINTS) + math.sqrt(3) * _IDENTITY  # which makes every eigenvalue positive
    for _ in range(_SQUARINGS):
        power = shaped(total(shaped(power, 4, 4, 1) * shaped(power, 1, 4, 4), 2), 1, 16)
        power = power / total(power * _IDENTITY, COORDINATES)
    return shaped(total(power * forms, COORDINATES), 1, 9)


def _rotation_forms() -> Array:
    """[1, 9, 16]: for each entry of a rotation, the symmetric 4x4 matrix F for which it is q' F q."""
    eye = np.eye(3)
    cross = np.cross(eye[:, None], eye)
    forms = np.zeros((3, 3, 4, 4), np.float32)
    forms[..., 0, 0] = eye
    forms[..., 0, 1:] = forms[..., 1:, 0] = -cross
    outer = np.einsum("ia,jb->ijab", eye, eye)
    forms[..., 1:, 1:] = outer + outer.transpose(1, 0, 2, 3) - np.multiply.outer(eye, eye)
    return forms.reshape(1, 9, 16)
