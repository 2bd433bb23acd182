"""What every device says of itself: whether it is here, its setups, and what would make it work."""

import contextlib
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from lite2onnx.backends.locks import FORK_ADVICE, DriverLock
from lite2onnx.errors import DeviceError, InputError
from lite2onnx.options import positive
from lite2onnx.targets import PLAIN, Target

CPU_PROVIDER = "CPUExecutionProvider"
_NO_LOCK = contextlib.nullcontext()

Adapter: TypeAlias = int | Literal["high-performance", "low-power"] | None
Remedy: TypeAlias = tuple[str, ...]
"""Commands, or advice where no command helps."""
UPDATE_DRIVER: Remedy = ("update the GPU's driver",)


@dataclass(frozen=True)
class DeviceOptions:
    """Where to run."""

    name: str
    adapter: Adapter
    threads: int

    @classmethod
    def checked(cls, name: str, adapter: Adapter = None, threads: int | None = None) -> "DeviceOptions":
        """The name is checked when it is looked up."""
        is_number = type(adapter) is int and adapter >= 0
        if not is_number and adapter not in (None, "high-performance", "low-power"):
            raise InputError(f"adapter is a number, 'high-performance' or 'low-power', not {adapter!r}")
        if threads is None:
            threads = default_threads()
        return cls(name, adapter, positive(threads, "threads"))


def adapter_number(adapter: Adapter, count: int, kind: str) -> int:
    """For a device whose `count` adapters are numbered, the fastest first."""
    if adapter == "low-power":
        raise Unavailable("it takes an adapter's number, not 'low-power'")
    number = adapter if isinstance(adapter, int) else 0
    if number >= count:
        raise Unavailable(f"there is no adapter {number} among {count} {kind}")
    return number


def default_threads() -> int:
    """Half of the cores, so that capture and drawing keep some; small models gain little beyond four."""
    cores = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    return max(1, min(4, cores // 2))


@dataclass(frozen=True)
class Capture:
    """How a provider records a graph's commands once, and replays them."""

    provider_options: Mapping[str, str]
    allocate: Callable[[Any, Sequence[int | None], type], Any]
    """(session, shape, element type) -> a buffer on the device."""
    needs_own_thread: bool = False


@dataclass(frozen=True)
class Setup:
    """A provider, a target and their options: all that it takes to open a session."""

    provider: str
    note: str = ""
    """What sets it apart from the device's other setups."""
    target: Target = PLAIN
    provider_options: Mapping[str, str] = field(default_factory=dict)
    session_entries: Mapping[str, str] = field(default_factory=dict)
    optimize: bool = True
    memory_pattern: bool = True
    keeps_memory: bool = True
    """False for a session that runs a few times and returns every tensor: each is freed once it has been checked."""
    binds_state: bool = False
    """Whether state stays in buffers that are bound once, where the model's sizes allow."""
    plugin_device: Any = None
    capture: Capture | None = None
    rival: "Setup | None" = None
    """Another setup for graphs with convolutions. `device="fastest"` keeps it instead, if it agrees and is faster."""
    sizes: Literal["any", "best fixed", "only fixed"] = "any"
    """Whether the provider is slower with open sizes, or must not be given them."""
    logs_while_planning: bool = False
    """Whether a run at any new size may write errors that do not matter to the process-wide log."""
    second: "Setup | None" = None
    """The provider that takes the nodes which this one leaves, before the CPU does."""
    compiles: bool = False
    """Whether the provider turns each connected part of the graph into one program."""
    cpu_nodes_option: str = ""
    """The provider option, if it has one, that lists nodes to leave to the CPU."""
    empty_output_spoils_others: bool = False
    lock: DriverLock | None = None
    hardware: str = ""
    """What is known of the chip and its driver, since results may differ with them."""

    def but(self, note: str, options: Mapping[str, str] | None = None, **changes: Any) -> "Setup":
        """A copy with further provider options."""
        return replace(self, note=note, provider_options={**self.provider_options, **(options or {})}, **changes)

    def lock_held(self, *, alone: bool = False) -> contextlib.AbstractContextManager[object]:
        return self.lock.held(alone=alone) if self.lock else _NO_LOCK

    def identity(self) -> str:
        """Everything about it that could change a result."""
        options = sorted({**self.provider_options, **self.session_entries}.items())
        graph = (self.target.name, self.target.opset, self.target.signed_weights)
        return repr((self.provider, self.hardware, str(self), graph, options, self.optimize))

    def __str__(self) -> str:
        if self.capture:
            return f"captured, {self.note}".removesuffix(", ")
        return self.note


class Unavailable(DeviceError):
    """A device cannot be had on this machine, whatever the model."""

    def __init__(self, reason: str, *remedy: str) -> None:
        super().__init__(reason)
        self.remedy: Remedy = remedy


def check_not_forked(lock: DriverLock | None) -> None:
    if lock and lock.is_inherited:
        raise Unavailable("it was in use before this process was forked", FORK_ADVICE)


class Unsuitable(DeviceError):
    """A device works, but not for this model."""


class Device(ABC):
    """A new one is a subclass in a file of its own, and a line in `devices.DEVICES`."""

    name: str
    on_request_only = False
    """Whether "auto" and "fastest" pass it over."""
    pixel_layout: Literal["nhwc", "nchw"] | None = None
    """The order in which it wants an image of bytes, if it can turn them into floats itself."""

    @abstractmethod
    def is_installed(self) -> bool:
        """Whether its provider is there. The hardware may not be."""

    @abstractmethod
    def setups(self, adapter: Adapter) -> list[Setup]:
        """The setups to try, best first. Raises `Unavailable`."""

    def float16_setups(self, adapter: Adapter) -> list[Setup]:
        """The setups to try for `precision="float16"`."""
        return self.setups(adapter)

    def find_gpu(self) -> str:
        """The name of a GPU in this machine that it is meant for, whether or not it is installed."""
        return ""

    def allows_software(self) -> bool:
        """Whether the user has asked for it even as a software renderer."""
        return False

    def explain_failure(self, adapter: Adapter) -> Unavailable | None:
        """After all of its setups have failed: what about this machine accounts for that, if anything."""
        return None

    def remedy_for_failure(self) -> Remedy:
        """For a failure that nothing accounts for."""
        return UPDATE_DRIVER
