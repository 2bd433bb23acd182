import pytest

from tests.released import recordings


@pytest.fixture
def stored(request, tmp_path, monkeypatch):
    """Makes the working directory one that holds what the release of the test's folder wrote."""
    recordings.unpack(request.path.parent.name, tmp_path)
    monkeypatch.chdir(tmp_path)
