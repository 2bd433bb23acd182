"""`Hands`: what one frame holds, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lite2onnx.hands.geometry import LANDMARKS
from lite2onnx.hands.tracks import Track


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Hands:
    """Every array has a row for each hand, and none if there is no hand. The arrays are the caller's."""

    landmarks: NDArray[np.float32]
    """[n, 21, 3]: x and y as fractions of the frame, and depth from the wrist on the scale of x."""
    pixels: NDArray[np.float32]
    """[n, 21, 3]: the same in pixels."""
    world: NDArray[np.float32]
    """[n, 21, 3]: metres from the middle of the hand, along the frame's axes."""
    raw_landmarks: NDArray[np.float32]
    """`landmarks` before smoothing; likewise `raw_pixels` and `raw_world`."""
    raw_pixels: NDArray[np.float32]
    raw_world: NDArray[np.float32]
    handedness: NDArray[np.str_]
    """Each is "Left" or "Right", judged from this frame alone."""
    handedness_score: NDArray[np.float32]
    side: NDArray[np.str_]
    """Each is "Left" or "Right", voted over the track so far."""
    ids: NDArray[np.int64]
    """The same for as long as a hand stays in view."""
    presence: NDArray[np.float32]
    """The probability that this is a hand."""
    palm_score: NDArray[np.float32]
    """The detector's score when it last found this hand; NaN if it never did."""
    rois: NDArray[np.float32]
    """[n, 5]: where to look in the next frame, as centre x, centre y, width, height and clockwise radians."""

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        hands = ", ".join(f"{side} #{number}" for side, number in zip(self.side, self.ids, strict=True))
        return f"<Hands: {hands or 'none'}>"


def gather(tracks: Sequence[Track], width: int, height: int, *, mirror: bool) -> Hands:
    raw = np.array([(track.hand.pixels, track.hand.world) for track in tracks], np.float32).reshape(-1, 2, LANDMARKS, 3)
    smooth = raw.copy()
    for track, row in zip(tracks, smooth, strict=True):
        if track.smoothed:
            row[:] = track.smoothed.values
    regions = [track.hand.next_region for track in tracks]
    if mirror:
        regions = [region.mirrored(width) for region in regions]
        for points in (raw, smooth):
            points[..., 0] = [[width], [0]] - points[..., 0]
    scale = np.array([width, height, width], np.float32)
    rightness = np.array([track.hand.rightness for track in tracks], np.float32)
    return Hands(
        landmarks=smooth[:, 0] / scale,
        pixels=smooth[:, 0].copy(),
        world=smooth[:, 1].copy(),
        raw_landmarks=raw[:, 0] / scale,
        raw_pixels=raw[:, 0].copy(),
        raw_world=raw[:, 1].copy(),
        handedness=np.where(rightness > 0.5, "Right", "Left"),
        handedness_score=np.maximum(rightness, 1 - rightness),
        side=np.where([track.votes > 0 for track in tracks], "Right", "Left"),
        ids=np.array([track.id for track in tracks], np.int64),
        presence=np.array([track.hand.presence for track in tracks], np.float32),
        palm_score=np.array([track.palm_score for track in tracks], np.float32),
        rois=np.array(regions, np.float32).reshape(-1, 5),
    )
