"""`Holistic`: one person's body, face and hands."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from lite2onnx.tracking.face.result import Faces
from lite2onnx.tracking.hands.result import Hands
from lite2onnx.tracking.pose.result import Poses
from lite2onnx.tracking.result import PickledAsFields


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Holistic(PickledAsFields):
    """Each part has one row, with the person's id, or none if it was not found."""

    __module__ = "lite2onnx"

    pose: Poses
    face: Faces
    left_hand: Hands
    """Its `world` landmarks are moved to the wrist of the pose's; likewise for `right_hand`."""
    right_hand: Hands

    @property
    def ids(self) -> NDArray[np.int64]:
        return self.pose.ids

    @property
    def pixels(self) -> NDArray[np.float32]:
        """The pose's landmarks."""
        return self.pose.pixels

    @property
    def rois(self) -> NDArray[np.float32]:
        """The pose's regions, which are what `HolisticTracker` takes."""
        return self.pose.rois

    def __len__(self) -> int:
        return len(self.pose)

    def __repr__(self) -> str:
        parts = [field.name for field in fields(self) if len(getattr(self, field.name))]
        return f"<Holistic: {', '.join(parts) or 'none'}>"
