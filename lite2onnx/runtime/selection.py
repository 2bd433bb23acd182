"""Choosing among the devices."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from lite2onnx.backends import devices
from lite2onnx.backends.device import Device
from lite2onnx.errors import DeviceError, DeviceWarning, VerificationError
from lite2onnx.runtime.attempt import Attempt as Attempt  # version 0.1's pickles look for it here
from lite2onnx.runtime.notices import warn_once
from lite2onnx.runtime.timing import once_ms
from lite2onnx.runtime.trials import Outcome, Trials

POLICIES = ("auto", "fastest", "reference")
"""What `device=` takes besides the name of a device."""

_TIMING_SECONDS = 0.5
_LONGEST_OVERHEAD_MS = 20
"""A real GPU may take up to this long for a trifle, so a shorter run says nothing about it."""


def check_name(name: str) -> None:
    if name not in POLICIES:
        devices.named(name, POLICIES)


def choose(trials: Trials) -> Iterator[Outcome]:
    """An outcome for each device that is tried. At most one has a session."""
    name = trials.request.where.name
    if name not in POLICIES:
        yield trials.attempt(devices.named(name))
        return
    if name == "reference":
        return
    outcomes = []
    try:
        for outcome in _first_that_pays(trials) if name == "auto" else _fastest(trials):
            outcomes.append(outcome)
            yield outcome
    except VerificationError as error:
        yield Outcome(Attempt("cpu", False, str(error)))
    else:
        _warn_of_idle_gpu(outcomes, trials)


def _first_that_pays(trials: Trials) -> Iterator[Outcome]:
    for device in devices.installed():
        outcome = trials.attempt(device, must_pay=True)
        if device.name != "cpu" and not device.allows_software():
            outcome = _unless_software(device, outcome, trials)
        yield outcome
        if outcome.session:
            return


def _unless_software(device: Device, outcome: Outcome, trials: Trials) -> Outcome:
    """A provider may list a GPU, and then compute on a software renderer. That shows only in its time."""
    if outcome.session is None:
        return outcome
    inputs = trials.verifier.probes[0].inputs
    try:
        is_quick = once_ms(partial(outcome.session.run, inputs)) < _LONGEST_OVERHEAD_MS
        outcome.session.reset()
        if is_quick:
            return outcome
        gpu_ms = trials.median_ms(outcome.session, 0)
    except DeviceError as error:
        return outcome.declined(str(error), device.remedy_for_failure())
    trials.reference.reset()
    reference_ms = once_ms(partial(trials.reference.run, inputs))
    if gpu_ms < max(reference_ms, _LONGEST_OVERHEAD_MS):
        return outcome
    reason = f"a run takes {gpu_ms:.0f} ms, and {reference_ms:.0f} ms in NumPy: most likely it is a software renderer"
    return outcome.declined(reason, device.remedy_for_failure())


def _fastest(trials: Trials) -> Iterator[Outcome]:
    outcomes = [_timed(device, trials) for device in devices.installed()]
    best = min(outcomes, key=lambda outcome: outcome.attempt.ms or math.inf)
    for outcome in outcomes:
        if outcome.session and outcome is not best:
            yield outcome.declined(f"it agrees, but {best.attempt.device} is faster", is_unsuitable=True)
        else:
            yield outcome


def _timed(device: Device, trials: Trials) -> Outcome:
    outcome = trials.attempt(device)
    if outcome.session is None:
        return outcome
    try:
        milliseconds = trials.median_ms(outcome.session, _TIMING_SECONDS)
    except DeviceError as error:
        return outcome.declined(f"it failed while it was timed: {error}", device.remedy_for_failure())
    return replace(outcome, attempt=replace(outcome.attempt, ms=milliseconds))


def _warn_of_idle_gpu(outcomes: Sequence[Outcome], trials: Trials) -> None:
    """Unless some GPU works, whether or not it suits this model."""
    tried = {outcome.attempt.device: outcome for outcome in outcomes}
    if any(outcome.session or outcome.is_unsuitable for name, outcome in tried.items() if name != "cpu"):
        return
    candidates = [device for device in devices.DEVICES if not device.on_request_only and device.find_gpu()]
    if not candidates:
        return
    device = min(candidates, key=lambda device: device.name not in tried)  # one that is installed, if any is
    outcome = tried.get(device.name) or trials.attempt(device)
    if outcome.is_unsuitable:
        return
    message = f"the {device.find_gpu()} is not used by {device.name}: {outcome.reason_and_remedy}"
    warn_once((device.name, outcome.remedy), message, DeviceWarning)
