"""One export of the hand tracker, in every runtime that it is made for."""

import functools
import http.server
import json
import shutil
import subprocess
import threading
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import onnx
import pytest
from PIL import Image

from lite2onnx import DeviceError, HandTracker
from lite2onnx.backends.other_runtimes import session as other_runtimes
from lite2onnx.tracking.export.checks import verifier
from tests.export.host import Host
from tests.hands import recordings
from tests.other_runtimes.documented import TENSORRT, UNITY, objections
from tests.support.environment import ROOT, node_package, require, shared

pytestmark = pytest.mark.other_runtimes


@pytest.fixture(scope="module")
def tracker():
    with HandTracker(shared("bundles/gesture_recognizer.task"), num_hands=2, device="cpu", cache=True) as opened:
        yield opened


@pytest.fixture(scope="module")
def site(tracker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with mock.patch.object(verifier, "SCENES", 1):
        tracker.export(folder / "tracker")
    return folder


def test_it_is_right_in(runtime, tracker, site, tmp_path, monkeypatch):
    photos = recordings.photos()
    folder = site / "tracker"
    if runtime == "opencv":  # which also stands for the others in verification
        monkeypatch.setattr(verifier, "SCENES", 4)
        folder, size = tmp_path, None
        if cv2.__version__.startswith("4."):
            with pytest.raises(DeviceError, match="OpenCV 4 needs a fixed frame size"):
                tracker.export(folder, device=runtime)
            photos, size = photos[:1], photos[0].image.shape[1::-1]
        tracker.export(folder, device=runtime, samples=[photos[0].image], frame_size=size)
    host = Host(folder, lambda path: other_runtimes.opener(runtime)(onnx.load(path)).run)
    results = [host.detect(photo.image) for photo in photos]
    errors = recordings.distances(results, photos)
    print(f"{runtime}: mean {errors.mean():.3f} px, worst {errors.max():.3f} px from MediaPipe")
    assert errors.mean() <= 0.05
    assert errors.max() <= 0.5
    assert results[0].gesture.tolist() == ["Thumb_Up"]


@pytest.mark.parametrize("name", ["detect", "track"])
def test_only_the_frames_bytes_are_beyond_the_documentation_of_tensorrt_and_unity(site, name):
    model = onnx.load(site / f"tracker/{name}.onnx")
    found = objections(model, TENSORRT) | objections(model, UNITY)
    assert found == {"Gather of UINT8", "Reshape of UINT8", "Shape of UINT8"}


def test_the_web_page_finds_the_hands(tracker, site):
    browser = shutil.which("chromium")
    require(browser, "needs Chromium")
    node_package("playwright-core")
    shutil.copy(ROOT / "examples/web/index.html", site)
    (site / "node_modules").symlink_to(node_package("onnxruntime-web").parent)
    photo = recordings.pixels(shared("people/photos/open_hands.jpg"))
    Image.fromarray(photo).save(site / "photo.png")  # which every decoder reads alike
    shutil.copyfile(shared("hands/frames/040.jpg"), site / "camera.mjpeg")

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        request = {
            "executablePath": browser,
            "address": f"http://127.0.0.1:{server.server_port}/",
            "picture": str(site / "photo.png"),
            "cameraFile": str(site / "camera.mjpeg"),
            "screenshot": str(site / "screenshot.png"),
        }
        command = ["node", Path(__file__).with_name("open_the_page.mjs")]
        done = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True, timeout=300)
        server.shutdown()
    assert done.returncode == 0, done.stderr
    page = json.loads(done.stdout)

    assert page["errors"] == []
    assert "decode" in page["refusal"]
    expected = tracker.detect(photo)
    errors = abs(np.reshape([hand["pixels"] for hand in page["inPicture"]], expected.pixels.shape) - expected.pixels)
    print(f"{page['status']}: mean {errors.mean():.4f} px, worst {errors.max():.3f} px from the Python tracker")
    assert errors.mean() < 0.1
    assert page["status"].startswith(f"{expected.side[0]} hand #0")
    drawn = np.all(recordings.pixels(site / "screenshot.png") == (0x00, 0xE5, 0xA0), axis=-1)
    assert drawn.sum() > 100

    assert [[hand["id"] for hand in frame] for frame in page["onCamera"]] == [[0]] * 3
    wrist = tracker.detect(recordings.pixels(site / "camera.mjpeg")).pixels[0, 0]
    assert np.linalg.norm(page["onCamera"][-1][0]["pixels"][:2] - wrist[:2]) < 10
