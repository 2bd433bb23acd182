"""What `lite2onnx doctor` finds. It must work where ONNX Runtime is broken, so it imports that last."""

import importlib
import importlib.metadata
import importlib.util
import platform
import sys
from dataclasses import dataclass

import numpy as np

from lite2onnx.errors import DeviceError
from lite2onnx.interface import Entry, select
from lite2onnx.limits import DEFAULT_LIMITS
from lite2onnx.model import Model, Op, Subgraph, Tensor
from lite2onnx.options import Options
from lite2onnx.program import Program


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    remedy: tuple[str, ...] = ()
    """Commands, or advice where no command helps."""


@dataclass(frozen=True)
class Diagnosis:
    build: Check
    devices: tuple[Check, ...]

    @property
    def ok(self) -> bool:
        """A machine need not have a GPU."""
        return self.build.ok and any(check.ok for check in self.devices if check.name == "cpu")


def diagnose() -> Diagnosis:
    builds = installed_builds()
    try:
        ort = importlib.import_module("onnxruntime")
        loaded = f"{getattr(ort, 'package_name', 'onnxruntime')} {ort.__version__}"
        importlib.import_module("lite2onnx.runtime.selection")
    except Exception as error:  # a half-removed package or a missing DLL can raise anything
        detail = f"it does not load: {' '.join(str(error).split())}"
        return Diagnosis(Check("ONNX Runtime", False, detail, _switch(builds, _usual_build())), ())
    if len(builds) > 1:
        listed = " and ".join(f"{name} {version}" for name, version in builds.items())
        detail = f"{listed} overwrite each other; what loads says that it is {loaded}"
        build = Check("ONNX Runtime", False, detail, _switch(builds, _usual_build()))
    else:
        build = Check("ONNX Runtime", True, loaded)
    return Diagnosis(build, _try_devices(builds))


def installed_builds() -> dict[str, str]:
    """The version of each distribution that puts files in the package `onnxruntime`."""
    return {
        found.name: found.version
        for found in sorted(importlib.metadata.distributions(), key=lambda found: found.name or "")
        if (found.name or "").startswith(("onnxruntime", "ort"))
        and "onnxruntime/__init__.py," in (found.read_text("RECORD") or "")
    }


def _try_devices(builds: dict[str, str]) -> tuple[Check, ...]:
    from lite2onnx.backends.devices import DEVICES, setups_of
    from lite2onnx.runtime.selection import Trials
    from lite2onnx.verification.agreement import TOLERANCE
    from lite2onnx.verification.oracle import Oracle

    trials = Trials(Oracle(Program(_small_model(), Options(), DEFAULT_LIMITS)), (), TOLERANCE, 1, None)
    checks = []
    for device in DEVICES:
        try:
            setups_of(device, None)
        except DeviceError as error:
            installed = device.is_installed()
            remedy = _driver_advice(device.name) if installed else _installation(device.name, builds)
            checks.append(Check(device.name, False, str(error), remedy))
            continue
        outcome = trials.attempt(device)
        attempt = outcome.attempt
        if outcome.session:
            outcome.session.close()
            facts = ["a small model runs and agrees with the reference", attempt.detail]
            checks.append(Check(device.name, True, "; ".join(filter(None, facts))))
        else:
            wrong = attempt.max_diff is not None and device.name != "cpu"
            remedy = ("update the GPU's driver",) if wrong else _libraries(device.name, builds)
            checks.append(Check(device.name, False, attempt.reason, remedy))
    return tuple(checks)


def _small_model() -> Entry:
    """A convolution, because CUDA finds out only at the first one that cuDNN is missing."""
    rng, dtype = np.random.default_rng(0), np.dtype(np.float32)

    def tensor(name: str, *shape: int, constant: bool = False) -> Tensor:
        data = rng.standard_normal(shape, np.float32) if constant else None
        return Tensor(name, dtype, shape, data, default_shape=shape, type_name="FLOAT32")

    weights = tensor("kernel", 8, 3, 3, 3, constant=True), tensor("bias", 8, constant=True)
    steps = {"stride_h": 2, "stride_w": 2, "dilation_h_factor": 1, "dilation_w_factor": 1}
    conv = Op("CONV_2D", (0, 1, 2), (3,), {"padding": "SAME", "fused_activation_function": "RELU6", **steps})
    graph = Subgraph("main", (tensor("x", 1, 16, 12, 3), *weights, tensor("y", 1, 8, 6, 8)), (conv,), (0,), (3,))
    return select(Model((graph,)), Options())


def _is_x64() -> bool:
    return platform.machine().lower() in ("amd64", "x86_64")


def _usual_build() -> str:
    """The one that pyproject.toml picks for this platform."""
    by_system = {"win32": "onnxruntime-directml", "linux": "onnxruntime-gpu"} if _is_x64() else {}
    return by_system.get(sys.platform, "onnxruntime")


def _pip(arguments: str) -> str:
    """Environments made by uv have no pip."""
    if importlib.util.find_spec("pip"):
        return f"python -m pip {arguments}"
    return f"uv pip {arguments.replace(' -y ', ' ')}"


def _switch(builds: dict[str, str], requirement: str) -> tuple[str, ...]:
    """Removing one build deletes files of the others, so all of them go."""
    removal = [_pip(f"uninstall -y {' '.join(builds)}")] if builds else []
    return *removal, _pip(f"install {requirement}")


def _installation(device: str, builds: dict[str, str]) -> tuple[str, ...]:
    """Nothing, where this system cannot have the device."""
    system: str = sys.platform
    match device:
        case "webgpu":
            return (_pip("install onnxruntime-ep-webgpu"),)
        case "cuda" | "tensorrt" if _is_x64() and system in ("linux", "win32"):
            return _switch(builds, '"onnxruntime-gpu[cuda,cudnn]"')
        case "directml" if _is_x64() and system == "win32":
            return _switch(builds, "onnxruntime-directml")
        case "coreml" if system == "darwin":
            return _switch(builds, "onnxruntime")
    return ()


def _driver_advice(device: str) -> tuple[str, ...]:
    if device in ("cuda", "tensorrt"):
        return ("with an NVIDIA GPU, install its driver until `nvidia-smi` lists it",)
    if platform.system() == "Linux":
        return ("with a GPU, install Vulkan for it, as in `sudo apt install libvulkan1 mesa-vulkan-drivers`",)
    return ("with a GPU, update its driver",)


def _libraries(device: str, builds: dict[str, str]) -> tuple[str, ...]:
    """For hardware that is there, and on which no session starts."""
    match device:
        case "cuda":
            return (_pip('install "onnxruntime-gpu[cuda,cudnn]"'),)
        case "tensorrt":
            return ("install TensorRT 10 from NVIDIA, and put its libraries on the search path",)
        case "cpu":
            return _switch(builds, _usual_build())
    return _driver_advice(device)
