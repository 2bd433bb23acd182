"""What some tests need and a fresh machine lacks. With LITE2ONNX_REQUIRE_ALL, as in CI, a missing one fails."""

import os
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


def require_webgpu():
    from lite2onnx import DeviceError
    from lite2onnx.backends import devices

    try:
        devices.named("webgpu").setups(None)
    except DeviceError as error:
        require(False, f"needs WebGPU, on a GPU or on software Vulkan: {error}")
