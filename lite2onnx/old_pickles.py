"""The private modules that stored pickles name, and where their classes are now."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "lite2onnx.hands": "lite2onnx.tracking.hands",
    "lite2onnx.hands.geometry": "lite2onnx.tracking.hands.geometry",
    "lite2onnx.hands.models": "lite2onnx.tracking.hands.old_pickles",
    "lite2onnx.hands.result": "lite2onnx.tracking.hands.result",
    "lite2onnx.hands.tracker": "lite2onnx.tracking.hands.tracker",
    "lite2onnx.hands.tracks": "lite2onnx.tracking.hands.old_pickles",
    "lite2onnx.interface": "lite2onnx.model.interface",
    "lite2onnx.runtime.stepwise": "lite2onnx.verification.verdict",
    "lite2onnx.runtime.verification": "lite2onnx.runtime.verify",
    "lite2onnx.shoot": "lite2onnx.footage.shoot",
    "lite2onnx.shoot.report": "lite2onnx.footage.shoot.report",
    "lite2onnx.translate.value": "lite2onnx.translate.builder",
    "lite2onnx.vision": "lite2onnx.tracking",
    "lite2onnx.vision.detection": "lite2onnx.tracking.vision.detection",
    "lite2onnx.vision.networks": "lite2onnx.tracking.hands.old_pickles",
    "lite2onnx.vision.regions": "lite2onnx.tracking.vision.regions",
    "lite2onnx.vision.smoothing": "lite2onnx.tracking.vision.smoothing",
}


class _OldModules(MetaPathFinder, Loader):
    """Imports an old name as a view of the new module, when a pickle first asks for it."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        home = importlib.import_module(_MOVED[module.__name__])
        vars(module).update({name: value for name, value in vars(home).items() if isinstance(value, type)})


def install() -> None:
    # First, because an upgrade in place can leave an old folder behind, which would import as an empty package.
    sys.meta_path.insert(0, _OldModules())
