"""Choosing among the devices."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from lite2onnx.backends import devices
from lite2onnx.backends.device import Adapter, Device, Unavailable
from lite2onnx.errors import DeviceError, DeviceWarning, VerificationError
from lite2onnx.runtime.attempt import Attempt as Attempt  # version 0.1's pickles look for it here
from lite2onnx.runtime.notices import warn_once
from lite2onnx.runtime.outcomes import Adopted, Declined, Outcome, withdraw
from lite2onnx.runtime.timing import median_ms
from lite2onnx.runtime.trials import Trials

POLICIES = ("auto", "fastest", "gpu", "reference")
"""What `device=` takes besides the name of a device."""

_TIMING_SECONDS = 0.5
_LONGEST_OVERHEAD_MS = 20
"""A real GPU may take up to this long for a trifle, so a shorter run says nothing about it."""


def check_name(name: str) -> None:
    if name not in POLICIES:
        devices.named(name, POLICIES)


def first_choice(name: str, adapter: Adapter) -> Device | None:
    """The GPU that would be tried first, among those that this machine has. A model may yet end up elsewhere."""
    if name in ("cpu", "reference"):
        return None
    for device in devices.gpus() if name in POLICIES else [devices.named(name, POLICIES)]:
        with contextlib.suppress(Unavailable):
            if device.is_installed() and device.setups(adapter):
                return device
    return None


def choose(trials: Trials) -> Iterator[Outcome]:
    """An outcome for each device that is tried. At most one is adopted."""
    name = trials.request.where.name
    if name not in POLICIES:
        yield trials.attempt(devices.named(name))
        return
    if name == "reference":
        return
    if name == "gpu":
        yield from _first_gpu(trials)
        return
    outcomes = []
    try:
        for outcome in _first_that_pays(trials) if name == "auto" else _fastest(trials):
            outcomes.append(outcome)
            yield outcome
    except VerificationError as error:
        yield Declined(Attempt("cpu", False, str(error)))
    else:
        _warn_of_idle_gpu(outcomes, trials)


def _first_gpu(trials: Trials) -> Iterator[Outcome]:
    reasons = []
    for device in devices.gpus():
        outcome = _unless_software(device, trials.attempt(device), trials)
        yield outcome
        if isinstance(outcome, Adopted):
            return
        reasons.append(f"{device.name}: {outcome.explanation}")
    raise DeviceError(f"cannot use gpu: {'; '.join(reasons)}")


def _first_that_pays(trials: Trials) -> Iterator[Outcome]:
    for device in devices.installed():
        outcome = _unless_software(device, trials.attempt(device, must_pay=True), trials)
        yield outcome
        if isinstance(outcome, Adopted):
            return


def _unless_software(device: Device, outcome: Outcome, trials: Trials) -> Outcome:
    """A provider may list a GPU, and then compute on a software renderer. That shows only in its time."""
    if isinstance(outcome, Declined) or device.name == "cpu" or device.allows_software():
        return outcome
    try:
        if trials.median_ms(outcome.state, fewest=1) < _LONGEST_OVERHEAD_MS:
            return outcome
        gpu_ms = trials.median_ms(outcome.state)
    except DeviceError as error:
        return withdraw(outcome, str(error), device.remedy_for_failure())
    trials.reference.reset()
    reference_ms = median_ms(partial(trials.reference.run, trials.verifier.probes[0].inputs), fewest=1)
    if gpu_ms < max(reference_ms, _LONGEST_OVERHEAD_MS):
        return outcome
    reason = f"a run takes {gpu_ms:.0f} ms, and {reference_ms:.0f} ms in NumPy: most likely it is a software renderer"
    return withdraw(outcome, reason, device.remedy_for_failure())


def _fastest(trials: Trials) -> Iterator[Outcome]:
    outcomes = [_timed(device, trials) for device in devices.installed()]
    best = min(outcomes, key=lambda outcome: outcome.attempt.ms or math.inf)
    for outcome in outcomes:
        if isinstance(outcome, Adopted) and outcome is not best:
            yield withdraw(outcome, f"it agrees, but {best.attempt.device} is faster", is_unsuitable=True)
        else:
            yield outcome


def _timed(device: Device, trials: Trials) -> Outcome:
    outcome = trials.attempt(device)
    if isinstance(outcome, Declined):
        return outcome
    try:
        milliseconds = trials.median_ms(outcome.state, _TIMING_SECONDS)
    except DeviceError as error:
        return withdraw(outcome, f"it failed while it was timed: {error}", device.remedy_for_failure())
    return replace(outcome, attempt=replace(outcome.attempt, ms=milliseconds))


def _warn_of_idle_gpu(outcomes: Sequence[Outcome], trials: Trials) -> None:
    """Nothing is said if some GPU works, whether or not it suits this model."""
    tried = {outcome.attempt.device: outcome for outcome in outcomes}
    if any(isinstance(outcome, Adopted) or outcome.is_unsuitable for name, outcome in tried.items() if name != "cpu"):
        return
    candidates = [device for device in devices.gpus() if device.find_gpu()]
    if not candidates:
        return
    device = min(candidates, key=lambda device: device.name not in tried)  # one that is installed, if any is
    outcome = tried.get(device.name) or trials.attempt(device)
    if isinstance(outcome, Adopted) or outcome.is_unsuitable:
        return
    message = f"the {device.find_gpu()} is not used by {device.name}: {outcome.reason_and_remedy}"
    warn_once((device.name, outcome.remedy), message, DeviceWarning)
