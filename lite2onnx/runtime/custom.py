"""Users' own operators."""

from collections.abc import Callable
from typing import Any

from lite2onnx.errors import InputError
from lite2onnx.model import operands, operators
from lite2onnx.reader import builtin_operators
from lite2onnx.reader.custom_options import is_list_operator, leave_raw
from lite2onnx.translate import registry as translators
from lite2onnx_reference import registry as kernels


def register_operator(
    name: str,
    *,
    translator: Callable[..., Any],
    kernel: Callable[..., Any],
    elementwise: bool = False,
    decides: bool = False,
) -> None:
    """Teach this process the custom operator `name`.

    `translator(g, *values, **options)` emits its ONNX nodes, and `kernel(*arrays, **options)` computes it in NumPy,
    so that each checks the other. The options are the entries of its flexbuffer map, or else its bytes as
    `raw_options`. An option that either function does not take is an error.

    Say `elementwise` if each element of the result depends only on the same place in the broadcast operands: then
    `batch=` can take the operator. Say `decides` if a rounding error in an input can change the result entirely,
    as in a comparison: then verification lets a near tie fall the same way on both sides.
    """
    if not isinstance(name, str) or not name or not callable(translator) or not callable(kernel):
        raise InputError("an operator needs a name, and a function each as its translator and its kernel")
    if _gives_way(name):
        for table in (operands, operators, translators, kernels):
            table.withdraw(name)
    if name in translators.translators() or name in builtin_operators():
        raise InputError(f"the operator {name!r} is already registered")
    leave_raw(name)
    kernels.register_kernel(name, kernel)
    known = operators.Facts("broadcast" if elementwise else "mixed", elementwise=elementwise, decides=decides)
    operators.declare(name, known)
    translators.translates(name, custom=True, from_user=True)(translator)


def _gives_way(name: str) -> bool:
    """Programs had to bring their own functions for these before lite2onnx had any, and may go on doing so."""
    ours = translators.translators().get(name)
    if ours is None or ours.from_user:
        return False
    return name in ("AudioSpectrogram", "Mfcc") or is_list_operator(name)
