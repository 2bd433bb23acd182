"""Checks of an operator against its record. The translator and the reference both make them first."""

import inspect
from collections.abc import Sequence
from typing import get_args, get_origin

from lite2onnx.errors import Malformed
from lite2onnx.model import Op, Shape, Subgraph, Tensor
from lite2onnx.model.operators import Facts, facts
from lite2onnx.model.operators.forms import INTEGER, Form

_OPTION_TYPES: dict[object, type | tuple[type, ...]] = {bool: (int, float), int: int, float: (int, float), str: str}


def check_types(op: Op, graph: Subgraph) -> None:
    """Raise `Malformed` for an operand that is missing, surplus or of the wrong type."""
    known = facts(op.name)
    if known.operands is None:
        return
    if known.results not in (None, len(op.outputs)):
        raise Malformed(f"it computes {known.results} results, and the file lists {len(op.outputs)}")
    for position in range(max(len(op.inputs), len(known.operands))):
        form = known.form(position)
        if (index := op.operand(position)) is None:
            if form and not form.is_optional:
                raise Malformed(f"operand {position} is missing")
        elif form is None:
            raise Malformed(f"it has too many operands: {len(op.inputs)}, where it takes {len(known.operands)}")
        elif not _takes(known, form, tensor := graph.tensors[index]):
            raise Malformed(f"operand {position} is {tensor.type_name or tensor.dtype}, not {form.description}")
    _check_precision(op, graph)
    _check_accumulator(op, graph)


def _takes(known: Facts, form: Form, tensor: Tensor) -> bool:
    is_complex_number = tensor.dtype.kind == "c" and known.complex != "no" and "f" in form.kinds
    return is_complex_number or form.takes_type(tensor)


def _check_precision(op: Op, graph: Subgraph) -> None:
    """Arithmetic gives floats as wide as it takes. Only a conversion changes that."""
    known = facts(op.name)
    if known.work in ("none", "unknown") or known.unpacks or known.converts or not op.outputs:
        return
    if (x := op.operand(known.data)) is None:
        return
    taken = graph.tensors[x].dtype
    given = graph.tensors[op.outputs[0]].dtype
    if taken.kind == given.kind == "f" and taken != given:
        raise Malformed(f"it computes on {taken}, and the file declares a {given} result")


def _check_accumulator(op: Op, graph: Subgraph) -> None:
    """An integer bias counts in steps of the input's scale times the weights', so the input can have only one."""
    known = facts(op.name)
    if not known.has_accumulator or known.bias is None:
        return
    x, bias = op.operand(known.data), op.operand(known.bias)
    if x is None or bias is None or graph.tensors[bias].dtype.kind != "i":
        return
    if (quantization := graph.tensors[x].quantization) and not quantization.per_tensor:
        raise Malformed("it has an integer bias, and an input with several scales")


def check_options(op: Op, function: inspect.Signature) -> None:
    """A custom operator's options have whatever types its file gives them. They must be the annotated ones."""
    if not op.is_custom or facts(op.name).from_user:
        return
    for name, value in op.options.items():
        parameter = function.parameters.get(name)
        if parameter and not _is_instance(value, parameter.annotation):
            raise Malformed(f"its option {name} is {value!r:.40}, which is of the wrong type")


def _is_instance(value: object, annotation: object) -> bool:
    if get_origin(annotation) is tuple:
        return isinstance(value, tuple) and all(_is_instance(entry, get_args(annotation)[0]) for entry in value)
    return isinstance(value, _OPTION_TYPES.get(annotation, object))


def holds_data(op: Op, position: int) -> bool:
    """Whether the operand is known to be more than indices, sizes or axes."""
    form = facts(op.name).form(position)
    return form is not None and "f" in form.kinds and position != facts(op.name).shape


def holds_plain_integers(op: Op, position: int) -> bool:
    """Whether the operand is indices, sizes or the like, on which a scale means nothing."""
    form = facts(op.name).form(position)
    return form is not None and form.kinds == INTEGER.kinds


def shape_fault(op: Op, shapes: Sequence[Shape | None]) -> str | None:
    """What is wrong with the shapes that the operands really have. Those that the file declares are not binding."""
    for position, shape in enumerate(shapes):
        form = facts(op.name).form(position)
        if form and shape is not None and (fault := form.shape_fault(shape)):
            return f"operand {position} {fault}"
    return None


def channels_fault(result: Tensor, shape: Shape) -> str | None:
    """Why a result that really has `shape` does not fit the scales that the file gives it."""
    quantization = result.quantization
    if quantization is None or quantization.per_tensor:
        return None
    count, axis = quantization.scale.size, quantization.axis
    if len(shape) == len(result.shape) and shape[axis] in (None, count):
        return None
    return f"its result is {list(shape)}, and has {count} scales along axis {axis}"


def has_aux_weights(weights: Sequence[object], aux_weights: Sequence[object]) -> bool:
    """Whether each gate of a bidirectional cell has weights for its auxiliary input. Either all do, or none."""
    given = {aux is not None for own, aux in zip(weights, aux_weights, strict=True) if own is not None}
    if len(given) > 1:
        raise Malformed("only some of its auxiliary weights are given")
    return True in given
