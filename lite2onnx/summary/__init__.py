"""`summarize`: what is in a model, what it costs, and what of it cannot be converted. Nothing here imports onnx."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from lite2onnx.errors import Lite2OnnxError
from lite2onnx.interface import Entry
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.options import Options
from lite2onnx.program import load
from lite2onnx.reader import Source, is_bundle, read_bundle, read_bytes
from lite2onnx.summary.counting import register_counting_rule
from lite2onnx.summary.operators import NO_RULE, operator_table, shown_shape
from lite2onnx.summary.results import OperatorSummary, SignatureSummary, Summary
from lite2onnx.summary.shapes import Observed, observe
from lite2onnx.summary.weights import Ledger
from lite2onnx.translate.support import unsupported

__all__ = ["Summary", "register_counting_rule", "summarize"]

# Beyond these, a run in NumPy takes too long or too much memory for a quick look.
_MOST_MACS_TO_RUN = 30 * 10**9
_MOST_ELEMENTS_TO_RUN = 200 * 10**6


def summarize(
    source: Source,
    *,
    signature: str | None = None,
    shapes: Mapping[str, Sequence[int | None]] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Summary:
    """Describe a model, or each model of a bundle. `signature` and `shapes` are as in `convert`."""
    data, options = read_bytes(source), Options.checked({"signature": signature, "shapes": shapes})
    if not is_bundle(data):
        return _summary(load(data, options, limits).entry, limits)
    models = {}
    for name, model in read_bundle(data, limits).items():
        try:
            models[name] = _summary(load(model, options, limits).entry, limits)
        except Lite2OnnxError as error:
            raise type(error)(f"{name}: {error}") from error
    return Summary(models=models)


def _summary(entry: Entry, limits: Limits) -> Summary:
    model, metadata, ledger = entry.model, entry.model.metadata, Ledger()
    observed = observe(entry, limits) if _is_quick(entry) else Observed(obstacle="the model is too large to run here")
    operators = tuple(operator_table(entry, observed.shapes, ledger))
    outputs = (
        replace(info, shape=shown_shape(info.shape, observed.shapes.get(index), trusted=not entry.resized))
        for info, index in zip(entry.outputs, entry.graph.outputs, strict=True)
    )
    return Summary(
        inputs=entry.inputs,
        outputs=tuple(outputs),
        signatures={each.key: SignatureSummary.of(each, model) for each in model.signatures},
        metadata={**metadata.about, **({"producer": model.description} if model.description else {})},
        normalization={
            name: metadata.normalization[position]
            for position, name in enumerate(entry.input_names)
            if position in metadata.normalization
        },
        labels=metadata.labels,
        operators=operators,
        weights=ledger.weights,
        unsupported=tuple(unsupported(entry) or filter(None, [observed.refusal])),
        notes=tuple(_notes(entry, operators, observed)),
        sha256=model.sha256,
    )


def _is_quick(entry: Entry) -> bool:
    graph, macs = entry.graph, sum(op.macs for op in operator_table(entry, {}, Ledger()))
    sizes = [math.prod(tensor.default_shape) for tensor in graph.tensors]
    # The reference keeps each operator's constants in a form of its own.
    constants = sum(sizes[index] for op in graph.ops for index in op.operands if graph.tensors[index].data is not None)
    return macs <= _MOST_MACS_TO_RUN and max(sizes, default=0) + constants <= _MOST_ELEMENTS_TO_RUN


def _notes(entry: Entry, operators: Sequence[OperatorSummary], observed: Observed) -> Iterator[str]:
    graph, names = entry.graph, {op.name for op in operators}
    inputs = [(name, graph.tensors[index]) for name, index in zip(entry.input_names, graph.inputs, strict=True)]
    if sized := [f"{name} as {list(tensor.default_shape)}" for name, tensor in inputs if None in tensor.shape]:
        yield f"some sizes are open; the counts are for {', '.join(sized)}"
    if observed.obstacle:
        yield f"counted from the shapes that the file declares, unchecked, because {observed.obstacle}"
    if names & {"NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "UNIQUE", "WHERE"}:
        yield "some shapes depend on the data, and the counts are for inputs of zeros"
    if "WHILE" in names:
        yield "each loop is counted for one trip"
    if "IF" in names:
        yield "both branches of each IF are counted"
    if any(op.macs for op in operators if op.subgraph != entry.index):
        yield "subgraphs are counted from the shapes that the file declares"
    for (name, gap), count in Counter((op.name, op.not_counted) for op in operators if op.not_counted).items():
        remedy = "; add one with lite2onnx.register_counting_rule" if gap == NO_RULE else ""
        yield f"{name}{f' ({count} times)' if count > 1 else ''} is not counted: {gap}{remedy}"
    if any(signature.subgraph != entry.index for signature in entry.model.signatures):
        yield "the model has other signatures, which are not counted"
