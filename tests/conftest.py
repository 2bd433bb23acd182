import os

import pytest

# Before anything imports onnxruntime.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session", autouse=True)
def cache_of_its_own(tmp_path_factory):
    """`track` and `bench` would otherwise fill the user's."""
    os.environ["LITE2ONNX_CACHE"] = str(tmp_path_factory.mktemp("cache"))
