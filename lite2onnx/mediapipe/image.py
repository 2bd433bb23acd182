"""`Image`: the picture that a task takes, and the mask that it gives."""

import enum
import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lite2onnx.errors import InputError
from lite2onnx.mediapipe.environment import require_opencv


class ImageFormat(enum.IntEnum):
    SRGB = 1
    SRGBA = 2
    GRAY8 = 3
    GRAY16 = 4
    SRGB48 = 7
    SRGBA64 = 8
    VEC32F1 = 9
    SBGRA = 11
    VEC32F2 = 12


_PIXELS = {
    ImageFormat.SRGB: ("uint8", 3),
    ImageFormat.SRGBA: ("uint8", 4),
    ImageFormat.GRAY8: ("uint8", 1),
    ImageFormat.GRAY16: ("uint16", 1),
    ImageFormat.SRGB48: ("uint16", 3),
    ImageFormat.SRGBA64: ("uint16", 4),
    ImageFormat.VEC32F1: ("float32", 1),
    ImageFormat.SBGRA: ("uint8", 4),
    ImageFormat.VEC32F2: ("float32", 2),
}
"""The type and the number of a pixel's channels."""


class Image:
    """A read-only copy of an array, which the caller is then free to change."""

    def __init__(self, image_format: ImageFormat, data: ArrayLike) -> None:
        self.image_format = ImageFormat(image_format)
        dtype, self.channels = _PIXELS[self.image_format]
        pixels = np.array(data, order="C")
        if pixels.ndim not in (2, 3) or (pixels.dtype.name, np.atleast_3d(pixels).shape[2]) != (dtype, self.channels):
            wanted = f"{dtype}[height, width, {self.channels}]"
            raise InputError(f"{self.image_format.name} is {wanted}, not {pixels.dtype}{list(pixels.shape)}")
        self.height, self.width = pixels.shape[:2]
        self.step = pixels.strides[0]
        pixels.flags.writeable = False
        self._pixels = pixels.reshape(self.height, self.width) if self.channels == 1 else pixels

    @classmethod
    def create_from_file(cls, file_name: str | os.PathLike[str]) -> "Image":
        """The pixels as they are stored: like MediaPipe, this ignores an EXIF orientation."""
        cv2 = require_opencv("Image.create_from_file")
        try:
            stored = np.fromfile(file_name, np.uint8)
        except OSError as error:
            raise _UnreadableImage(f"cannot read {file_name}: {error.strerror}") from error
        pixels = cv2.imdecode(stored, cv2.IMREAD_UNCHANGED) if stored.size else None
        if pixels is None:
            raise _UnreadableImage(f"{file_name} is not a picture that OpenCV can decode")
        if pixels.dtype == np.uint16:
            pixels = (pixels >> 8).astype(np.uint8)
        if pixels.ndim == 2:
            return cls(ImageFormat.GRAY8, pixels)
        if pixels.shape[2] == 4:
            return cls(ImageFormat.SRGBA, cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA))
        return cls(ImageFormat.SRGB, cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))

    def numpy_view(self) -> NDArray[Any]:
        return self._pixels

    def __getitem__(self, place: tuple[int, ...]) -> Any:
        return self._pixels[place].item()

    def is_empty(self) -> bool:
        return not self._pixels.size

    def is_contiguous(self) -> bool:
        return True

    def is_aligned(self, alignment_boundary: int) -> bool:
        return not (self._pixels.ctypes.data % alignment_boundary or self.step % alignment_boundary)

    def uses_gpu(self) -> bool:
        return False

    def _rgb(self) -> NDArray[Any]:
        return self._pixels[..., 2::-1] if self.image_format == ImageFormat.SBGRA else self._pixels


class _UnreadableImage(InputError, RuntimeError):
    """Programs that were written for MediaPipe catch a RuntimeError."""
