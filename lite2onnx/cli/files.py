"""What the commands read: the models of a file, and users' own samples."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from lite2onnx.errors import InputError, Lite2OnnxError
from lite2onnx.limits import Limits
from lite2onnx.model import Array
from lite2onnx.reader import full_name, read_bytes, read_models
from lite2onnx.reader.archives import read_entry

Sample: TypeAlias = list[Array] | dict[str, Array]


def models_in(path: Path, wanted: Sequence[str] | None, limits: Limits) -> dict[str, bytes]:
    """A bundle's models by name. A file that is one model gives it the empty name."""
    found = read_models(path, limits)
    if "" in found:
        if wanted:
            raise InputError("--model picks from a bundle, and this is not one")
        return found
    names = [full_name(name, found) for name in wanted or found]
    return {name: found[name] for name in names}


def title(path: Path, name: str) -> str:
    return f"{path}: {name}" if name else str(path)


def read_samples(paths: Sequence[Path] | None, limits: Limits) -> list[Sample]:
    return [_sample(path, limits) for path in paths or ()]


def _sample(path: Path, limits: Limits) -> Sample:
    """The inputs of one run. Those of an .npz file go by name, unless it has only one or they have no names."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a .npy or .npz file")
    data = read_bytes(path)
    if not data.startswith((b"\x93NUMPY", b"PK")):
        raise InputError(f"{path} is not a .npy or .npz file; save the input arrays with numpy.save or numpy.savez")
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
