import importlib.util

import pytest

from lite2onnx.backends.other_runtimes import RUNTIMES
from tests.support.environment import require


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    found = RUNTIMES[request.param]
    require(importlib.util.find_spec(found.library), f"needs {found.package}")
    return found.name
