import pytest

from lite2onnx.tracking.export.checks import verifier


@pytest.fixture
def few_scenes(monkeypatch):
    """For tests of something other than verification."""
    monkeypatch.setattr(verifier, "SCENES", 1)
