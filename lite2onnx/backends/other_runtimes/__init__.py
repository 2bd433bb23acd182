"""Runtimes that a file can be verified in, but that `Runner` does not use. Each is optional.

A runtime is one module here, with a function `load(path, inputs, outputs)`, and its line in `RUNTIMES`.
It is imported only in a child process, since these libraries may crash on a graph that they do not understand.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Runtime:
    name: str
    """As a device, and of its module in this package."""
    library: str
    """What that module imports."""
    package: str
    """What pip installs."""


RUNTIMES = {
    runtime.name: runtime
    for runtime in (
        Runtime("opencv", library="cv2", package="opencv-python-headless"),
        Runtime("openvino", library="openvino", package="openvino"),
        Runtime("tract", library="tract", package="tract"),
    )
}
