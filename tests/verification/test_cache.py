"""`cache=` saves NumPy's work, and never a session's."""

import io
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import lite2onnx_reference
from lite2onnx import InputError, Runner, register_operator
from lite2onnx.runtime import cache
from lite2onnx.runtime.cache import Cache
from tests.support.networks import accumulator, detector, noise, quantized_network, unary


@pytest.fixture
def reference_runs(monkeypatch):
    """Grows by one with each run of the reference."""
    runs = []
    real_run = lite2onnx_reference.Interpreter.run

    def run(*args, **kwargs):
        runs.append(None)
        return real_run(*args, **kwargs)

    monkeypatch.setattr(lite2onnx_reference.Interpreter, "run", run)
    return runs


def entries(folder):
    return sorted(folder.glob("*.lite2onnx-cache"))


@pytest.mark.parametrize("data", [detector(), quantized_network(1), accumulator()], ids=["float", "int8", "state"])
def test_the_second_time_needs_no_reference_and_ends_alike(tmp_path, reference_runs, data):
    first = Runner(data, device="cpu", cache=tmp_path)
    assert reference_runs
    reference_runs.clear()
    assert Runner(data, device="cpu", cache=str(tmp_path)).attempts == first.attempts
    assert pickle.loads(pickle.dumps(first)).attempts == first.attempts
    assert not reference_runs


@pytest.mark.parametrize("data", [detector(), quantized_network(1)], ids=["float", "int8"])
def test_a_device_that_has_gone_wrong_since_is_not_adopted(tmp_path, pretend, data):
    pretend(cuda=lambda graph: None)
    assert Runner(data, cache=tmp_path).device == "cuda"
    pretend(cuda=lambda graph: lambda run: lambda *args: [y // 2 for y in run(*args)])
    assert Runner(data, cache=tmp_path).device == "cpu"


@pytest.mark.parametrize(
    "change", [{"layout": "nchw"}, {"dequantize": True}, {"tolerance": 1e-3}, {"threads": 3}, {"samples": "one"}]
)
def test_whatever_could_change_a_result_is_in_the_key(tmp_path, reference_runs, change):
    data = quantized_network(1)
    Runner(data, device="cpu", threads=1, cache=tmp_path)
    reference_runs.clear()
    if "samples" in change:
        change = {"samples": [np.ones((1, 24, 32, 3), np.int8)]}
    Runner(data, device="cpu", cache=tmp_path, **{"threads": 1} | change)
    assert reference_runs


def test_other_code_does_not_read_an_entry(tmp_path, monkeypatch):
    Cache(tmp_path).write("key", {})
    assert Cache(tmp_path).read("key") == {}
    monkeypatch.setattr(cache, "_code_version", lambda: "newer")
    assert Cache(tmp_path).read("key") is None


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:]],
    ids=["empty", "cut short", "one bit"],
)
def test_a_damaged_entry_is_ignored_and_replaced(tmp_path, reference_runs, damage):
    first = Runner(detector(), device="cpu", cache=tmp_path)
    (path,) = entries(tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    for needs_the_reference in (True, False):
        reference_runs.clear()
        assert Runner(detector(), device="cpu", cache=tmp_path).attempts == first.attempts
        assert bool(reference_runs) == needs_the_reference


def test_an_entry_under_another_name_or_with_a_pickle_is_ignored(tmp_path):
    store = Cache(tmp_path)
    store.write("one", {"x": noise(3)})
    path = store._path("other")
    path.write_bytes(store._path("one").read_bytes())
    assert store.read("other") is None
    np.savez(archive := io.BytesIO(), x=np.array([{}], object))
    path.write_bytes(cache._checksum(path, archive.getvalue()) + archive.getvalue())
    assert store.read("other") is None


def test_the_entries_used_longest_ago_make_room_and_other_files_stay(tmp_path):
    (tmp_path / "notes.txt").write_bytes(bytes(50_000))
    store = Cache(tmp_path, most_bytes=35_000)
    for age, key in enumerate("abc"):
        store.write(key, {"x": noise(2500)})
        os.utime(store._path(key), (age, age))
    store.read("a")
    store.write("d", {"x": noise(2500)})
    store.write("too large", {"x": noise(25_000)})
    assert [key for key in (*"abcd", "too large") if store.read(key)] == ["a", "c", "d"]
    assert (tmp_path / "notes.txt").exists()


def test_a_reader_never_sees_half_of_an_entry(tmp_path, caplog):
    def write_and_read(number):
        Cache(tmp_path).write("key", {"x": np.full(100_000, number)})
        found = Cache(tmp_path).read("key")
        return found is None or np.ptp(found["x"]) == 0

    with ThreadPoolExecutor(4) as pool, caplog.at_level("INFO"):
        assert all(pool.map(write_and_read, range(20)))
    assert "damaged" not in caplog.text
    assert len(list(tmp_path.iterdir())) == 1


def test_it_is_off_unless_asked_for_and_true_takes_the_default_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LITE2ONNX_CACHE", str(tmp_path / "default"))
    Runner(detector(), device="cpu")
    assert not (tmp_path / "default").exists()
    Runner(detector(), device="cpu", cache=True)
    assert entries(tmp_path / "default")


def test_a_folder_that_cannot_be_written_costs_only_time(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert Runner(detector(), device="cpu", cache=tmp_path / "file" / "below").device == "cpu"
    assert "cannot be written" in caplog.text
    for bad in (tmp_path / "file", 1, ""):
        with pytest.raises(InputError, match="folder"):
            Runner(detector(), cache=bad)


def test_a_users_kernel_is_never_cached(tmp_path):
    register_operator("NotCached", translator=lambda g, x: x * 2.0, kernel=lambda x: x * 2)
    assert Runner(unary("NotCached"), device="cpu", cache=tmp_path).device == "cpu"
    assert not entries(tmp_path)


def test_without_a_home_directory_there_is_no_default_cache(monkeypatch):
    for name in ("LITE2ONNX_CACHE", "XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(Path, "expanduser", Mock(side_effect=RuntimeError("Could not determine home directory.")))
    assert cache.Cache.checked(True) is None
    with pytest.raises(InputError, match="there is no home directory for ~/probes"):
        cache.Cache.checked("~/probes")
