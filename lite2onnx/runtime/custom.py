"""Users' own operators."""

from collections.abc import Callable
from typing import Any

from lite2onnx.errors import InputError
from lite2onnx.model.operators.record import Facts, Samples
from lite2onnx.reader import builtin_operators
from lite2onnx.translate.registry import translates
from lite2onnx_reference import register_kernel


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
    if name in builtin_operators():
        raise InputError(f"the operator {name!r} is already registered")
    samples: Samples = "broadcast" if elementwise else "mixed"
    register_kernel(name, kernel, Facts(samples, elementwise=elementwise, decides=decides))
    translates(name, custom=True)(translator)
