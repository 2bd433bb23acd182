"""What some tests need and a fresh machine lacks. With LITE2ONNX_REQUIRE_ALL, as in CI, a missing one fails."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def require(available, reason):
    if not available:
        (pytest.fail if os.environ.get("LITE2ONNX_REQUIRE_ALL") else pytest.skip)(reason)


def shared(relative):
    """A path in the shared test data."""
    require((SHARED / relative).exists(), f"needs ../shared/{relative}")
    return SHARED / relative


def node_package(name):
    """The folder of a package in NODE_PATH."""
    folders = (Path(folder, name) for folder in os.environ.get("NODE_PATH", "").split(os.pathsep))
    found = next(filter(Path.is_dir, folders), None)
    require(shutil.which("node") and found, f"needs Node, with {name} in NODE_PATH")
    return found


def require_webgpu():
    from lite2onnx import DeviceError
    from lite2onnx.backends import devices

    try:
        devices.named("webgpu").setups(None)
    except DeviceError as error:
        require(False, f"needs WebGPU, on a GPU or on software Vulkan: {error}")
