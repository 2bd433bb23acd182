"""`Poses`: the bodies of one frame, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lite2onnx.tracking.pose.geometry import CHAINS, LANDMARKS, NAMES, Pose
from lite2onnx.tracking.result import Subjects, View, along, rows
from lite2onnx.tracking.tracks import Track
from lite2onnx.tracking.vision.regions import Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Poses(Subjects):
    """Arrays with a row of 33 landmarks for each body. Depth counts from the middle of the hips."""

    __module__ = "lite2onnx"
    _kind = "pose"
    names = NAMES
    connections = along(*CHAINS)

    world: NDArray[np.float32]
    """[n, 33, 3]: metres from the middle of the hips, along the frame's axes."""
    raw_world: NDArray[np.float32]
    visibility: NDArray[np.float32]
    """[n, 33]: the probability that a landmark is in the frame and not hidden."""
    presence: NDArray[np.float32]
    """[n, 33]: the probability that a landmark is in the frame."""
    score: NDArray[np.float32]
    """The probability that this is a body."""
    detection_score: NDArray[np.float32]
    """The detector's score when it last found this body; NaN if it never did."""
    masks: NDArray[np.float32] | None
    """[n, height, width]: the probability that a pixel belongs to the body. None unless asked for."""


def gather(tracks: Sequence[Track[Pose]], view: View, masks: Sequence[Floats] | None) -> Poses:
    poses = [track.subject for track in tracks]
    return Poses(
        **view.common_fields(tracks, LANDMARKS),
        world=view.world([pose.smooth_world for pose in poses], LANDMARKS),
        raw_world=view.world([pose.world for pose in poses], LANDMARKS),
        visibility=rows([pose.visibility for pose in poses], LANDMARKS),
        presence=rows([pose.presence for pose in poses], LANDMARKS),
        score=rows([pose.score for pose in poses]),
        detection_score=rows([track.detection_score for track in tracks]),
        masks=None if masks is None else _stacked(masks, view),
    )


def _stacked(masks: Sequence[Floats], view: View) -> NDArray[np.float32]:
    if view.is_mirrored:
        masks = [np.fliplr(mask) for mask in masks]
    return rows(masks, view.height, view.width)
