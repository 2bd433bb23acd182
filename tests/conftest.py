import os
import signal

import pytest

# Before anything imports onnxruntime.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session", autouse=True)
def cache_of_its_own(tmp_path_factory):
    """`track` and `bench` would otherwise fill the user's."""
    os.environ["LITE2ONNX_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A shell starts a background job with it ignored, and the command line leaves it so."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
