"""Which build of ONNX Runtime is installed, and the commands that change it.

Nothing here imports ONNX Runtime, so it works where that is broken.
"""

import importlib.metadata
import importlib.util
import os
import platform
import sys
from pathlib import Path

_WINDOWS_ML = "onnxruntime-windowsml"
"""DirectML's successor. It has the same provider, and calls itself onnxruntime-directml once it is loaded."""


def installed_builds() -> dict[str, str]:
    """The version of each distribution that puts files in the package `onnxruntime`."""
    builds = {}
    for distribution in importlib.metadata.distributions():
        name = distribution.name or ""
        if not name.startswith(("onnxruntime", "ort")):
            continue
        if "onnxruntime/__init__.py," in (distribution.read_text("RECORD") or ""):
            builds[name] = distribution.version
    return dict(sorted(builds.items()))


def system() -> str:
    """`sys.platform`, which type checkers would take for a constant."""
    return sys.platform


def is_x64() -> bool:
    return platform.machine().lower() in ("amd64", "x86_64")


def usual_build() -> str:
    """The one that pyproject.toml picks for this platform, unless the user has chosen Windows ML."""
    if _WINDOWS_ML in installed_builds():
        return _WINDOWS_ML
    if is_x64() and system() == "win32":
        return "onnxruntime-directml"
    if is_x64() and system() == "linux":
        return "onnxruntime-gpu"
    return "onnxruntime"


def pip(arguments: str) -> str:
    """A command for this very interpreter, which the user's shell may not know. Environments made by uv have no pip."""
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    if importlib.util.find_spec("pip"):
        return f"{python} -m pip {arguments}"
    action, _, packages = arguments.partition(" ")
    return f"uv pip {action} {packages.removeprefix('-y ')} --python {python}"


def switch_build(requirement: str) -> tuple[str, ...]:
    """Removing one build deletes files of the others, so all of them go."""
    steps = [pip(f"install {requirement}")]
    if builds := installed_builds():
        steps.insert(0, pip(f"uninstall -y {' '.join(builds)}"))
    if _is_uv_project():
        steps.append("start programs with `uv run --no-sync` from now on, or uv will put the locked build back")
    return tuple(steps)


def _is_uv_project() -> bool:
    return "UV_RUN_RECURSION_DEPTH" in os.environ or (Path(sys.prefix).parent / "uv.lock").exists()
