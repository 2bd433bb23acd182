"""Providers that come in packages of their own, and load into any build of ONNX Runtime."""

import importlib
import importlib.metadata
import importlib.util
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

import onnxruntime as ort

from lite2onnx.backends.device import Adapter, Device, Remedy, Setup, Unavailable, adapter_number
from lite2onnx.backends.installation import pip
from lite2onnx.backends.locks import DriverLock
from lite2onnx.backends.messages import brief
from lite2onnx.errors import InputError
from lite2onnx.targets import for_provider

PREFIXES = ("onnxruntime-", "onnxruntime_")
"""A device whose name starts with one of these is a plugin's package."""

_USUAL_NAME = "onnxruntime_ep_"
_QNN = "onnxruntime_qnn"
_REGISTERING = threading.Lock()
_LOCKS: dict[str, DriverLock] = {}
_BEST_FIRST = ("GPU", "NPU", "CPU")


class Plugin(Device):
    """Named after its package. Provider options may follow, as in "onnxruntime-qnn?backend_type=htp"."""

    on_request_only = True

    def __init__(self, name: str) -> None:
        self.name = name
        self._package, _, query = name.partition("?")
        self._module = self._package.replace("-", "_")
        try:
            self._options: Mapping[str, str] = dict(parse_qsl(query, strict_parsing=True))
        except ValueError as error:
            raise InputError(f"a plugin's options are written as ?key=value&key=value, not ?{query}") from error
        if not self._module.isidentifier():
            raise InputError(f"{self._package!r} is not the name of a package")

    def is_installed(self) -> bool:
        return importlib.util.find_spec(self._module) is not None

    def setups(self, adapter: Adapter) -> list[Setup]:
        if not self.is_installed():
            raise Unavailable(f"no plugin {self._package} is installed", *self._installation())
        found = sorted(register(self._module), key=lambda device: _BEST_FIRST.index(device.device.type.name))
        if not found:
            raise Unavailable("the plugin finds no hardware to run on")
        device = found[adapter_number(adapter, len(found), "devices of the plugin")]
        setup = Setup(
            device.ep_name,
            f"on its {device.device.type.name}",
            target=for_provider(self._package),
            provider_options=self._options,
            plugin_device=device,
            compiles=True,
            lock=_LOCKS.setdefault(self._module, DriverLock()),  # nothing is known of its threads
            hardware=describe(device),
        )
        return [setup]

    def _installation(self) -> Remedy:
        """Any other package called onnxruntime-something may be a whole build, which would overwrite this one."""
        if self._module == _QNN:
            return (pip(f"install --no-deps {self._package}"),)  # it requires the plain build
        return (pip(f"install {self._package}"),) if self._module.startswith(_USUAL_NAME) else ()

    def remedy_for_failure(self) -> Remedy:
        return (f"see which hardware, drivers and options {self._package} needs",)


def installed() -> list[Plugin]:
    """Packages that go by ONNX Runtime's naming for plugins."""
    modules = importlib.metadata.packages_distributions()
    names = [name for name in modules if name.startswith(_USUAL_NAME) or name == _QNN]
    return [Plugin(name.replace("_", "-")) for name in sorted(names)]


def register(module: str) -> list[Any]:
    """Load the plugin's library, once, and list the devices that it offers."""
    with _REGISTERING:
        try:
            plugin = importlib.import_module(module)
            provider = plugin.get_ep_name()
            if not _devices_of(provider):
                # Some plugins call their provider by the name that they are registered under.
                ort.register_execution_provider_library(provider, plugin.get_library_path())
        except Exception as error:  # another package's import can raise anything
            if "already registered" not in str(error):
                raise Unavailable(f"its plugin does not load: {brief(error)}") from error
        return _devices_of(provider)


def describe(device: Any) -> str:
    """The hardware, and the version of the provider that lists it."""
    hardware = device.device
    version = device.ep_metadata.get("version", "")
    return f"{hardware.type.name} {hardware.vendor_id:04x}:{hardware.device_id:04x}, provider {version}"


def _devices_of(provider: str) -> list[Any]:
    return [device for device in ort.get_ep_devices() if device.ep_name == provider]
