"""The commands that we advise must work when they are typed into any shell."""

import importlib.util
import sys

import pytest

from lite2onnx.backends import devices, installation
from lite2onnx.backends.device import Unavailable
from lite2onnx.runtime import diagnosis


@pytest.fixture(autouse=True)
def _environment(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", "/my project/python")
    monkeypatch.setattr(sys, "prefix", str(tmp_path / ".venv"))
    monkeypatch.delenv("UV_RUN_RECURSION_DEPTH", raising=False)
    monkeypatch.setattr(installation, "installed_builds", lambda: {"onnxruntime-gpu": "1.32.0"})


@pytest.mark.parametrize(
    ("has_pip", "commands"),
    [
        (True, ["{} -m pip uninstall -y onnxruntime-gpu", "{} -m pip install other"]),
        (False, ["uv pip uninstall onnxruntime-gpu --python {}", "uv pip install other --python {}"]),
    ],
)
def test_commands_name_this_interpreter(monkeypatch, has_pip, commands):
    with monkeypatch.context() as patch:
        patch.setattr(importlib.util, "find_spec", lambda name: has_pip)
        steps = installation.switch_build("other")
    assert list(steps) == [command.format('"/my project/python"') for command in commands]


def test_under_uv_run_another_build_needs_no_sync(monkeypatch):
    monkeypatch.setenv("UV_RUN_RECURSION_DEPTH", "1")
    assert "uv run --no-sync" in installation.switch_build("other")[-1]


def test_in_a_uv_project_another_build_needs_no_sync(tmp_path):
    (tmp_path / "uv.lock").touch()
    assert "uv run --no-sync" in installation.switch_build("other")[-1]


@pytest.mark.parametrize(
    ("package", "advice"),
    [
        ("onnxruntime-qnn?backend_type=gpu", "install --no-deps onnxruntime-qnn"),
        ("onnxruntime-ep-mlx", "install onnxruntime-ep-mlx"),
        ("onnxruntime-openvino", ""),
    ],
)
def test_no_advice_for_a_plugin_overwrites_the_build(package, advice):
    with pytest.raises(Unavailable) as caught:
        devices.named(package).setups(None)
    assert [advice in step for step in caught.value.remedy] == ([True] if advice else [])


def test_the_doctor_names_windows_ml_and_keeps_it_over_directml(monkeypatch):
    builds = {"onnxruntime-windowsml": "1.30.0"}
    for module in (installation, diagnosis):
        monkeypatch.setattr(module, "installed_builds", lambda: builds)
    alone = diagnosis._check_build("onnxruntime-directml 1.30.0")
    assert (alone.ok, alone.detail) == (True, "onnxruntime-windowsml 1.30.0")
    builds["onnxruntime-directml"] = "1.24.4"
    both = diagnosis._check_build("onnxruntime-directml 1.30.0")
    assert not both.ok
    assert "pip install onnxruntime-windowsml" in both.remedy[-1]
