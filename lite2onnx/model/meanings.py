"""Which input or output each entry of the publisher's metadata is about.

The entries go by position. Some published models list them in another order than their outputs, so they are attached
only if each fits its tensor.
"""

from collections.abc import Sequence
from dataclasses import replace

from lite2onnx.model.graph import Meaning, Op, Subgraph

DETECTOR = "TFLite_Detection_PostProcess"
_BOXES, _CLASSES = 0, 1
"""Among the results of that operator. Files declare no shapes for them."""


def of_inputs(graph: Subgraph, listed: Sequence[Meaning]) -> list[Meaning]:
    return list(listed) if len(listed) <= len(graph.inputs) else []  # inputs for noise may have been appended


def of_outputs(graph: Subgraph, listed: Sequence[Meaning]) -> list[Meaning]:
    """A meaning for each output, or none at all if their order is in doubt."""
    if len(listed) != len(graph.outputs):
        return []
    pairs = list(zip(graph.outputs, listed, strict=True))
    if len(pairs) > 1 and not all(_fits(graph, index, meaning) for index, meaning in pairs):
        return []
    return [
        meaning if _has_its_labels(graph, index, meaning) else replace(meaning, labels=()) for index, meaning in pairs
    ]


def detector_in(graph: Subgraph) -> Op | None:
    return next((op for op in graph.ops if op.name == DETECTOR), None)


def _fits(graph: Subgraph, index: int, meaning: Meaning) -> bool:
    detector = detector_in(graph)
    if detector and index in detector.outputs:
        role = detector.outputs.index(index)
        return (role == _BOXES or not meaning.is_boxes) and (role == _CLASSES or not meaning.labels)
    is_binary = len(meaning.labels) == 2 and graph.tensors[index].shape[-1:] == (1,)  # one score for two classes
    return is_binary or _has_its_labels(graph, index, meaning)


def _has_its_labels(graph: Subgraph, index: int, meaning: Meaning) -> bool:
    """Whether the labels can be indexed as they are meant to be: by the tensor's values, or along its last axis."""
    if not meaning.labels or meaning.labels_its_values:
        return True
    return graph.tensors[index].shape[-1:] in ((), (None,), (len(meaning.labels),))
