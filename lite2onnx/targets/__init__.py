"""The targets that a model can be converted for."""

from collections.abc import Callable
from typing import Literal, TypeAlias

from lite2onnx.errors import InputError
from lite2onnx.options import one_of
from lite2onnx.targets.cpu import CPU_FALLBACK, for_cpu, for_this_cpu
from lite2onnx.targets.gpu import GPU, GPU_FALLBACK, for_provider
from lite2onnx.targets.plain import PLAIN
from lite2onnx.targets.portable import PORTABLE
from lite2onnx.translate.provenance import Provenance
from lite2onnx.translate.target import Target

__all__ = [
    "CPU_FALLBACK",
    "GPU",
    "GPU_FALLBACK",
    "NAMES",
    "PLAIN",
    "PORTABLE",
    "Target",
    "TargetName",
    "for_cpu",
    "for_provider",
    "named",
    "of",
]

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


def of(origin: Provenance | None) -> Target:
    """The target that a file was made for. Another tool's file, or one that does not say, counts as plain."""
    return named(origin.target) if origin and origin.target in NAMES else PLAIN


def with_int8_products(target: Target) -> Target:
    """Only ONNX Runtime's CPU provider has them. A plain file is still not tuned for any one CPU."""
    if target is PLAIN:
        return for_cpu(block=0)
    if not target.int8_products:
        raise InputError(f"precision='int8' needs ONNX Runtime's CPU kernels: use target='cpu', not {target.name!r}")
    return target
