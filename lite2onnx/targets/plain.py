"""The model as it is, in standard ONNX. The other targets start from this one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from lite2onnx.passes.batch import rebatch, single_sample
from lite2onnx.passes.canonical.dead_channels import drop_dead_channels
from lite2onnx.passes.canonical.operands import relabel_constants
from lite2onnx.passes.canonical.padding import fold_spatial_pad, keep_pad_before_pool
from lite2onnx.passes.canonical.tails import keep_logistic_tails
from lite2onnx.passes.float16 import in_float16
from lite2onnx.passes.loops.writing import loops_as_scans
from lite2onnx.passes.scope import Pass, on_every_subgraph, on_program
from lite2onnx.program import Program
from lite2onnx.translate.inference import resolved
from lite2onnx.translate.target import Target


def schedule(
    on_stored_weights: Sequence[Pass] = (),
    tuning: Sequence[Pass] = (),
    tunes: Callable[[Program], bool] = lambda _: True,
) -> tuple[Pass, ...]:
    """Every target's passes, with a target's own among them.

    Those `on_stored_weights` go before anything turns weights into floats. Those of `tuning` see true shapes, and
    are left out for a program of which `tunes` is false.
    """
    on_true_shapes = [on_program(resolved), *tuning] if tuning else []
    return (
        on_every_subgraph(relabel_constants),
        on_every_subgraph(fold_spatial_pad),
        on_every_subgraph(keep_pad_before_pool),
        on_program(drop_dead_channels),
        on_program(keep_logistic_tails),
        *on_stored_weights,
        on_program(loops_as_scans),
        on_program(apply_batch),
        *(each.only_if(tunes) for each in on_true_shapes),
        on_program(apply_float16),
    )


def apply_batch(program: Program) -> Program:
    if not program.options.batch:
        return program
    entry = resolved(program.with_entry(single_sample(program.entry))).entry
    entry = entry.with_graph(rebatch(entry.graph, program.options.batch))
    return program.with_entry(replace(entry, resized=True))


def apply_float16(program: Program) -> Program:
    if program.options.precision != "float16":
        return program
    return program.with_graph(in_float16(resolved(program).entry.graph))


PLAIN = Target(name="plain", passes=schedule(), unrolled_trips=8)
