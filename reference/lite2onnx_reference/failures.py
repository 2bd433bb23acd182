"""Whose fault it is when an operator cannot be computed."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lite2onnx.errors import InputError, Lite2OnnxError, Malformed, about, raise_bug
from lite2onnx.model import Op, Subgraph
from lite2onnx.model.operands import check_options, check_types, shape_fault
from lite2onnx_reference.registry import Kernel, Operands


def check_operator(op: Op, graph: Subgraph, kernel: Kernel, operands: Operands, options: Mapping[str, Any]) -> None:
    """Before anything runs: the operands and options must be those that the kernel takes."""
    check_types(op, graph)
    check_options(op, kernel.signature)
    call = {"call": None} if kernel.takes_call else {}
    try:
        kernel.signature.bind(*operands, **options, **call)
    except TypeError as error:
        raise Malformed(f"it does not have the operands and options that it needs ({error})") from None


def check_shapes(op: Op, operands: Sequence[Any]) -> None:
    shapes = [x.shape if isinstance(x, np.ndarray) else None for x in operands]
    if fault := shape_fault(op, shapes):
        raise InputError(fault)


@contextlib.contextmanager
def attributed(where: str, kernel: Kernel) -> Iterator[None]:
    """Errors say `where` they arose. Only a deliberate one blames the model or its inputs."""
    try:
        with about(where):
            yield
    except Lite2OnnxError:
        raise
    except ValueError as error:  # how NumPy refuses arrays that do not broadcast, reshape or multiply
        raise InputError(f"{where}: its operands and options do not fit together: {error}") from error
    except Exception as error:
        raise_bug(error, where, "kernel", from_user=kernel.from_user)
