"""`Runner`: a model on the first device whose results agree with the reference."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self, Unpack

from numpy.typing import ArrayLike

from lite2onnx.backends import devices
from lite2onnx.backends.devices import Adapter
from lite2onnx.backends.session import Runs, shape_of
from lite2onnx.errors import DeviceError, Lite2OnnxError, VerificationError, VerificationWarning
from lite2onnx.interface import TensorInfo
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.model import Array
from lite2onnx.options import InterfaceOptions, Options, positive
from lite2onnx.program import load
from lite2onnx.reader import BundleSource, Source, full_name, read_bundle, read_bytes
from lite2onnx.runtime.reference import ReferenceSession
from lite2onnx.runtime.selection import Attempt, Outcome, Trials
from lite2onnx.translate.support import check_supported
from lite2onnx.verification.agreement import TOLERANCE, checked_tolerance
from lite2onnx.verification.arguments import bind
from lite2onnx.verification.oracle import Oracle
from lite2onnx.verification.probes import Sample, as_samples
from lite2onnx.version import __version__

log = logging.getLogger(__name__)


class RunnerOptions(InterfaceOptions, total=False):
    """`Runner`'s keywords, for those who pass them on."""

    device: str
    threads: int | None
    adapter: Adapter
    tolerance: float
    samples: Iterable[Sample]
    report: Callable[[Attempt], object] | None
    limits: Limits


class Runner:
    """Converts a model, and adopts an ONNX Runtime session only after it has agreed with the NumPy reference.

    `device` is "auto" (GPUs first, then the CPU, then the reference with a warning), "fastest", or one of "cuda",
    "directml", "coreml", "webgpu", "tensorrt", "cpu" and "reference". `samples` are checked besides seeded inputs,
    to `tolerance` of each output's peak. `report` is called with each device's `Attempt`.
    """

    device: str
    attempts: tuple[Attempt, ...]
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]

    def __init__(
        self,
        source: Source,
        device: str = "auto",
        threads: int | None = None,
        *,
        adapter: Adapter = None,
        tolerance: float = TOLERANCE,
        samples: Iterable[Sample] = (),
        report: Callable[[Attempt], object] | None = None,
        limits: Limits = DEFAULT_LIMITS,
        **options: Unpack[InterfaceOptions],
    ) -> None:
        devices.check_choice(device, adapter, also=("auto", "fastest", "reference"))
        checked, data, given = Options.checked(options), read_bytes(source), as_samples(samples)
        program = load(data, checked, limits)
        if device != "reference":
            check_supported(program.entry)
        oracle = Oracle(program)
        thread_count = devices.default_threads() if threads is None else positive(threads, "threads")
        trials = Trials(oracle, given, checked_tolerance(tolerance), thread_count, adapter)

        self.attempts, self.inputs, self.outputs = (), oracle.inputs, oracle.outputs
        self._session: Runs | None = None
        for outcome in _outcomes(trials, device):
            self._record(outcome, report)
        if self._session is None:
            self._fall_to_reference(oracle, device, report)
        self._output_names = [info.name for info in self.outputs]
        self._key = f"{program.entry.model.sha256}-{__version__}-{self.device}{checked.fingerprint()}"
        rebuild = partial(
            type(self), adapter=adapter, tolerance=tolerance, samples=given, limits=limits, **vars(checked)
        )
        self._recipe = rebuild, (data, device, threads)

    @classmethod
    def from_task(
        cls, source: BundleSource, *, models: Iterable[str] | None = None, **options: Unpack[RunnerOptions]
    ) -> "Task":
        """Open the models of a MediaPipe `.task` bundle: all of them, or those that `models` names."""
        found = read_bundle(source, options.get("limits", DEFAULT_LIMITS))
        wanted = [models] if isinstance(models, str) else found if models is None else models
        if "samples" in options:
            options["samples"] = as_samples(options["samples"])
        runners: dict[str, Runner] = {}
        try:
            for name in dict.fromkeys([full_name(name, found) for name in wanted]):
                try:
                    runners[name] = cls(found[name], **options)
                except Lite2OnnxError as error:
                    raise type(error)(f"{name}: {error}") from error
        except BaseException:
            Task(runners).close()
            raise
        return Task(runners)

    def run(self, /, *args: ArrayLike, cancel: threading.Event | None = None, **kwargs: ArrayLike) -> dict[str, Array]:
        """Inputs go by position or by name. The outputs come by name, in the model's order, and are the caller's."""
        outputs = self._open_session().run(bind(self.inputs, args, kwargs), cancel)
        return dict(zip(self._output_names, outputs, strict=False))

    def reset(self) -> None:
        """Clear recurrent state."""
        self._open_session().reset()

    @property
    def cache_key(self) -> str:
        """Differs whenever results may: with the model, this library's version, the device and the options."""
        return self._key

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """The receiving process may have other devices, so it verifies again. State starts afresh."""
        return self._recipe

    def __repr__(self) -> str:
        return f"<Runner on {self.device}: {', '.join(map(str, self.inputs))} -> {', '.join(map(str, self.outputs))}>"

    def _open_session(self) -> Runs:
        if (session := self._session) is None:
            raise Lite2OnnxError("the runner is closed")
        return session

    def _record(self, outcome: Outcome, report: Callable[[Attempt], object] | None) -> None:
        self.attempts += (outcome.attempt,)
        log.info("%s", outcome.attempt)
        if report:
            report(outcome.attempt)
        if outcome.session and outcome.graph:
            self._session, self.device = outcome.session, outcome.attempt.device
            values = zip(self.outputs, outcome.graph.graph.output, strict=False)
            self.outputs = tuple(replace(info, shape=shape_of(value)) for info, value in values)
        if outcome.unproven:
            names = ", ".join(map(repr, outcome.unproven))
            message = f"every input tried left {names} blank, which proves little; pass samples= of your own"
            warnings.warn(message, VerificationWarning, stacklevel=3)

    def _fall_to_reference(self, oracle: Oracle, device: str, report: Callable[[Attempt], object] | None) -> None:
        reasons = "; ".join(f"{attempt.device}: {attempt.reason}" for attempt in self.attempts)
        if devices.named(device):
            raise DeviceError(f"cannot use {reasons}")
        if device != "reference":
            message = f"no device could be verified, so the model runs in NumPy, which is slow ({reasons})"
            warnings.warn(message, VerificationWarning, stacklevel=3)
        self._record(Outcome(Attempt("reference", True, max_diff=0.0)), report)
        own = Oracle(oracle.program)  # its own state: `explain` uses the other
        self._session, self.device = ReferenceSession(own), "reference"


def _outcomes(trials: Trials, choice: str) -> Iterator[Outcome]:
    if device := devices.named(choice):
        yield trials.attempt(device)
        return
    try:
        if choice == "fastest":
            yield from trials.fastest(devices.installed())
        for device in devices.installed() if choice == "auto" else ():
            yield (outcome := trials.attempt(device))
            if outcome.session:
                return
    except VerificationError as error:
        yield Outcome(Attempt("cpu", False, str(error)))


class Task(Mapping[str, Runner]):
    """A bundle's runners by name. A nested model is "outer/inner", or just "inner" if no other is called that."""

    def __init__(self, runners: Mapping[str, Runner]) -> None:
        self._runners = dict(runners)

    def __getitem__(self, name: str) -> Runner:
        return self._runners[full_name(name, self._runners)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._runners)

    def __len__(self) -> int:
        return len(self._runners)

    def close(self) -> None:
        for runner in self._runners.values():
            runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Task: {', '.join(f'{name} on {runner.device}' for name, runner in self._runners.items())}>"
