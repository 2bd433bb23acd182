"""Reading what a release recorded, and comparing it with what is written today."""

import csv
import functools
import json
import pickle
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
RELEASES = ("a9cba6c", "e09de7b")


def interface_of(release):
    return json.loads((HERE / release / "interface.json").read_text("utf-8"))


@functools.cache
def _files_of(release):
    if (zipped := HERE / release / "stored.zip").exists():
        with zipfile.ZipFile(zipped) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    with tarfile.open(HERE / release / "stored.tar.xz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def unpack(release, folder):
    for name, data in _files_of(release).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)


def load(name):
    return pickle.loads(Path(f"{name}.pickle").read_bytes())


def pickled_again(thing):
    return pickle.loads(pickle.dumps(thing))


def metadata(model):
    return {entry.key: entry.value for entry in model.metadata_props}


def assert_can_replace(new, old):
    """A program that was written for the ONNX model `old` works with `new`."""
    assert _edges(new) == _edges(old)
    assert (new.ir_version, new.opset_import) == (old.ir_version, old.opset_import)
    new, old = metadata(new), metadata(old)
    assert new.keys() >= old.keys()
    assert new["lite2onnx.source_sha256"] == old["lite2onnx.source_sha256"]
    for key in old.keys() & {"lite2onnx.options", "lite2onnx.state"}:
        assert_holds(json.loads(new[key]), json.loads(old[key]))


def _edges(model):
    return [(value.name, value.type) for value in (*model.graph.input, *model.graph.output)]


def records(path):
    if path.endswith(".npz"):
        with np.load(path) as arrays:
            return dict(arrays)
    lines = Path(path).read_text("utf-8").splitlines()
    if path.endswith(".jsonl"):
        return [json.loads(line) for line in lines]
    return [{name: _number_or_text(cell) for name, cell in row.items()} for row in csv.DictReader(lines)]


def _number_or_text(cell):
    try:
        return float(cell)
    except ValueError:
        return cell


def assert_holds(new, old, where=""):
    """`new` has all that `old` has, at any depth. It may have gained fields."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{where}.{key} is gone"
            assert_holds(new[key], value, f"{where}.{key}")
    elif isinstance(old, list):
        for position, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, f"{where}[{position}]")
    elif isinstance(old, np.ndarray):
        assert (new.shape, new.dtype.kind) == (old.shape, old.dtype.kind), where
        if old.dtype.kind == "f":
            np.testing.assert_allclose(new, old, atol=1e-3, err_msg=where)
        else:
            np.testing.assert_array_equal(new, old, err_msg=where)
    elif new != old:
        assert new == pytest.approx(old, abs=1e-3, nan_ok=True), where


def assert_same_records(new_path, old_path):
    new, old = records(new_path), records(old_path)
    assert_holds(new, old)
    if old_path.endswith(".csv"):
        assert list(new[0])[: len(old[0])] == list(old[0]), "new columns go last"
