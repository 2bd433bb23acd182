"""Whether the sizes that `shapes=` leaves open can really vary.

A graph takes any size as long as its shapes are unknown. So the shapes are worked out for the model's own sizes, and
again for larger ones.
"""

from collections.abc import Callable
from dataclasses import replace

from lite2onnx.errors import InvalidModelError, Lite2OnnxError, VerificationWarning, warn
from lite2onnx.model.interface import Entry
from lite2onnx.program import Program
from lite2onnx.translate.inference import resolved


def warn_if_rigid(program: Program) -> None:
    opened = [name for name, shape in (program.options.shapes or {}).items() if None in shape]
    if not opened:
        return
    own = _with_fixed_sizes(program.entry, opened, lambda size: size)
    larger = _with_fixed_sizes(program.entry, opened, _far_from)
    if _misfit(program.with_entry(own)) or not (misfit := _misfit(program.with_entry(larger))):
        return
    message = (
        f"the sizes that were opened cannot vary freely: the model takes {_listed(own, opened)}, "
        f"and not {_listed(larger, opened)}, where {misfit}"
    )
    warn(message, VerificationWarning)


def _far_from(size: int) -> int:
    """Over twice `size`, and about as often divisible by two, as strides need. 224 gives 480, and 256 gives 640.

    It is no multiple of `size`, which a flattening layer would take for several samples.
    """
    power_of_two = size & -size
    return 2 * size + max(min(power_of_two, size // 2), 1)


def _with_fixed_sizes(entry: Entry, names: list[str], choose: Callable[[int], int]) -> Entry:
    tensors = list(entry.graph.tensors)
    for name in names:
        index = entry.graph.inputs[entry.input_names.index(name)]
        tensor = entry.graph.tensors[index]
        sizes = zip(tensor.shape, tensor.default_shape, strict=True)
        tensors[index] = replace(tensor, shape=tuple(choose(own) if size is None else size for size, own in sizes))
    return replace(entry.with_graph(replace(entry.graph, tensors=tuple(tensors))), resized=True)


def _misfit(program: Program) -> str:
    try:
        resolved(program)
    except InvalidModelError as error:
        return str(error).replace(" is malformed:", " does not fit:", 1)
    except Lite2OnnxError:  # a limit, which says nothing about the model
        pass
    return ""


def _listed(entry: Entry, names: list[str]) -> str:
    return ", ".join(str(list(info.shape)) for info in entry.inputs if info.name in names)
