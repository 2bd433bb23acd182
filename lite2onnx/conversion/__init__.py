"""`convert`: load, quantize if that is asked for, rewrite, translate."""

from collections.abc import Iterable, Sequence
from typing import Unpack

import numpy as np
import onnx

from lite2onnx import targets
from lite2onnx.conversion.quantizer import quantized, report_of
from lite2onnx.errors import InputError, InvalidModelError, LimitError, VerificationWarning, warn
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.model.operators import facts
from lite2onnx.options import InterfaceOptions, Options
from lite2onnx.program import Program, load
from lite2onnx.reader import Source
from lite2onnx.targets import Target, TargetName
from lite2onnx.translate.export import export
from lite2onnx.translate.open_sizes import warn_if_rigid
from lite2onnx.translate.opsets import all_nodes
from lite2onnx.translate.support import check_supported
from lite2onnx.verification.probes import Sample, as_samples


def convert(
    source: Source,
    *,
    target: TargetName = "plain",
    samples: Iterable[Sample] = (),
    limits: Limits = DEFAULT_LIMITS,
    **options: Unpack[InterfaceOptions],
) -> onnx.ModelProto:
    """Translate a TFLite model. The same input gives the same bytes.

    `target` is "plain", "cpu" (tuned for ONNX Runtime's CPU provider), "gpu" (whole on its GPU providers) or
    "portable" (for other runtimes). The graph is not run: `verify` does that. `samples` calibrate `quantize=True`.
    """
    chosen = targets.named(target)
    program = load(source, Options.checked(options), limits)
    samples = as_samples(samples)
    if samples and not program.options.quantize:
        raise InputError("convert takes samples only to calibrate quantize=True; verify checks a graph on them")
    program = quantized_for(chosen, program, samples)
    if program.quantization and (assumption := report_of(program).assumption):
        warn(assumption, VerificationWarning)
    return translate(program, chosen)


def quantized_for(target: Target, program: Program, samples: Sequence[Sample]) -> Program:
    """The program that a file for `target` computes, if its options ask for `quantize=True`."""
    if program.options.quantize and not target.integer_kernels:
        raise InputError(f"quantize needs the CPU's integer kernels: use target='plain' or 'cpu', not {target.name!r}")
    return quantized(program, samples)


@np.errstate(all="ignore")  # arithmetic on constants overflows to infinity, as it would at run time
def translate(program: Program, target: Target) -> onnx.ModelProto:
    if program.options.precision == "int8":
        target = targets.with_int8_products(target)
    try:
        model = export(rewritten(program, target), target)
    except InvalidModelError as error:
        if program.options.shapes:
            raise InputError(f"the model does not take these shapes: {error}") from error
        raise
    except MemoryError as error:
        raise LimitError("there is not enough memory to convert this model") from error
    _warn_of_foreign_operators(program, model, target)
    warn_if_rigid(program)
    return model


def rewritten(program: Program, target: Target) -> Program:
    """The program that is handed to the translator: prepared, checked, and through every pass."""
    program = target.prepare(program)
    check_supported(program.entry)
    if program.options.precision == "float16":
        _warn_of_quantized_operators(program)
    for rewrite in target.passes:
        program = rewrite(program)
    return program


def _warn_of_quantized_operators(program: Program) -> None:
    graph = program.entry.graph
    products = [op for op in graph.ops if facts(op.name).sums_products]
    if any(graph.tensors[index].quantization for op in products for index in op.outputs):
        message = "precision='float16' leaves this model's quantized operators as they are"
        warn(message, VerificationWarning)


def _warn_of_foreign_operators(program: Program, model: onnx.ModelProto, target: Target) -> None:
    if target.operators is None:
        return
    problems = []
    if missing := {node.op_type for node in all_nodes(model.graph)} - target.operators:
        problems.append(f"some runtimes lack {', '.join(sorted(missing))}")
    graphs = program.entry.model.reachable(program.entry.index)
    if unreliable := {op.name for graph in graphs for op in graph.ops} & target.unreliable:
        problems.append(f"some runtimes get {', '.join(sorted(unreliable))} wrong")
    if problems:
        warn(f"the graph is not wholly {target.name}: {'; '.join(problems)}", VerificationWarning)
