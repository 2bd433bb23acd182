"""What every solution does with a picture, and where its models come from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from lite2onnx.errors import InputError
from lite2onnx.mediapipe.environment import with_device
from lite2onnx.reader.bundle import Bundle
from lite2onnx.runtime import published
from lite2onnx.tracking.pipeline import R
from lite2onnx.tracking.settings import TrackerOptions
from lite2onnx.tracking.tracker import Tracker
from lite2onnx.tracking.vision.networks import NetworkOptions, Networks

_FRAME_SECONDS = 0.033333
"""A solution is given no timestamps, and counts this much for each picture."""

T = TypeVar("T")


class SolutionOutputs(SimpleNamespace):
    """An attribute for each output, which is None where nothing was found."""

    @property
    def _fields(self) -> tuple[str, ...]:
        return tuple(vars(self))


class SolutionBase(ABC):
    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self._is_closed = False

    @property
    def device(self) -> str:
        """Where the models run."""
        return self._networks.device

    def process(self, image: NDArray[np.uint8]) -> SolutionOutputs:
        if self._is_closed:
            raise InputError(f"this {type(self).__name__} is closed")
        if not isinstance(image, np.ndarray):
            raise InputError(f"the image must be an array of pixels, not {type(image).__name__}")
        if image.ndim != 3 or image.shape[2] != 3:
            raise InputError(f"the image must contain three channel rgb data, not {image.shape}")
        return SolutionOutputs(**self._outputs(image))

    @abstractmethod
    def _outputs(self, image: NDArray[np.uint8]) -> dict[str, Any]: ...

    def reset(self) -> None:  # noqa: B027
        """Forget earlier pictures, if any are remembered."""

    def close(self) -> None:
        self._is_closed = True
        self._networks.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class TrackingSolution(SolutionBase, Generic[R]):
    def __init__(self, tracker: Tracker[Any, R], static_image_mode: bool) -> None:
        super().__init__(tracker._networks)
        self._tracker = tracker
        self._is_static = static_image_mode
        self._frames = 0

    def reset(self) -> None:
        self._tracker.reset()

    def _find(self, image: NDArray[np.uint8]) -> R:
        if self._is_static:
            return self._tracker.detect(image)
        self._frames += 1
        return self._tracker.track(image, self._frames * _FRAME_SECONDS)


def bundle_of(**paths: str) -> Bundle:
    """Google's models, each under the name that a tracker looks for."""
    return Bundle({name: published.read(f"{path}.tflite") for name, path in paths.items()}, {})


def tracker_options(options: NetworkOptions, *, smoothing: bool = False) -> TrackerOptions:
    return cast(TrackerOptions, {**with_device(options), "smoothing": bool(smoothing)})


def chosen(choices: Sequence[T], index: int, keyword: str) -> T:
    if index not in range(len(choices)):
        raise InputError(f"{keyword} must be a whole number from 0 to {len(choices) - 1}, not {index!r}")
    return choices[int(index)]
