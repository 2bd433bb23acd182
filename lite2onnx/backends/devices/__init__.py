"""The list of devices."""

from lite2onnx.backends.device import Device, DeviceOptions, Setup
from lite2onnx.backends.devices import plugins
from lite2onnx.backends.devices.coreml import CoreML
from lite2onnx.backends.devices.cpu import Cpu
from lite2onnx.backends.devices.cuda import Cuda
from lite2onnx.backends.devices.directml import DirectML
from lite2onnx.backends.devices.tensorrt import TensorRT
from lite2onnx.backends.devices.webgpu import WebGPU
from lite2onnx.errors import DeviceError, InputError

DEVICES: tuple[Device, ...] = (Cuda(), DirectML(), CoreML(), WebGPU(), TensorRT(), Cpu())
"""In the order in which `device="auto"` tries them."""


def installed() -> list[Device]:
    return [device for device in DEVICES if not device.on_request_only and device.is_installed()]


def gpus() -> list[Device]:
    """What `device="gpu"` tries, whether or not it is installed."""
    return [device for device in DEVICES if not device.on_request_only and device.name != "cpu"]


def named(name: str, others: tuple[str, ...] = ()) -> Device:
    """`others` are further names that the caller takes, for the error to list."""
    for device in DEVICES:
        if device.name == name:
            return device
    if isinstance(name, str) and name.startswith(plugins.PREFIXES):
        return plugins.Plugin(name)
    names = [*others, *(device.name for device in DEVICES)]
    raise InputError(f"there is no device {name!r}; choose from {', '.join(names)}, or a plugin's package")


def plain_setup(options: DeviceOptions) -> Setup:
    """The device's first setup that is not captured, and so can open any graph."""
    try:
        setups = named(options.name).setups(options.adapter)
    except DeviceError as error:
        raise DeviceError(f"cannot use {options.name}: {error}") from error
    return next(setup for setup in setups if not setup.capture)
