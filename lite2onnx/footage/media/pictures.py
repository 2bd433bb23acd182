"""Pictures and animated WebP, which Pillow reads better than FFmpeg."""

import contextlib
import functools
import importlib.util
import io
import logging
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Literal

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageOps

from lite2onnx.errors import InputError
from lite2onnx.footage.media import tones
from lite2onnx.footage.media.containers import whole_webp_frames
from lite2onnx.footage.media.damage import cut_short
from lite2onnx.footage.media.failures import reading
from lite2onnx.footage.media.folders import PICTURE_SUFFIXES
from lite2onnx.footage.media.shot import Pixels, Shot

log = logging.getLogger(__name__)

_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"mif1")
_USUAL_ANIMATION_MS = 100  # what browsers take for a frame that gives no duration


def kind_of(path: Path) -> Literal["still", "animation", "video"]:
    """HEIC and WebP go by content, whatever their name: FFmpeg would take one tile for the whole picture."""
    if path.suffix.lower() not in PICTURE_SUFFIXES and not _is_heif(path) and _head(path)[8:] != b"WEBP":
        return "video"
    try:
        with _open(path) as picture:
            if not _is_animated(picture):
                return "still"
            return "animation" if picture.format == "WEBP" else "video"
    except OSError:  # Pillow does not open these if they are cut short, though their first frames are whole
        if _head(path)[4:] == b"ftypavis":
            return "video"
        if _head(path)[8:] == b"WEBP":
            return "animation"
        raise


def read_picture(path: Path) -> Pixels:
    with reading(path), _open(path) as picture:
        if _is_animated(picture):
            log.warning("%s is animated, and only its first frame is taken; give it as a clip of its own", path)
        return _pixels(picture, path)


def animation_length(path: Path) -> int:
    picture, _ = _open_animation(path)
    with picture:
        return int(getattr(picture, "n_frames", 1))


def animation_shots(path: Path, rate: Fraction | None, first: int) -> Iterator[Shot]:
    milliseconds = 0
    with reading(path):
        picture, is_whole = _open_animation(path)
    count = int(getattr(picture, "n_frames", 1))
    with reading(path), picture:
        for index in range(count):
            try:
                picture.seek(index)
                picture.load()
            except (OSError, EOFError) as error:  # each frame is painted on the one before, so none can follow
                raise cut_short(path, index) from error
            if index >= first:
                seconds = float(index / rate) if rate else milliseconds / 1000
                yield Shot(index, seconds, _pixels(picture, path))
            milliseconds += picture.info.get("duration") or _USUAL_ANIMATION_MS
    if not is_whole:
        raise cut_short(path, count)


def _open_animation(path: Path) -> tuple[Image.Image, bool]:
    """An animated WebP, and whether it is whole. Of one that is not, the frames before the damage."""
    try:
        return Image.open(path), True
    except OSError:
        with contextlib.suppress(OSError):
            return Image.open(io.BytesIO(whole_webp_frames(path.read_bytes()))), False
    raise InputError(f"cannot read {path}: it is damaged or cut short")


@functools.cache
def enable_heif() -> bool:
    if not importlib.util.find_spec("pillow_heif"):
        return False
    import pillow_heif

    pillow_heif.register_heif_opener()
    return True


def _open(path: Path) -> Image.Image:
    if _is_heif(path) and not enable_heif():
        raise InputError(f"{path} is a HEIC picture, which needs the `video` extra: pip install pillow-heif")
    return Image.open(path)


def _head(path: Path) -> bytes:
    if not path.is_file():  # what is read from a pipe would be lost to the decoder
        return b""
    with path.open("rb") as file:
        return file.read(12)


def _is_heif(path: Path) -> bool:
    head = _head(path)
    return head[4:8] == b"ftyp" and head[8:] in _HEIF_BRANDS


def _is_animated(picture: Image.Image) -> bool:
    # Further frames in a phone's JPEG or HEIC, or in a TIFF, are previews and depth maps.
    return picture.format in ("PNG", "WEBP", "AVIF") and getattr(picture, "is_animated", False)


def _pixels(stored: Image.Image, path: Path) -> Pixels:
    colours = stored.info.get("nclx_profile") or {}
    if _has_deep_colour(stored) and path.is_file():
        stored = _with_all_its_bits(stored, path)
    picture = ImageOps.exif_transpose(stored)
    if picture.mode == "F":
        raise InputError(f"{path} holds floats of unknown range; save it with 8 or 16 bits")
    if picture.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
        picture = Image.fromarray(tones.from_deep(np.asarray(picture)))
    pixels = np.asarray(picture.convert("RGB"))
    if (transfer := colours.get("transfer_characteristics")) in (tones.PQ, tones.HLG):
        return tones.from_hdr(pixels * np.uint16(257), transfer, colours["color_primaries"])
    return pixels


def _has_deep_colour(picture: Image.Image) -> bool:
    raw_modes = [str(tile.args) for tile in getattr(picture, "tile", ())]
    return picture.format == "PNG" and any(mode.startswith(("RGB;16", "RGBA;16", "LA;16")) for mode in raw_modes)


def _with_all_its_bits(picture: Image.Image, path: Path) -> Image.Image:
    """Pillow keeps only the high byte of a 16-bit colour."""
    with path.open("rb") as file, av.open(file, "r", format="png_pipe") as container:
        values = VideoReformatter().reformat(next(container.decode(video=0)), format="rgb48le").to_ndarray()
    scaled = Image.fromarray(tones.from_deep(values.astype(np.uint16, copy=False)))
    scaled.info["exif"] = picture.getexif().tobytes()
    return scaled
