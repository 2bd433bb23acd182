"""Users' own inputs for a model: arrays as they are, and pictures prepared as its metadata says."""

import importlib.util
import io
import logging
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from lite2onnx.errors import InputError, Lite2OnnxError, about
from lite2onnx.footage.media.folders import PICTURE_SUFFIXES
from lite2onnx.limits import Limits
from lite2onnx.model import Array, Normalization
from lite2onnx.model.edges import normalization_of_reals
from lite2onnx.model.interface import TensorInfo
from lite2onnx.program import Program
from lite2onnx.reader import read_bytes
from lite2onnx.reader.archives import read_entry

log = logging.getLogger(__name__)

Sample: TypeAlias = list[Array] | dict[str, Array]

_PICTURE_STARTS = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_UNIT_RANGE = Normalization((0,), (255,))


class _TakesNoPicture(InputError):
    pass


@dataclass(frozen=True)
class InputFile:
    path: Path
    arrays: Sample
    """Of a picture, its upright RGB pixels."""
    picture_size: tuple[int, int] | None = None
    """The width and the height, if it is a picture."""


def read_inputs(paths: Iterable[Path] | None, limits: Limits) -> list[InputFile]:
    return [read_input(path, limits) for path in paths or ()]


def samples_for(files: Sequence[InputFile], program: Program, *, in_bundle: bool) -> list[Sample]:
    """Samples to verify with. Any plausible range does for that, so pixels go from 0 to 1 where none is stated.

    With `--quantize` they calibrate too, and then a guess will not do.
    """
    otherwise = None if program.options.quantize else _UNIT_RANGE
    samples = []
    for group in runs_of(files, program):
        try:
            samples.append(prepared(group, program, otherwise=otherwise))
        except _TakesNoPicture as error:
            if not in_bundle:
                raise
            log.warning("%s; it is verified without it", error)
    return samples


def runs_of(files: Iterable[InputFile], program: Program) -> Iterator[list[InputFile]]:
    """The files of each run. A model of several inputs takes an .npz of them all, or a file for each in turn."""
    run: list[InputFile] = []
    for file in files:
        is_whole = isinstance(file.arrays, dict) or len(file.arrays) != 1
        if is_whole and run:  # too few, which the model will say
            yield run
            run = []
        run.append(file)
        if is_whole or len(run) >= len(program.entry.own_inputs):
            yield run
            run = []
    if run:
        yield run


def prepared(
    run: Sequence[InputFile],
    program: Program,
    *,
    given: Normalization | None = None,
    otherwise: Normalization | None = None,
) -> Sample:
    """The arrays of one run. Pictures are normalised as `given`, or as the model says, or else as `otherwise`."""
    if not any(file.picture_size for file in run) and len(run) == 1:
        return run[0].arrays
    arrays = []
    for position, file in enumerate(run):
        assert isinstance(file.arrays, list)
        [array] = file.arrays
        if file.picture_size:
            with about(file.path):
                if position >= len(program.entry.own_inputs):
                    raise _TakesNoPicture("the model has no input for a picture")
                info = program.entry.inputs[position]
                array = _normalised(_fitted(array, info), info, given, _stated(program, position) or otherwise)
        arrays.append(array)
    return arrays


def _stated(program: Program, position: int) -> Normalization | None:
    stated = normalization_of_reals(program.untouched or program.entry, position)
    return stated if stated and stated.mean and stated.std else None


def _fitted(pixels: Array, info: TensorInfo) -> Array:
    """A picture stretched to an input's size, as [height, width, channels]. An open size stays the picture's."""
    from PIL import Image

    sizes = dict(zip(_axes(info), info.shape, strict=True))
    picture = Image.fromarray(pixels).convert(_MODES[sizes.get("c") or 1])
    size = sizes["w"] or picture.width, sizes["h"] or picture.height
    return np.atleast_3d(np.asarray(picture.resize(size, Image.Resampling.BILINEAR)))


def _axes(info: TensorInfo) -> str:
    """A letter for each axis of an input that takes a picture: batch, height, width and channels."""
    is_numeric = info.dtype.kind == "f" or info.dtype == np.uint8 or info.scale is not None
    for axes in ("nhwc", "nchw", "hwc", "nhw") if is_numeric else ():
        if len(axes) != len(info.shape):
            continue
        sizes = dict(zip(axes, info.shape, strict=True))
        if sizes.get("c", 1) in _MODES and 1 not in (sizes["h"], sizes["w"]):
            return axes
    hint = "; give its tokens in a .npy file" if info.tokenizer else ""
    raise _TakesNoPicture(f"a picture does not fit the input {info}{hint}")


def _normalised(pixels: Array, info: TensorInfo, given: Normalization | None, stated: Normalization | None) -> Array:
    """Fitted pixels, as the numbers and in the shape that an input takes."""
    values = pixels
    if info.dtype == np.uint8 and given:
        raise InputError(f"--mean and --std do not apply: the input {info.name!r} takes uint8 pixels as they are")
    if info.dtype != np.uint8:
        if (scaling := given or stated) is None:
            raise InputError(f"the model does not say how its input {info.name!r} is normalised; give --mean and --std")
        channels = pixels.shape[-1]
        if any(len(numbers) not in (1, channels) for numbers in (scaling.mean, scaling.std)) or 0 in scaling.std:
            raise InputError(f"mean and std need 1 or {channels} numbers each, and no std may be 0")
        values = (pixels - np.array(scaling.mean, np.float32)) / np.array(scaling.std, np.float32)
        if info.scale:
            bounds = np.iinfo(info.dtype)
            values = (np.round(values / info.scale) + info.zero_point).clip(bounds.min, bounds.max)
    axes = _axes(info)
    batch = info.shape[0] or 1 if "n" in axes else 1
    stacked = np.repeat(values[None], batch, axis=0)
    return np.ascontiguousarray(np.einsum(f"nhwc->{axes}", stacked), info.dtype)


def read_input(path: Path, limits: Limits) -> InputFile:
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a picture or a .npy or .npz file")
    data = read_bytes(path)
    if data.startswith((b"\x93NUMPY", b"PK")):
        return InputFile(path, _arrays(data, path, limits))
    if not path.is_file() or not (data.startswith(_PICTURE_STARTS) or path.suffix.lower() in PICTURE_SUFFIXES):
        raise InputError(
            f"{path} is not a .npy or .npz file, nor a picture; save input arrays with numpy.save or numpy.savez"
        )
    if not all(map(importlib.util.find_spec, ("av", "PIL"))):
        raise Lite2OnnxError(f"{path} is a picture, which needs the `video` extra: pip install av pillow pillow-heif")
    from lite2onnx.footage.media.pictures import read_picture

    pixels = read_picture(path)
    return InputFile(path, [pixels], picture_size=(pixels.shape[1], pixels.shape[0]))


def _arrays(data: bytes, path: Path, limits: Limits) -> Sample:
    """The arrays of an .npz file go by name, unless it has only one or they have no names."""
    try:
        arrays = _npz(data, path, limits) if data.startswith(b"PK") else {"": _npy(data)}
    except Lite2OnnxError:
        raise
    except Exception as error:  # those of zipfile, zlib and NumPy's header parser share no narrower base
        raise InputError(f"cannot read {path}: {error}") from error
    unnamed = [f"arr_{position}" for position in range(len(arrays))]
    if arrays.keys() == set(unnamed):
        return [arrays[key] for key in unnamed]
    return list(arrays.values()) if len(arrays) == 1 else arrays


def _npz(data: bytes, path: Path, limits: Limits) -> dict[str, Array]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = archive.infolist()
        size = sum(entry.file_size for entry in entries)
        limits.check("unpacked_bytes", size, f"the unpacked size of {path} in bytes")
        return {e.filename.removesuffix(".npy"): _npy(read_entry(archive, e)) for e in entries}


def _npy(data: bytes) -> Array:
    array: Array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)
