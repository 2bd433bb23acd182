"""MediaPipe's module paths, `install`, and the names that are refused."""

import importlib
import subprocess
import sys
import types

import pytest

from lite2onnx import Lite2OnnxError, UnsupportedError
from lite2onnx import mediapipe as mp

USUAL_IMPORTS = """
import pickle, sys
import lite2onnx.mediapipe
lite2onnx.mediapipe.install()
lite2onnx.mediapipe.install()

import mediapipe as mp
import mediapipe.python.solutions.hands as hands
import mediapipe.tasks.python.vision
from mediapipe import Image, solutions
from mediapipe.framework.formats import classification_pb2, detection_pb2, landmark_pb2, location_data_pb2
from mediapipe.framework.formats.landmark_pb2 import NormalizedLandmarkList
from mediapipe.python.solutions import drawing_utils, face_mesh_connections, pose
from mediapipe.python.solutions.drawing_utils import _normalized_to_pixel_coordinates
from mediapipe.tasks import python
from mediapipe.tasks.python import BaseOptions, vision
from mediapipe.tasks.python.components import containers, processors
from mediapipe.tasks.python.components.containers.landmark import NormalizedLandmark
from mediapipe.tasks.python.core.base_options import BaseOptions
from mediapipe.tasks.python.vision import HandLandmarkerResult, RunningMode, holistic_landmarker
from mediapipe.tasks.python.vision.core.vision_task_running_mode import VisionTaskRunningMode

assert mp is lite2onnx.mediapipe and hands is mp.solutions.hands and vision is mp.tasks.vision is python.vision
assert mp.tasks.components.containers.NormalizedLandmark is NormalizedLandmark
assert processors.ClassifierOptions and mp.solutions.face_mesh_connections is face_mesh_connections

# As MediaPipe pickles a message.
stored = b"cmediapipe.framework.formats.landmark_pb2\\nLandmark\\n)R}Vserialized\\nC\\x05\\r\\x00\\x00\\x80?sb."
assert pickle.loads(stored).x == 1
try:
    from mediapipe.tasks.python import audio
except ImportError as error:
    assert "has no mediapipe.tasks.audio" in str(error), error
else:
    sys.exit("audio was imported")
"""


def test_the_usual_imports_work_after_install():
    done = subprocess.run([sys.executable, "-c", USUAL_IMPORTS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_same_paths_work_without_install():
    assert importlib.import_module("lite2onnx.mediapipe.tasks.python.vision") is mp.tasks.vision
    assert "mediapipe" not in sys.modules


def test_install_after_the_real_one_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "mediapipe", types.ModuleType("mediapipe"))
    with pytest.raises(Lite2OnnxError, match="imported already"):
        mp.install()


@pytest.mark.parametrize(
    ("module", "name"), [(mp, "CalculatorGraph"), (mp.solutions, "objectron"), (mp.tasks.vision, "ObjectDetector")]
)
def test_what_is_lacking_is_named(module, name):
    assert not hasattr(module, name)
    with pytest.raises(UnsupportedError, match=rf"has no mediapipe\.[\w.]*{name};"):
        getattr(module, name)
    with pytest.raises(ModuleNotFoundError, match=f"has no .*{name}"):
        importlib.import_module(f"{module.__name__}.{name}")
