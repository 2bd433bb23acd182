"""`summarize`: what is in a model, what it costs, and what of it cannot be converted. Nothing here imports onnx."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from lite2onnx.errors import about
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.model.interface import Entry
from lite2onnx.model.operators import facts
from lite2onnx.options import Options
from lite2onnx.program import load
from lite2onnx.reader import Source, read_models
from lite2onnx.summary.counting import register_counting_rule
from lite2onnx.summary.operators import NO_RULE, operator_table, shown_shape
from lite2onnx.summary.results import OperatorSummary, SignatureSummary, Summary
from lite2onnx.summary.shapes import Observed, observe
from lite2onnx.summary.weights import WeightTable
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
    found = read_models(source, limits)
    options = Options.checked({"signature": signature, "shapes": shapes})
    if "" in found:
        return _summary(load(found[""], options, limits).entry, limits)
    models = {}
    for name, model in found.items():
        with about(name):
            models[name] = _summary(load(model, options, limits).entry, limits)
    return Summary(models=models)


def _summary(entry: Entry, limits: Limits) -> Summary:
    model = entry.model
    metadata = model.metadata
    about = dict(metadata.about)
    if model.description:
        about["producer"] = model.description
    observed = Observed(obstacle="the model is too large to run here")
    if _is_quick(entry):
        observed = observe(entry, limits)
    table = WeightTable()
    operators = tuple(operator_table(entry, observed.shapes, table))
    outputs = (
        replace(info, shape=shown_shape(info.shape, observed.shapes.get(index), trusted=not entry.resized))
        for info, index in zip(entry.outputs, entry.graph.outputs, strict=True)
    )
    return Summary(
        inputs=entry.inputs,
        outputs=tuple(outputs),
        signatures={each.key: SignatureSummary.of(each, model) for each in model.signatures},
        metadata=about,
        normalization=entry.normalization,
        labels=metadata.labels,
        operators=operators,
        weights=table.weights,
        unsupported=tuple(unsupported(entry) or filter(None, [observed.refusal])),
        notes=tuple(_notes(entry, operators, observed)),
        sha256=model.sha256,
    )


def _is_quick(entry: Entry) -> bool:
    graph = entry.graph
    macs = sum(op.macs for op in operator_table(entry, {}, WeightTable()))
    sizes = [math.prod(tensor.default_shape) for tensor in graph.tensors]
    # The reference keeps each operator's constants in a form of its own.
    operands = (index for op in graph.ops for index in op.operands)
    constants = sum(sizes[index] for index in operands if graph.tensors[index].data is not None)
    return macs <= _MOST_MACS_TO_RUN and max(sizes, default=0) + constants <= _MOST_ELEMENTS_TO_RUN


def _notes(entry: Entry, operators: Sequence[OperatorSummary], observed: Observed) -> Iterator[str]:
    names = {op.name for op in operators}
    if sized := list(_assumed_shapes(entry)):
        yield f"some sizes are open; the counts are for {', '.join(sized)}"
    if observed.obstacle:
        yield f"counted from the shapes that the file declares, unchecked, because {observed.obstacle}"
    if any(facts(name).data_dependent for name in names - {"WHILE"}):
        yield "some shapes depend on the data, and the counts are for inputs of zeros"
    if "WHILE" in names:
        yield "each loop is counted for one trip"
    if "IF" in names:
        yield "both branches of each IF are counted"
    if any(op.macs for op in operators if op.subgraph != entry.index):
        yield "subgraphs are counted from the shapes that the file declares"
    uncounted = Counter((op.name, op.not_counted) for op in operators if op.not_counted)
    for (name, reason), count in uncounted.items():
        if count > 1:
            name += f" ({count} times)"
        if reason == NO_RULE:
            reason += "; add one with lite2onnx.register_counting_rule"
        yield f"{name} is not counted: {reason}"
    if any(signature.subgraph != entry.index for signature in entry.model.signatures):
        yield "the model has other signatures, which are not counted"


def _assumed_shapes(entry: Entry) -> Iterator[str]:
    for name, index in zip(entry.input_names, entry.graph.inputs, strict=True):
        tensor = entry.graph.tensors[index]
        if None in tensor.shape:
            yield f"{name} as {list(tensor.default_shape)}"
