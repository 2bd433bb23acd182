import pytest

from tests.support.google_models import fill_cache


@pytest.fixture(scope="session")
def google_models():
    fill_cache()


@pytest.fixture(scope="module", autouse=True)
def on_the_cpu():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LITE2ONNX_DEVICE", "cpu")
        yield
