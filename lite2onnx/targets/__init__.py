"""The targets that a model can be converted for."""

from collections.abc import Callable
from typing import Literal, TypeAlias

from lite2onnx.errors import InputError
from lite2onnx.options import one_of
from lite2onnx.targets.cpu import for_cpu, for_this_cpu
from lite2onnx.targets.gpu import GPU
from lite2onnx.targets.plain import PLAIN
from lite2onnx.targets.portable import PORTABLE
from lite2onnx.translate.target import Target

__all__ = ["GPU", "NAMES", "PLAIN", "PORTABLE", "Target", "TargetName", "for_cpu", "for_this_cpu", "named"]

TargetName: TypeAlias = Literal["plain", "cpu", "gpu", "portable"]

_BY_NAME: dict[str, Callable[[], Target]] = {
    "plain": lambda: PLAIN,
    "cpu": for_this_cpu,
    "gpu": lambda: GPU,
    "portable": lambda: PORTABLE,
}
NAMES = tuple(_BY_NAME)


def named(name: str) -> Target:
    if name not in NAMES:
        raise InputError(f"target is {one_of(NAMES)}, not {name!r}")
    return _BY_NAME[name]()
