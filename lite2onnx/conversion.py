"""`convert`: read, rewrite, translate."""

from typing import Unpack

import onnx

from lite2onnx.errors import InputError, LimitError, UnsupportedError
from lite2onnx.interface import Entry, select
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.options import InterfaceOptions, Options, Target
from lite2onnx.passes import rewrite
from lite2onnx.reader import Source, read_model
from lite2onnx.translate.export import export
from lite2onnx.translate.support import unsupported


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


def translate(entry: Entry, options: Options, target: Target, limits: Limits) -> onnx.ModelProto:
    if problems := unsupported(entry):
        raise UnsupportedError.listing(problems)
    try:
        return export(rewrite(entry, options, target), options, limits, signed_weights=target == "cpu")
    except MemoryError as error:
        raise LimitError("there is not enough memory to convert this model") from error
