"""Opening the networks of a bundle, and running one on the crops of a frame."""

import logging
import math
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypedDict, cast

import numpy as np

from lite2onnx.backends.device import Adapter, DeviceOptions
from lite2onnx.errors import InputError, InvalidModelError, Lite2OnnxError, about
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.model import Array
from lite2onnx.model.interface import Entry, TensorInfo
from lite2onnx.options import Options, Precision
from lite2onnx.program import load
from lite2onnx.reader import BundleSource
from lite2onnx.reader.bundle import Bundle, full_name, matching_names, read_contents
from lite2onnx.runtime.attempt import Attempt
from lite2onnx.runtime.runner import Runner, RunnerOptions
from lite2onnx.runtime.selection import first_choice
from lite2onnx.runtime.timing import median_ms
from lite2onnx.tracking.vision.crop import Border, crop
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.regions import Region

log = logging.getLogger(__name__)

Bundles: TypeAlias = BundleSource | Sequence[BundleSource] | Bundle

_TO_CHANNEL_FIRST = (0, 3, 1, 2)
_BATCH_SIZES = (2, 4)  # each is a session of its own, since GPUs want fixed shapes


class NetworkOptions(TypedDict, total=False):
    """Those of `Runner`'s keywords that are left to choose once a pipeline has settled inputs and outputs."""

    device: str
    threads: int | None
    adapter: Adapter
    tolerance: float
    report: Callable[[Attempt], object] | None
    limits: Limits
    dequantize: bool
    precision: Precision
    quantize: bool
    quantize_budget: float
    cache: bool | str | os.PathLike[str]


def read_task(task: Bundles, limits: Limits) -> Bundle:
    """One bundle, or several as one. Of two models by one name, the earlier bundle's is taken."""
    if isinstance(task, Bundle):
        return task
    if not isinstance(task, list | tuple):
        return read_contents(cast(BundleSource, task), limits)
    if not task:
        raise InputError("the list of bundles is empty")
    joined = Bundle({}, {})
    for bundle in (read_contents(source, limits) for source in task):
        for entries, more in zip(joined, bundle, strict=True):
            taken = {name.rpartition("/")[2] for name in entries}
            entries.update({name: data for name, data in more.items() if name.rpartition("/")[2] not in taken})
    return joined


class Opened(NamedTuple):
    runner: Runner
    keywords: dict[str, Any]


class Networks:
    """A bundle's models, and the runners that have been opened on them."""

    def __init__(self, task: Bundles, options: NetworkOptions) -> None:
        for name in sorted(options.keys() - NetworkOptions.__annotations__.keys()):
            if name in RunnerOptions.__annotations__:
                raise InputError(f"the tracker sets {name}= itself")
            raise InputError(f"unknown option: {name}")
        self.limits = options.get("limits", DEFAULT_LIMITS)
        self.bundle = read_task(task, self.limits)
        self.options = options
        self.opened: dict[str, Opened] = {}
        """Each model as it was first opened, which is for one sample."""
        self._runners: list[Runner] = []

    @property
    def device(self) -> str:
        return "+".join(dict.fromkeys(runner.device for runner in self._runners))

    def __contains__(self, name: str) -> bool:
        return bool(matching_names(name, self.bundle.models))

    def require(self, names: Collection[str], kind: str) -> None:
        try:
            for name in names:
                full_name(name, self.bundle.models)
        except InputError as error:
            raise InvalidModelError(f"this is not a {kind}: {error}") from error

    def file(self, name: str) -> bytes | None:
        """One of the bundle's files that is not a model."""
        matches = matching_names(name, self.bundle.files)
        return self.bundle.files[matches[0]] if matches else None

    def entry(self, name: str) -> Entry:
        """What a model declares, for a look at it before it is opened."""
        with about(name, but=(InputError,)):
            return load(self.model(name), Options(), self.limits).entry

    def open(self, name: str, **keywords: Any) -> Runner:
        with about(name, but=(InputError,)):  # a bad option is no model's fault
            runner = Runner(self.model(name), **{**self.options, **keywords})
        self._runners.append(runner)
        self.opened.setdefault(name, Opened(runner, keywords))
        return runner

    def open_for_one(self, name: str, *input_shapes: tuple[int, ...]) -> Runner:
        """A model that should take one sample of each of these shapes."""
        inputs = self.entry(name).inputs
        check_tensors(name, "take", inputs, input_shapes)
        return self.open(name, **fixed_batch(inputs))

    def close(self) -> None:
        for runner in self._runners:
            runner.close()

    def model(self, name: str) -> bytes:
        return self.bundle.models[full_name(name, self.bundle.models)]


def values_in(tensor: TensorInfo) -> int:
    """How many values a tensor holds for one sample."""
    return math.prod(size or 1 for size in tensor.shape)


def check_tensors(model: str, verb: str, tensors: Sequence[TensorInfo], shapes: Sequence[tuple[int, ...]]) -> None:
    """Refuse a model unless it takes, or gives, these shapes for each sample. Axes of size 1 do not count."""

    def squeezed(shape: Sequence[int | None]) -> list[int]:
        return [size for size in shape if size and size > 1]

    found = [(tensor.dtype.name, squeezed(tensor.shape)) for tensor in tensors]
    if found != [("float32", squeezed(shape)) for shape in shapes]:
        wanted = ", ".join(f"float32{[1, *shape]}" for shape in shapes)
        raise InvalidModelError(f"{model}: it should {verb} {wanted}, but {verb}s {', '.join(map(str, tensors))}")


def fixed_batch(inputs: Sequence[TensorInfo], batch: int = 1) -> dict[str, Any]:
    """`Runner`'s keywords for exactly this many samples, whether or not the model leaves their number open."""
    if all(tensor.shape[:1] == (None,) for tensor in inputs):
        return {"shapes": {tensor.name: (batch, *tensor.shape[1:]) for tensor in inputs}}
    return {"batch": batch} if batch > 1 else {}


class ImageNetwork:
    """A network that takes a square RGB image.

    `kept` are the positions of the outputs to compute, by default all. `most_crops` is how many a frame may have.
    With `is_signed` the network takes values from -1 to 1, and not from 0 to 1. One that `needs_floats` is left out
    of `quantize=True`.

    A GPU is sent the crop's bytes, which are a quarter of the floats, in the order that it computes in.
    """

    def __init__(
        self,
        networks: Networks,
        name: str,
        kept: Sequence[int] = (),
        *,
        most_crops: int = 1,
        is_signed: bool = False,
        needs_floats: bool = False,
    ) -> None:
        self._networks = networks
        self._name = name
        self._is_signed = is_signed
        self._needs_floats = needs_floats
        entry = networks.entry(name)
        self._inputs = entry.inputs
        match [(tensor.dtype.name, *tensor.shape) for tensor in entry.inputs]:
            case [("float32", 1 | None, int(height), width, 3)] if height == width:
                self.size = height
            case _:
                inputs = ", ".join(map(str, entry.inputs))
                raise InvalidModelError(f"{name}: it should take one square float32 image, but takes {inputs}")
        if max(kept, default=0) >= len(entry.outputs):
            outputs = ", ".join(map(str, entry.outputs))
            raise InvalidModelError(f"{name}: it should give at least {max(kept) + 1} outputs, but gives {outputs}")
        self._kept = [entry.output_names[position] for position in kept] or None
        options = networks.options
        where = DeviceOptions.checked(options.get("device", "auto"), options.get("adapter"))
        gpu = first_choice(where.name, where.adapter)
        self._pixel_layout = gpu.pixel_layout if gpu else None
        """None if the crops go as channel-first floats."""
        self.runners = {1: self._open_single()}
        """The runners, by the size of their batch."""
        self.outputs = tuple(map(self._channel_first, self.runners[1].outputs))
        self._untried_batches = [batch for batch in _BATCH_SIZES if batch <= most_crops]
        if self.runners[1].device == "cpu" and networks.options.get("threads") == 1:
            self._untried_batches.clear()  # one thread has no idle core to fill, and a batch overflows its cache

    def check_outputs(self, *shapes: tuple[int, ...]) -> None:
        check_tensors(self._name, "give", self.outputs, shapes)

    def read(self, frame: Frame, regions: Sequence[Region], border: Border = "replicate") -> list[list[Array]]:
        """The outputs for each region. A stack of maps is [channels, height, width], and all else is flat."""
        crops: Array
        if self._pixel_layout == "nhwc":
            crops = np.empty((len(regions), self.size, self.size, 3), np.uint8)
        else:
            crops = np.empty((len(regions), 3, self.size, self.size), np.uint8 if self._pixel_layout else np.float32)
        for region, out in zip(regions, crops, strict=True):
            crop(frame, region, border, out.transpose(2, 0, 1) if self._pixel_layout == "nhwc" else out)
        if self._is_signed and not self._pixel_layout:
            crops *= 2
            crops -= 1
        # For a single picture, opening another session would take longer than its batch could save.
        return self.run(crops, in_batches=frame.in_clip)

    def run(self, crops: Array, *, in_batches: bool = False) -> list[list[Array]]:
        """The first call `in_batches` opens their sessions, however few its crops, so that no later frame stalls."""
        while in_batches and self._untried_batches:
            self._try_batch(self._untried_batches.pop())
        batches = sorted(self.runners, reverse=True) if in_batches else [1]
        results: list[list[Array]] = []
        for batch in batches:
            while len(crops) >= batch:
                outputs = self.runners[batch].run(crops[:batch]).values()
                by_sample = [self._by_sample(output, batch) for output in outputs]
                results += map(list, zip(*by_sample, strict=True))
                crops = crops[batch:]
        return results

    def _by_sample(self, output: Array, batch: int) -> Array:
        if output.ndim == 4 and self._pixel_layout == "nhwc":
            output = output.transpose(_TO_CHANNEL_FIRST)
        is_stack = output.ndim == 4 and len(output) == batch and 1 not in output.shape[1:]
        return output if is_stack else output.reshape(batch, -1)  # flattening a stack would copy it

    def _channel_first(self, info: TensorInfo) -> TensorInfo:
        if self._pixel_layout == "nhwc" and len(info.shape) == 4:
            return replace(info, shape=tuple(info.shape[axis] for axis in _TO_CHANNEL_FIRST))
        return info

    def _open_single(self) -> Runner:
        runner = self._open(1)
        if self._pixel_layout and runner.device in ("cpu", "reference"):  # the GPU was passed over
            runner.close()
            del self._networks.opened[self._name]
            self._pixel_layout = None
            runner = self._open(1, device=runner.device, report=None)
        return runner

    def _open(self, batch: int, **keywords: Any) -> Runner:
        keywords.update(fixed_batch(self._inputs, batch), layout="nchw", outputs=self._kept)
        if self._pixel_layout:
            mean, std = (127.5, 127.5) if self._is_signed else (0, 255)
            keywords.update(io="pixels", mean=mean, std=std, layout=self._pixel_layout)
        if self._needs_floats and self._networks.options.get("quantize"):
            keywords.update(quantize=False, quantize_budget=None)
        return self._networks.open(self._name, **keywords)

    def _try_batch(self, batch: int) -> None:
        single = self.runners[1]
        try:
            batched = self._open(batch, device=single.device, report=None)
        except Lite2OnnxError as error:
            log.info("crops do not go in batches of %d: %s", batch, error)
            return
        # The CPU gains a little, which timing would see only now and then: results would differ from run to run.
        if single.device == "cpu" or _ms_per_run(batched) < batch * _ms_per_run(single):
            self.runners[batch] = batched
        else:
            log.info("a batch of %d crops is no faster on %s", batch, single.device)
            batched.close()


def _ms_per_run(runner: Runner) -> float:
    zeros = np.zeros([size or 1 for size in runner.inputs[0].shape], runner.inputs[0].dtype)
    return median_ms(partial(runner.run, zeros))
