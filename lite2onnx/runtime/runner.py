"""`Runner`: a model on the first device whose results agree with the reference."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any, Self, Unpack

from numpy.typing import ArrayLike

from lite2onnx.backends import build
from lite2onnx.backends.device import Adapter, DeviceOptions
from lite2onnx.conversion.quantizer import QuantizationReport, report_of
from lite2onnx.errors import DeviceError, Lite2OnnxError, VerificationWarning, about, warn
from lite2onnx.files import pickling
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.model import Array
from lite2onnx.model.interface import TensorInfo
from lite2onnx.options import InterfaceOptions, Options
from lite2onnx.program import Program, keywords_by_model
from lite2onnx.reader import BundleSource, Source, full_name
from lite2onnx.reader.bundle import read_contents
from lite2onnx.reader.external import weights_of, with_weights
from lite2onnx.runtime import selection
from lite2onnx.runtime.attempt import Attempt
from lite2onnx.runtime.cache import Cache, CacheOption
from lite2onnx.runtime.loaded import LoadedModel
from lite2onnx.runtime.outcomes import Adopted
from lite2onnx.runtime.ranges import RangeWatch
from lite2onnx.runtime.reference import check_batch, open_reference
from lite2onnx.runtime.seeds import SeededNoise
from lite2onnx.runtime.signatures import foreign_variables, warning_if_alone, with_random_values
from lite2onnx.runtime.trials import Request, Trials
from lite2onnx.translate.support import check_supported
from lite2onnx.verification.agreement import TOLERANCE, checked_tolerance
from lite2onnx.verification.arguments import bind
from lite2onnx.verification.probes import Sample, as_samples
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx.verification.sessions import State
from lite2onnx.version import __version__

log = logging.getLogger(__name__)


class RunnerOptions(InterfaceOptions, total=False):
    """`Runner`'s keywords, for those who pass them on."""

    device: str
    threads: int | None
    adapter: Adapter
    tolerance: float
    samples: Iterable[Sample]
    cache: CacheOption
    report: Callable[[Attempt], object] | None
    limits: Limits
    seed: int | None


class Runner:
    """Converts a model, and adopts an ONNX Runtime session only after it has agreed with the NumPy reference.

    `device` is "auto" (GPUs first, then the CPU, then the reference with a warning), "fastest", "gpu" (the first GPU
    that agrees), or one of "cuda", "directml", "coreml", "webgpu", "tensorrt", "cpu" and "reference", or a provider
    plugin's package.
    `samples` are checked besides seeded inputs, to `tolerance` of each output's peak. `report` is called with each
    device's `Attempt`. With `cache`, True or a folder, the reference's work is kept for the next time; every session
    is still run and compared. `seed` makes the numbers of random operators repeatable.
    """

    __module__ = "lite2onnx"
    device: str
    attempts: tuple[Attempt, ...]
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    quantization: QuantizationReport | None
    """What `quantize=True` did. None without it, and on a GPU."""
    _range_watch: RangeWatch | None
    _state: State | None

    def __init__(
        self,
        source: "Source | LoadedModel[Runner]",
        device: str = "auto",
        threads: int | None = None,
        *,
        adapter: Adapter = None,
        tolerance: float = TOLERANCE,
        samples: Iterable[Sample] = (),
        cache: CacheOption = False,
        report: Callable[[Attempt], object] | None = None,
        limits: Limits = DEFAULT_LIMITS,
        seed: int | None = None,
        **options: Unpack[InterfaceOptions],
    ) -> None:
        selection.check_name(device)
        where = DeviceOptions.checked(device, adapter, threads)
        checked = Options.checked(options)
        samples = as_samples(samples)
        checked_cache = Cache.checked(cache)
        self._is_first = not isinstance(source, LoadedModel)
        self._loaded = source if isinstance(source, LoadedModel) else LoadedModel[Runner](source, limits)
        self._keywords: dict[str, Any] = {
            "device": device,
            "threads": threads,
            "adapter": adapter,
            "tolerance": tolerance,
            "samples": samples,
            "cache": os.fspath(cache) if isinstance(cache, os.PathLike) else cache,
            **({} if seed is None else {"seed": seed}),
            **checked.changed(),
        }
        program = self._loaded.program(checked)
        if device == "reference":
            check_batch(program)
        else:
            check_supported(program.entry)
        tolerance = checked_tolerance(tolerance)
        self._open(Request(program, where, samples, tolerance, checked_cache, self._loaded.model), report)
        if self._is_first and (message := warning_if_alone(program)):
            warn(message, VerificationWarning)

    @classmethod
    def from_task(
        cls, source: BundleSource, *, models: Iterable[str] | None = None, **options: Unpack[RunnerOptions]
    ) -> "Task":
        """Open the models of a `.task` bundle or a `.litertlm` container: all of them, or those that `models` names."""
        limits = options.get("limits", DEFAULT_LIMITS)
        bundle = read_contents(source, limits)
        found = bundle.models
        if models is None:
            models = found
        elif isinstance(models, str):
            models = [models]
        if "samples" in options:
            options["samples"] = as_samples(options["samples"])
        chosen = {name: found[name] for name in (full_name(name, found) for name in models)}
        runners: dict[str, Runner] = {}
        try:
            for name, keywords in keywords_by_model(chosen, options, limits).items():
                with about(name):
                    runners[name] = cls(chosen[name], **keywords)
        except BaseException:
            Task(runners).close()
            raise
        return Task(runners, bundle.files)

    def run(self, /, *args: ArrayLike, cancel: threading.Event | None = None, **kwargs: ArrayLike) -> dict[str, Array]:
        """Inputs go by position or by name. The outputs come by name, in the model's order, and are the caller's."""
        try:
            arrays = bind(self.inputs, args, kwargs)
            if self._range_watch:
                self._range_watch.check(arrays)
            outputs = self._open_state().run(self._noise.added_to(arrays), cancel)
        except DeviceError:
            self._open_state()  # another thread may have closed it meanwhile
            raise
        return dict(zip(self._output_names, outputs))  # noqa: B905 - inner tensors may follow

    @property
    def signatures(self) -> tuple[str, ...]:
        """The keys of the model's signatures."""
        return tuple(signature.key for signature in self._loaded.model.signatures)

    def signature(self, key: str) -> "Runner":
        """A runner for that signature, on the same device, which shares this one's variables.

        It is verified when it is first asked for, and closed with the runner that it came from.
        """
        self._open_state()
        # What describes this runner's inputs and outputs does not apply to the other's.
        options = replace(self._options, signature=key, shapes=None, outputs=None)
        self._loaded.runner(self._subgraph, lambda: self)
        return self._loaded.runner(self._loaded.program(options).entry.index, lambda: self._sibling(key))

    def reset(self) -> None:
        """Clear recurrent state, that of the other signatures too, and start the random numbers of a `seed` again."""
        self._open_state().reset()
        self._noise.restart()

    @property
    def cache_key(self) -> str:
        """Differs whenever results may: with the model, options, versions, hardware and setup."""
        return self._key

    def close(self) -> None:
        state, self._state = self._state, None
        if state:
            state.close()
        for other in self._loaded.forget(self._subgraph, self, everything=self._is_first):
            other.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        loaded = self._loaded
        files = {"source": bytes(loaded.source), "weights": dict(weights_of(loaded.source))}
        return pickling.versioned({**files, "limits": asdict(loaded.limits), "keywords": self._keywords})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The receiving process may have other devices, so it verifies again. Recurrent state starts afresh."""
        saved = pickling.contents(state, "Runner")
        source = with_weights(saved["source"], saved.get("weights", {}))
        type(self).__init__(self, source, limits=Limits(**saved["limits"]), **saved["keywords"])

    def __repr__(self) -> str:
        inputs = ", ".join(map(str, self.inputs))
        outputs = ", ".join(map(str, self.outputs))
        return f"<Runner on {self.device}: {inputs} -> {outputs}>"

    def _open(self, request: Request, report: Callable[[Attempt], object] | None) -> None:
        program = request.program
        where = request.where
        foreign = foreign_variables(program)
        trials = Trials(replace(request, program=with_random_values(program, foreign)))
        self.attempts = ()
        self.inputs = trials.reference.own_inputs
        self._noise = SeededNoise(trials.reference, self._keywords.get("seed"))
        self.outputs = trials.reference.outputs
        self._output_names = [info.name for info in self.outputs]
        self._options = program.options
        self._subgraph = program.entry.index
        self._state = None
        identity = ""
        for outcome in selection.choose(trials):
            self._record(outcome.attempt, report)
            if isinstance(outcome, Adopted):
                self._adopt(outcome)
                outcome.state.first_values.update((variable, each.first) for variable, each in foreign.items())
                identity = f"{build.description()} {where.adapter} {outcome.setup.identity()}"
            elif where.name not in selection.POLICIES:
                raise DeviceError(f"cannot use {where.name}: {outcome.explanation}")
        self.quantization = self._range_watch = None
        if (self._state is None or self.device == "cpu") and trials.quantized:
            on_integers = trials.quantized.request.program
            identity += on_integers.quantization
            self.quantization = report_of(on_integers)
            program = on_integers if on_integers.is_calibrated else program
            self._range_watch = RangeWatch(self.inputs, self.quantization.input_ranges)
        if self._state is None:
            self._fall_to_reference(program, where.name, report)
        self._open_state().variables = self._loaded.variables
        digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
        self._key = f"{program.entry.model.sha256}-{digest}-{__version__}-{self.device}{program.options.fingerprint()}"

    def _sibling(self, key: str) -> "Runner":
        keywords = {name: value for name, value in self._keywords.items() if name not in ("shapes", "outputs")}
        keywords |= {"signature": key, "samples": ()}
        on_this_device: dict[str, Any] = keywords | {"device": self.device}
        sibling = type(self)(self._loaded, **on_this_device)
        sibling._keywords = keywords  # unpickled elsewhere, it chooses a device anew
        return sibling

    def _open_state(self) -> State:
        if (state := self._state) is None:
            raise Lite2OnnxError("the runner is closed") from None
        return state

    def _record(self, attempt: Attempt, report: Callable[[Attempt], object] | None) -> None:
        self.attempts += (attempt,)
        log.info("%s", attempt)
        if report:
            report(attempt)

    def _adopt(self, outcome: Adopted) -> None:
        self._state = outcome.state
        self.device = outcome.attempt.device
        shapes = zip(self.outputs, outcome.output_shapes, strict=True)
        self.outputs = tuple(replace(info, shape=shape) for info, shape in shapes)
        if outcome.unproven:
            names = ", ".join(map(repr, outcome.unproven))
            message = f"every input tried left {names} all zeros or NaN, which proves little; pass samples= of your own"
            warn(message, VerificationWarning)

    def _fall_to_reference(self, program: Program, device: str, report: Callable[[Attempt], object] | None) -> None:
        reasons = "; ".join(f"{attempt.device}: {attempt.reason}" for attempt in self.attempts)
        if device != "reference":
            message = f"no device could be verified, so the model runs in NumPy, which is slow ({reasons})"
            warn(message, VerificationWarning)
        self._record(Attempt("reference", True, max_diff=0.0), report)
        self._state = open_reference(ReferenceModel(program))  # the trials' own may start from random values
        self.device = "reference"


class Task(Mapping[str, Runner]):
    """A bundle's runners by name. A nested model is "outer/inner", or just "inner" if no other is called that."""

    __module__ = "lite2onnx"

    def __init__(self, runners: Mapping[str, Runner], files: Mapping[str, bytes] | None = None) -> None:
        self._runners = dict(runners)
        self.files: Mapping[str, bytes] = dict(files or {})
        """The bundle's entries that are not models, by their paths."""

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

    def __getstate__(self) -> dict[str, Any]:
        return pickling.versioned({"runners": self._runners, "files": self.files})

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_runners" in state:  # version 0.1 pickled the attributes
            state = pickling.versioned({"runners": state["_runners"]})
        Task.__init__(self, **pickling.contents(state, "Task"))

    def __repr__(self) -> str:
        places = ", ".join(f"{name} on {runner.device}" for name, runner in self._runners.items())
        return f"<Task: {places}>"
