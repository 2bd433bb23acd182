"""`convert`: read, rewrite, translate."""

from dataclasses import replace
from typing import Unpack

import numpy as np
import onnx

from lite2onnx.errors import InputError, InvalidModelError, LimitError
from lite2onnx.interface import Entry, select
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.options import InterfaceOptions, Options, Target
from lite2onnx.passes import prepared, tuned
from lite2onnx.passes.batch import rebatch, single_sample
from lite2onnx.reader import Source, read_model
from lite2onnx.translate.export import export
from lite2onnx.translate.inference import resolved
from lite2onnx.translate.support import check_supported


def convert(
    source: Source, *, target: Target = "plain", limits: Limits = DEFAULT_LIMITS, **options: Unpack[InterfaceOptions]
) -> onnx.ModelProto:
    """Translate a TFLite model. The same input gives the same bytes.

    `target="cpu"` adds rewrites that only ONNX Runtime's CPU provider gains from. Nothing is run: `verify` does that.
    """
    if target not in ("plain", "cpu"):
        raise InputError(f"target is 'plain' or 'cpu', not {target!r}")
    checked = Options.checked(options)
    return translate(select(read_model(source, limits), checked), checked, target, limits)


@np.errstate(all="ignore")  # arithmetic on constants overflows to infinity, as it would at run time
def translate(
    entry: Entry, options: Options, target: Target, limits: Limits, *, signed_weights: bool = False
) -> onnx.ModelProto:
    check_supported(entry)
    try:
        entry = prepared(entry)
        if options.batch:
            entry = resolved(single_sample(entry), limits)
            entry = replace(entry.with_graph(rebatch(entry.graph, options.batch)), resized=True)
        if target == "cpu":
            entry = tuned(resolved(entry, limits))
        return export(entry, options, limits, signed_weights=signed_weights)
    except InvalidModelError as error:
        if options.shapes:
            raise InputError(f"the model does not take these shapes: {error}") from error
        raise
    except MemoryError as error:
        raise LimitError("there is not enough memory to convert this model") from error
