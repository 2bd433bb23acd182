"""MediaPipe's module paths: under `lite2onnx.mediapipe` always, and under `mediapipe` after `install`."""

import importlib
import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import NoReturn

from lite2onnx.errors import Lite2OnnxError, UnsupportedError

_OURS = "lite2onnx.mediapipe"
_SOLUTIONS = ("hands", "pose", "face_mesh", "holistic", "face_detection", "selfie_segmentation")
_DRAWING = ("drawing_utils", "drawing_styles")
_CONNECTIONS = ("hands_connections", "pose_connections", "face_mesh_connections")
_FORMATS = ("landmark", "classification", "detection", "location_data", "rect")
_CONTAINERS = ("bounding_box", "category", "detections", "keypoint", "landmark", "rect")

_HOMES = {
    **{f"framework.formats.{name}_pb2": "formats" for name in _FORMATS},
    "python._framework_bindings.image": "image",
    "python._framework_bindings.image_frame": "image",
    "python.solution_base": "solutions.solution",
    "python.solutions": "solutions",
    **{f"python.solutions.{name}": f"solutions.{name}" for name in _SOLUTIONS + _DRAWING},
    **{f"python.solutions.{name}": "landmarks" for name in _CONNECTIONS},
    "tasks.python": "tasks",
    "tasks.python.core.base_options": "tasks.options",
    "tasks.python.components.containers": "tasks.containers",
    **{f"tasks.python.components.containers.{name}": "tasks.containers" for name in _CONTAINERS},
    "tasks.python.components.processors": "tasks.options",
    "tasks.python.components.processors.classifier_options": "tasks.options",
    "tasks.python.vision": "tasks.vision",
    "tasks.python.vision.core.image_processing_options": "tasks.options",
    "tasks.python.vision.core.vision_task_running_mode": "tasks.options",
    "tasks.python.vision.hand_landmarker": "tasks.hands",
    "tasks.python.vision.gesture_recognizer": "tasks.hands",
    "tasks.python.vision.pose_landmarker": "tasks.pose",
    "tasks.python.vision.face_landmarker": "tasks.face",
    "tasks.python.vision.face_detector": "tasks.face",
    "tasks.python.vision.holistic_landmarker": "tasks.holistic",
}
"""Each module of MediaPipe's, and the one of ours that holds its names. Parents come before their children."""


def install() -> None:
    """From now on, `import mediapipe` gives this package, whether or not MediaPipe is installed."""
    if sys.modules.get("mediapipe") not in (None, sys.modules[_OURS]):
        raise Lite2OnnxError("MediaPipe is imported already: call install() before any `import mediapipe`")
    for name, module in list(sys.modules.items()):
        if name == _OURS or name.startswith(f"{_OURS}."):
            sys.modules[name.removeprefix("lite2onnx.")] = module


def lay_out() -> None:
    """Put our modules at MediaPipe's paths, and have each say what it lacks."""
    _refuse_other_names(sys.modules[_OURS], "mediapipe")
    for path, home in _HOMES.items():
        _place(path, importlib.import_module(f"{_OURS}.{home}"))
    sys.meta_path.append(_LastFinder())


def _place(path: str, module: ModuleType) -> None:
    parent_path, _, name = path.rpartition(".")
    parent = f"{_OURS}.{parent_path}".rstrip(".")
    if parent not in sys.modules:
        _place(parent_path, module_from_spec(ModuleSpec(parent, None, is_package=True)))
    sys.modules[f"{_OURS}.{path}"] = module
    vars(sys.modules[parent])[name] = module
    vars(sys.modules[parent]).setdefault("__path__", [])
    _refuse_other_names(module, f"mediapipe.{path}")


class _LackingName(UnsupportedError, AttributeError):
    pass


class _LackingModule(UnsupportedError, ModuleNotFoundError):
    pass


def _lacks(name: str) -> str:
    return f"lite2onnx.mediapipe has no {name}; docs/migrating.md lists what it has"


def _refuse_other_names(module: ModuleType, path: str) -> None:
    def refuse(name: str) -> NoReturn:
        raise _LackingName(_lacks(f"{path}.{name}"))

    vars(module).setdefault("__getattr__", refuse)


class _LastFinder(MetaPathFinder):
    """Is asked only for a module that nobody else has found."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        is_installed = sys.modules.get("mediapipe") is sys.modules.get(_OURS)
        if name.startswith(f"{_OURS}.") or (is_installed and name.startswith("mediapipe.")):
            raise _LackingModule(_lacks(name.removeprefix("lite2onnx.")))
