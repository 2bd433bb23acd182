"""The private modules that stored pickles name, and where their contents are now."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "lite2onnx.custom": "lite2onnx",
    "lite2onnx.hands.geometry": "lite2onnx.tracking.hands.geometry",
    "lite2onnx.hands.models": "lite2onnx.tracking.hands.old_pickles",
    "lite2onnx.hands.result": "lite2onnx",
    "lite2onnx.hands.tracker": "lite2onnx",
    "lite2onnx.hands.tracks": "lite2onnx.tracking.hands.old_pickles",
    "lite2onnx.interface": "lite2onnx",
    "lite2onnx.runtime.stepwise": "lite2onnx",
    "lite2onnx.runtime.verification": "lite2onnx",
    "lite2onnx.saving": "lite2onnx",
    "lite2onnx.shoot.api": "lite2onnx",
    "lite2onnx.shoot.report": "lite2onnx",
    "lite2onnx.translate.value": "lite2onnx",
    "lite2onnx.vision.detection": "lite2onnx.tracking.vision.detection",
    "lite2onnx.vision.networks": "lite2onnx.tracking.hands.old_pickles",
    "lite2onnx.vision.regions": "lite2onnx.tracking.vision.regions",
    "lite2onnx.vision.smoothing": "lite2onnx.tracking.vision.smoothing",
}
_FORMER_PACKAGES = ("lite2onnx.hands", "lite2onnx.shoot", "lite2onnx.vision")


class _OldModules(MetaPathFinder, Loader):
    """Imports an old name as a view of the new module, which is loaded when a pickle asks for something in it."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name in _MOVED or name in _FORMER_PACKAGES:
            return ModuleSpec(name, self, is_package=name in _FORMER_PACKAGES)
        return None

    def exec_module(self, module: ModuleType) -> None:
        if home := _MOVED.get(module.__name__):
            vars(module)["__getattr__"] = lambda name: getattr(importlib.import_module(home), name)


def install() -> None:
    # First, because an upgrade in place can leave an old folder behind, which would import as an empty package.
    sys.meta_path.insert(0, _OldModules())
