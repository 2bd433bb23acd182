import json
import zipfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def recorded():
    return json.loads((HERE / "interface.json").read_text("utf-8"))


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Makes the working directory one that holds the files that the released commit wrote."""
    with zipfile.ZipFile(HERE / "stored.zip") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
