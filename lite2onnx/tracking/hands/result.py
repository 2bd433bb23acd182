"""`Hands`: the hands of one frame, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lite2onnx.tracking.hands.geometry import CHAINS, LANDMARKS, NAMES, Hand
from lite2onnx.tracking.result import Subjects, View, along, rows
from lite2onnx.tracking.tracks import Track


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Hands(Subjects):
    """Arrays with a row of 21 landmarks for each hand. Depth counts from the wrist."""

    __module__ = "lite2onnx"
    _kind = "hand"
    names = NAMES
    connections = along(*CHAINS)

    world: NDArray[np.float32]
    """[n, 21, 3]: metres from the middle of the hand, along the frame's axes."""
    raw_world: NDArray[np.float32]
    handedness: NDArray[np.str_]
    """Each is "Left" or "Right", judged from this frame alone."""
    handedness_score: NDArray[np.float32]
    side: NDArray[np.str_]
    """Each is "Left" or "Right", voted over the track so far."""
    presence: NDArray[np.float32]
    """The probability that this is a hand."""
    palm_score: NDArray[np.float32]
    """The detector's score when it last found this hand; NaN if it never did."""
    gesture: NDArray[np.str_] = None  # type: ignore[assignment]
    """A label such as "Thumb_Up", or "None" for no known gesture. Empty if the bundle has no gesture models."""
    gesture_score: NDArray[np.float32] = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._by_default("gesture", "")
        self._by_default("gesture_score", np.float32("nan"))

    def _labels(self) -> list[str]:
        return [f"{side} #{number}" for side, number in zip(self.side, self.ids, strict=True)]


def gather(tracks: Sequence[Track[Hand]], view: View, side: str | None = None) -> Hands:
    """A `side` that is known from elsewhere overrules the network's opinion."""
    hands = [track.subject for track in tracks]
    rightness = rows([hand.rightness for hand in hands])
    looks_right = rightness > 0.5
    is_right = np.array([hand.votes > 0 for hand in hands], bool)
    if side:
        looks_right = is_right = np.full(len(hands), side == "Right")
    return Hands(
        **view.common_fields(tracks, LANDMARKS),
        world=view.world([hand.smooth_world for hand in hands], LANDMARKS),
        raw_world=view.world([hand.world for hand in hands], LANDMARKS),
        handedness=np.where(looks_right, "Right", "Left"),
        handedness_score=np.where(looks_right, rightness, 1 - rightness),
        side=np.where(is_right, "Right", "Left"),
        presence=rows([hand.presence for hand in hands]),
        palm_score=rows([track.detection_score for track in tracks]),
        gesture=np.array([hand.gesture for hand in hands], np.str_),
        gesture_score=rows([hand.gesture_score for hand in hands]),
    )
