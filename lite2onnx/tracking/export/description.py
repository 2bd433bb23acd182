"""`tracker.json`: all that a host needs to know of the two graphs."""

from collections.abc import Iterable, Mapping
from typing import Any

import onnx

from lite2onnx.tracking.export.draft import TrackerGraph
from lite2onnx.tracking.export.stages.slots import COLUMNS
from lite2onnx.tracking.export.subjects.base import ResultArray, SubjectStages
from lite2onnx.tracking.result import View
from lite2onnx.verification.graphs import dtype_of
from lite2onnx.version import __version__

VERSION = 1
"""It rises when a host that was written for the last one would go wrong. New keys leave it as it is."""

_MEANINGS = {
    "regions": "A row for each slot, and zeros for an empty one. Feed zeros at first, and then `next_regions`.",
    "next_regions": "What to feed as `regions` to the graph that runs next. A row of zeros is an empty slot.",
    "filters": "The state of the smoothing. Feed zeros at first, and then `next_filters`.",
    "next_filters": "What to feed as `filters` in the next frame.",
    "elapsed": "The seconds since the frame of this graph's last run. 0 stands for 1/30.",
}


def document(subject: SubjectStages, graphs: Iterable[TrackerGraph], outputs: Mapping[str, ResultArray]) -> None:
    """Give each input and output its meaning as a doc string."""
    channels = "blue, green and red" if subject.settings.bgr else "red, green and blue"
    meanings = {"frame": f"The picture's rows from the top, with a byte each for {channels}.", **_MEANINGS}
    meanings |= {name: output.meaning for name, output in outputs.items()}
    for graph in graphs:
        for value in (*graph.model.graph.input, *graph.model.graph.output):
            value.doc_string = meanings[value.name]


def description(
    name: str,
    subject: SubjectStages,
    graphs: Mapping[str, TrackerGraph],
    outputs: Mapping[str, ResultArray],
    target: str,
) -> dict[str, Any]:
    settings = subject.settings
    smoother = settings.smoother
    result = subject.pipeline.result([], View(1, 1, False))

    def edge(value: onnx.ValueInfoProto) -> dict[str, Any]:
        shape = [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]
        entry = {"type": dtype_of(value).name, "shape": shape, "meaning": value.doc_string}
        labels = outputs[value.name].labels if value.name in outputs else ()
        return entry | {"labels": list(labels)} if labels else entry

    described = {
        "format": "lite2onnx tracker",
        "version": VERSION,
        "producer": f"lite2onnx {__version__}",
        "subject": name,
        "slots": settings.count,
        "detect_every": settings.detect_every,
        "target": target,
        "options": {
            "min_detection": settings.min_detection,
            "min_presence": settings.min_presence,
            "min_tracking": settings.max_overlap,
            "smoothing": smoother and {"min_cutoff": smoother.min_cutoff, "beta": smoother.beta},
            "bgr": settings.bgr,
            "mirrored": settings.mirrored,
        },
        "graphs": {
            role: {
                "file": f"{role}.onnx",
                "inputs": {value.name: edge(value) for value in graph.model.graph.input},
                "outputs": {value.name: edge(value) for value in graph.model.graph.output},
            }
            for role, graph in graphs.items()
        },
        "region_columns": list(COLUMNS),
        "landmark_names": list(result.names),
        "connections": list(map(list, result.connections)),
    }
    if "blendshapes" in outputs:
        described["blendshape_names"] = list(result.blendshape_names)
    return described
