"""What `lite2onnx doctor` finds. It must work where ONNX Runtime is broken, so it imports that last."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from lite2onnx.backends.device import Device, DeviceOptions
from lite2onnx.backends.installation import installed_builds, switch_build, usual_build
from lite2onnx.limits import DEFAULT_LIMITS
from lite2onnx.model import Model
from lite2onnx.model.editor import Editor
from lite2onnx.model.interface import select
from lite2onnx.options import Options
from lite2onnx.program import Program
from lite2onnx.runtime.outcomes import Declined

if TYPE_CHECKING:
    from lite2onnx.runtime.trials import Trials

_BUILD = "ONNX Runtime"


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
    try:
        from lite2onnx.backends import build, devices
        from lite2onnx.backends.devices import plugins
        from lite2onnx.runtime.trials import Request, Trials
        from lite2onnx.verification.agreement import TOLERANCE

        loaded = build.description()
    except Exception as error:  # a half-removed package or a missing DLL can raise anything
        detail = f"it does not load: {' '.join(str(error).split())}"
        return Diagnosis(Check(_BUILD, False, detail, switch_build(usual_build())), ())
    trials = Trials(Request(_small_model(), DeviceOptions.checked("auto", threads=1), (), TOLERANCE))
    others = [plugin for plugin in plugins.installed() if plugin.name != "onnxruntime-ep-webgpu"]
    checks = {device: _check_device(device, trials) for device in (*devices.DEVICES, *others)}
    if any(check.ok and device.find_gpu() for device, check in checks.items()):
        # A GPU is served, so there is no call to swap the build or to install another provider.
        checks |= {device: replace(check, remedy=()) for device, check in checks.items() if not device.is_installed()}
    return Diagnosis(_check_build(loaded), tuple(checks.values()))


def _check_build(loaded: str) -> Check:
    builds = installed_builds()
    listed = " and ".join(f"{name} {version}" for name, version in builds.items())
    if len(builds) < 2:
        return Check(_BUILD, True, listed or loaded)
    detail = f"{listed} overwrite each other; what loads says that it is {loaded}"
    return Check(_BUILD, False, detail, switch_build(usual_build()))


def _check_device(device: Device, trials: "Trials") -> Check:
    outcome = trials.attempt(device)
    if isinstance(outcome, Declined):
        return Check(device.name, False, outcome.attempt.reason, outcome.remedy)
    outcome.state.close()
    facts = [device.find_gpu(), "a small model runs and agrees with the reference", outcome.attempt.detail]
    return Check(device.name, True, "; ".join(filter(None, facts)))


def _small_model() -> Program:
    """A convolution, because CUDA finds out only at the first one that cuDNN is missing."""
    rng = np.random.default_rng(0)
    editor = Editor()
    x = editor.change(editor.computed(np.float32, (1, 16, 12, 3)), default_shape=(1, 16, 12, 3))
    kernel, bias = (editor.constant(rng.standard_normal(shape)) for shape in [(8, 3, 3, 3), (8,)])
    y = editor.computed(np.float32, (1, 8, 6, 8))
    window = {"stride_h": 2, "stride_w": 2, "dilation_h_factor": 1, "dilation_w_factor": 1}
    editor.add("CONV_2D", (x, kernel, bias), y, padding="SAME", fused_activation_function="RELU6", **window)
    graph = editor.result(inputs=(x,), outputs=(y,))
    return Program(select(Model((graph,)), Options()), Options(), DEFAULT_LIMITS)
