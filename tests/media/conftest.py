import signal
from pathlib import Path

import pytest
from PIL import Image

from lite2onnx import HandTracker
from tests.hands import toy
from tests.media.clips import FRAMES, STARTED, write_clip


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("toy.task").write_bytes(toy.task())
    write_clip("clip.mov", FRAMES)
    Image.fromarray(FRAMES[1]).save("photo.png")
    yield
    while STARTED:
        with STARTED.pop() as process:
            process.kill()


@pytest.fixture
def ctrl_c_at(monkeypatch):
    """Call it with a frame's number: the first clip to get there is interrupted."""

    def arrange(frame):
        def interrupted(tracker, image, timestamp):
            if round(timestamp * 25) == frame:
                monkeypatch.setattr(HandTracker, "track", original)
                signal.raise_signal(signal.SIGTERM)  # Ctrl-C is ignored where the tests run in the background
            return original(tracker, image, timestamp)

        original = HandTracker.track
        monkeypatch.setattr(HandTracker, "track", interrupted)

    return arrange
