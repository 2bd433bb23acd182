"""`convert`: load, rewrite, translate."""

from dataclasses import replace
from typing import Unpack

import numpy as np
import onnx

from lite2onnx import targets
from lite2onnx.errors import InputError, InvalidModelError, LimitError
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.options import Batch, InterfaceOptions, Options
from lite2onnx.passes.batch import rebatch, single_sample
from lite2onnx.program import Program, load
from lite2onnx.reader import Source
from lite2onnx.targets import Target, TargetName
from lite2onnx.translate.export import export
from lite2onnx.translate.inference import resolved
from lite2onnx.translate.support import check_supported


def convert(
    source: Source,
    *,
    target: TargetName = "plain",
    limits: Limits = DEFAULT_LIMITS,
    **options: Unpack[InterfaceOptions],
) -> onnx.ModelProto:
    """Translate a TFLite model. The same input gives the same bytes.

    `target="cpu"` adds rewrites that only ONNX Runtime's CPU provider gains from. Nothing is run: `verify` does that.
    """
    chosen = targets.named(target)
    return translate(load(source, Options.checked(options), limits), chosen)


@np.errstate(all="ignore")  # arithmetic on constants overflows to infinity, as it would at run time
def translate(program: Program, target: Target) -> onnx.ModelProto:
    check_supported(program.entry)
    try:
        return export(_rewritten(program, target), target)
    except InvalidModelError as error:
        if program.options.shapes:
            raise InputError(f"the model does not take these shapes: {error}") from error
        raise
    except MemoryError as error:
        raise LimitError("there is not enough memory to convert this model") from error


def _rewritten(program: Program, target: Target) -> Program:
    for rewrite in target.passes:
        program = rewrite(program)
    if program.options.batch:
        program = _rebatched(program, program.options.batch)
    if target.tuning:
        program = resolved(program)
    for rewrite in target.tuning:
        program = rewrite(program)
    return program


def _rebatched(program: Program, batch: Batch) -> Program:
    entry = resolved(program.with_entry(single_sample(program.entry))).entry
    entry = entry.with_graph(rebatch(entry.graph, batch))
    return program.with_entry(replace(entry, resized=True))
