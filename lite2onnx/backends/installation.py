"""Which build of ONNX Runtime is installed, and the commands that change it.

Nothing here imports ONNX Runtime, so it works where that is broken.
"""

import importlib.metadata
import importlib.util
import platform
import sys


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
    """The one that pyproject.toml picks for this platform."""
    if is_x64() and system() == "win32":
        return "onnxruntime-directml"
    if is_x64() and system() == "linux":
        return "onnxruntime-gpu"
    return "onnxruntime"


def pip(arguments: str) -> str:
    """Environments made by uv have no pip."""
    if importlib.util.find_spec("pip"):
        return f"python -m pip {arguments}"
    return f"uv pip {arguments.replace(' -y ', ' ')}"


def switch_build(requirement: str) -> tuple[str, ...]:
    """Removing one build deletes files of the others, so all of them go."""
    install = pip(f"install {requirement}")
    if builds := installed_builds():
        return pip(f"uninstall -y {' '.join(builds)}"), install
    return (install,)
