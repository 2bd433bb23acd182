"""`Faces`: the faces of one frame, as arrays."""

import itertools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from lite2onnx.tracking.face.blendshapes import NAMES as BLENDSHAPE_NAMES
from lite2onnx.tracking.face.geometry import CHAINS, NAMES
from lite2onnx.tracking.face.triangles import TRIANGLES
from lite2onnx.tracking.result import Subjects, along


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Faces(Subjects):
    """Arrays with a row of 478 landmarks for each face, or of 468 from a mesh without irises."""

    __module__ = "lite2onnx"
    _kind = "face"
    names = NAMES
    connections = along(*CHAINS)
    triangles: ClassVar[tuple[tuple[int, ...], ...]] = TRIANGLES
    """The corners of each of the mesh's 852 triangles."""
    tessellation: ClassVar[tuple[tuple[int, int], ...]] = tuple(
        sorted({pair for corners in TRIANGLES for pair in itertools.combinations(sorted(corners), 2)})
    )
    """The triangles' sides, each once: the pairs of landmarks to join for a wire frame."""
    blendshape_names: ClassVar[tuple[str, ...]] = BLENDSHAPE_NAMES

    presence: NDArray[np.float32]
    """The probability that this is a face."""
    detection_score: NDArray[np.float32]
    """The detector's score when it last found this face; NaN if it never did."""
    blendshapes: NDArray[np.float32] | None
    """[n, 52]: scores from 0 to 1, in the order of `blendshape_names`. None if they were not computed."""
    transform: NDArray[np.float32] | None
    """[n, 4, 4]: from the canonical face to the camera's space, in centimetres. None if it was not computed."""

    def __post_init__(self) -> None:
        super().__post_init__()
        count = self.landmarks.shape[1]
        if count < len(self.names):
            object.__setattr__(self, "names", self.names[:count])
            object.__setattr__(self, "connections", tuple(pair for pair in self.connections if max(pair) < count))
