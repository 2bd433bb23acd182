"""Which function computes which operator."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, TypeVar

from lite2onnx.errors import InputError
from lite2onnx.model import Op, Tensor
from lite2onnx.model.operators import Facts, declare

Function = TypeVar("Function", bound=Callable[..., Any])
Operands: TypeAlias = Sequence[Tensor | None]
Values: TypeAlias = Literal["real", "stored", "bits", "untouched"]


@dataclass(frozen=True, eq=False)
class Kernel:
    """An operator's function, and what the driver must know to call it.

    The function takes tensors by position and options by keyword. One of ours may also take `call`, a `Call`.
    """

    function: Callable[..., Any]
    values: Values = "real"
    """Whether it computes on real numbers, moves stored ones, computes on stored ones, or takes them as they come."""
    broadcasts: bool = False
    """It works element by element, on operands of one type that broadcast against each other."""
    relabels: bool = False
    """LiteRT pools or interpolates the stored integers, so they mean what the result's quantization says."""
    takes_complex: bool = False
    """It computes on complex numbers too. Any kernel that only moves values takes them."""
    ignores: tuple[str, ...] = ()
    """Options that have no bearing on the exact result."""
    refuses: Callable[[Op, Operands], str | None] | None = None
    """Names a form of the operator that is not supported."""
    reads: Callable[[Operands], Operands] | None = None
    """Corrects the operands' quantization where LiteRT does not go by the file."""
    from_user: bool = False

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        try:
            return inspect.signature(self.function)
        except ValueError:  # a function written in C
            return inspect.Signature([inspect.Parameter("operands", inspect.Parameter.VAR_POSITIONAL)])

    @functools.cached_property
    def takes_call(self) -> bool:
        return not self.from_user and "call" in self.signature.parameters

    def takes(self, option: str) -> bool:
        parameters = self.signature.parameters
        if option not in parameters:
            return not option.startswith("_") and any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        if self.from_user:
            return True
        return option != "call" and parameters[option].kind is inspect.Parameter.KEYWORD_ONLY


_BUILTIN: dict[str, Kernel] = {}
_CUSTOM: dict[str, Kernel] = {}


def kernel(*names: str, custom: bool = False, **traits: Any) -> Callable[[Function], Function]:
    """Make a function the kernel of the operators `names`. `traits` are fields of `Kernel`."""

    def register(function: Function) -> Function:
        for name in names:
            if name in _BUILTIN or name in _CUSTOM:
                raise InputError(f"the operator {name} already has a reference kernel")
            (_CUSTOM if custom else _BUILTIN)[name] = Kernel(function, **traits)
        return function

    return register


def register_kernel(name: str, kernel: Callable[..., Any], known: Facts | None = None) -> None:
    """Compute the custom operator `name` as `kernel(*arrays, **options)`: an array, or a tuple of them.

    Quantized operands arrive as real numbers, and results are quantized afterwards. `known` becomes its record.
    """
    if not callable(kernel):
        raise InputError(f"the kernel of {name} must be a function, not {type(kernel).__name__}")
    declare(name, replace(known or Facts(), from_user=True))
    _CUSTOM[name] = Kernel(kernel, takes_complex=True, from_user=True)


def supported_operators() -> frozenset[str]:
    return frozenset(_BUILTIN) | frozenset(_CUSTOM)


def find_kernel(op: Op) -> Kernel | None:
    return (_CUSTOM if op.is_custom else _BUILTIN).get(op.name)
