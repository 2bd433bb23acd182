"""`Holistic`: one person's body, face and hands."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from lite2onnx.tracking.face.result import Faces
from lite2onnx.tracking.hands.result import Hands
from lite2onnx.tracking.pose.result import Poses
from lite2onnx.tracking.result import Subjects, TrackerResult

if TYPE_CHECKING:
    from lite2onnx.tracking.drawing import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Holistic(TrackerResult):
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
        found = [name for name, part in self._parts().items() if part]
        return f"<Holistic: {', '.join(found) or 'none'}>"

    def _parts(self) -> dict[str, Subjects]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _only(self, indices: NDArray[np.intp]) -> Self:
        parts: dict[str, Any] = {name: part[indices] for name, part in self._parts().items() if part}
        return replace(self, **parts)

    def _of_row(self, name: str, index: int) -> Any:
        if name in self._parts():
            return next(iter(getattr(self, name)), None)
        return super()._of_row(name, index)

    def _figures(self, part: str | None = None) -> list["Figure"]:
        return [figure for name, part in self._parts().items() for figure in part._figures(name)]
