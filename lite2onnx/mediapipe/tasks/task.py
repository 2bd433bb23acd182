"""What every task does in each of the three running modes."""

import math
import operator
import os
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, Generic, Self, TypeVar

from numpy.typing import NDArray

from lite2onnx.errors import InputError
from lite2onnx.mediapipe.image import Image
from lite2onnx.mediapipe.tasks.containers import Connection
from lite2onnx.mediapipe.tasks.options import BaseOptions, ImageProcessingOptions
from lite2onnx.mediapipe.tasks.options import VisionTaskRunningMode as Mode
from lite2onnx.tracking.pipeline import R
from lite2onnx.tracking.tracker import Tracker
from lite2onnx.tracking.vision.detection import Detector
from lite2onnx.tracking.vision.networks import Networks

T = TypeVar("T")


class VisionTask(ABC, Generic[T]):
    """A subclass opens its networks and its detector in `_open`, and makes a result of type T in `_result`."""

    _options_type: ClassVar[type]
    _networks: Networks
    _detector: Detector

    def __init__(self, options: Any) -> None:
        self._mode = Mode(options.running_mode)
        self._callback = options.result_callback
        if (self._mode is Mode.LIVE_STREAM) != (self._callback is not None):
            raise InputError("a result callback must be provided in live stream mode, and in no other")
        self._last_ms = -math.inf
        self._is_closed = False
        self._stream = _NewestOnly()
        self._open(options)

    @classmethod
    def create_from_options(cls, options: Any) -> Self:
        return cls(options)

    @classmethod
    def create_from_model_path(cls, model_path: str | os.PathLike[str]) -> Self:
        return cls(cls._options_type(BaseOptions(model_path)))

    @property
    def device(self) -> str:
        """Where the models run."""
        return self._networks.device

    def detect(self, image: Image, image_processing_options: ImageProcessingOptions | None = None) -> T:
        return self._job(Mode.IMAGE, image, None, image_processing_options)()

    def detect_for_video(
        self, image: Image, timestamp_ms: int, image_processing_options: ImageProcessingOptions | None = None
    ) -> T:
        return self._job(Mode.VIDEO, image, timestamp_ms, image_processing_options)()

    def detect_async(
        self, image: Image, timestamp_ms: int, image_processing_options: ImageProcessingOptions | None = None
    ) -> None:
        """Returns at once. A picture that is still waiting when the next one comes is dropped."""
        job = self._job(Mode.LIVE_STREAM, image, timestamp_ms, image_processing_options)
        self._stream.offer(lambda: self._callback(job(), image, timestamp_ms))

    def close(self) -> None:
        """In live stream mode, the last picture gets its callback first."""
        self._is_closed = True
        try:
            self._stream.finish()
        finally:
            self._networks.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def _open(self, options: Any) -> None: ...

    @abstractmethod
    def _result(self, pixels: NDArray[Any], seconds: float | None) -> T: ...

    def _job(self, mode: Mode, image: Image, ms: int | None, options: ImageProcessingOptions | None) -> Callable[[], T]:
        """The work for one picture, once its arguments have been checked."""
        if self._is_closed:
            raise InputError(f"this {type(self).__name__} is closed")
        if mode is not self._mode:
            wanted = mode.name.lower().replace("_", " ")
            raise InputError(f"the task is not initialized with the {wanted} mode, but with {self._mode.name}")
        if not isinstance(image, Image):
            raise InputError(f"a task takes mp.Image(mp.ImageFormat.SRGB, pixels), not {type(image).__name__}")
        angle = _angle(options)
        seconds = None if mode is Mode.IMAGE else self._seconds(ms)

        def job() -> T:
            self._detector.angle = angle
            return self._result(image._rgb(), seconds)

        return job

    def _seconds(self, timestamp_ms: Any) -> float:
        ms = operator.index(timestamp_ms)
        if ms <= self._last_ms:
            raise InputError(f"Input timestamp must be monotonically increasing, but {ms} follows {self._last_ms}")
        self._last_ms = ms
        return ms / 1000


class TrackingTask(VisionTask[T], Generic[T, R]):
    def _adopt(self, tracker: Tracker[Any, R]) -> None:
        self._tracker = tracker
        self._networks = tracker._networks
        self._detector = tracker._pipeline.detector
        tracker._has_stepped = True  # the timestamps' unit is known, so a long first step needs no warning

    def _find(self, pixels: NDArray[Any], seconds: float | None) -> R:
        return self._tracker.detect(pixels) if seconds is None else self._tracker.track(pixels, seconds)


class _NewestOnly:
    """Runs jobs on a thread of its own, and skips each one that a newer has overtaken."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "lite2onnx-live-stream")  # its thread starts with the first job
        self._waiting: deque[Callable[[], object]] = deque(maxlen=1)
        self._failure: Exception | None = None
        self._thread: threading.Thread | None = None

    def offer(self, job: Callable[[], object]) -> None:
        self._raise_failure()
        self._waiting.append(job)
        self._executor.submit(self._run_newest)

    def finish(self) -> None:
        is_in_callback = threading.current_thread() is self._thread
        if is_in_callback:
            self._waiting.clear()
        self._executor.shutdown(wait=not is_in_callback)
        self._raise_failure()

    def _run_newest(self) -> None:
        self._thread = threading.current_thread()
        try:
            if self._waiting:
                self._waiting.pop()()
        except Exception as error:
            self._failure = self._failure or error

    def _raise_failure(self) -> None:
        """An error on the thread reaches the caller with its next call."""
        failure, self._failure = self._failure, None
        if failure:
            raise failure


def _angle(options: ImageProcessingOptions | None) -> float:
    if options is None:
        return 0.0
    if options.region_of_interest:
        raise InputError("this task does not support a region_of_interest")
    if options.rotation_degrees % 90:
        raise InputError(f"rotation_degrees must be a multiple of 90, not {options.rotation_degrees}")
    return -math.radians(options.rotation_degrees)


def connections(pairs: Iterable[tuple[int, int]]) -> list[Connection]:
    return [Connection(*pair) for pair in pairs]
