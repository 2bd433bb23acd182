"""The publisher's metadata, carried into an ONNX file: as properties for programs, and as doc strings for people."""

import json
from dataclasses import asdict

import onnx

from lite2onnx.model import Normalization
from lite2onnx.model.interface import Entry, TensorInfo
from lite2onnx.options import Layout
from lite2onnx.program import Program


def publisher_properties(entry: Entry) -> dict[str, str]:
    metadata = entry.model.metadata
    normalization = {name: asdict(each) for name, each in entry.normalization.items()}
    sections = {
        "normalization": normalization,
        "labels": dict(metadata.labels),
        "about": dict(metadata.about),
        "noise": {noise.input: noise.distribution for noise in entry.noise},
    }
    return {f"lite2onnx.{key}": json.dumps(section) for key, section in sections.items() if section}


def explain(model: onnx.ModelProto, program: Program) -> None:
    """Give the model, and each input and output that the metadata describes, a doc string."""
    entry = program.entry
    if description := entry.model.metadata.about.get("description"):
        model.doc_string = description
    stored = program.untouched or entry
    inputs = {info.name: (info, before) for info, before in zip(entry.inputs, stored.inputs, strict=False)}
    for value in model.graph.input:
        if value.name in inputs:  # state is not
            _describe(value, *inputs[value.name], entry.normalization.get(value.name), program.options.layout)
    for value, info, before in zip(model.graph.output, entry.outputs, stored.outputs, strict=False):  # state follows
        _describe(value, info, before, None, program.options.layout)


def _describe(
    value: onnx.ValueInfoProto, info: TensorInfo, before: TensorInfo, scaling: Normalization | None, layout: Layout
) -> None:
    """The publisher's words are about the tensor as it was `before`, so lines follow on what has changed."""
    published = info.published()
    lines = []
    if published.pop("description", None):
        lines.append(info.description)
        if info.dtype != before.dtype:
            lines.append(f"converted: it now holds {'plain uint8 pixels' if info.dtype == 'uint8' else 'real numbers'}")
        if layout == "nchw" and len(info.shape) == 4:
            lines.append("converted: its last axis is now its second")
    if scaling and info.dtype.kind == "f":
        lines.append(f"normalization: {json.dumps(asdict(scaling))}")
    lines += [f"{key}: {json.dumps(fact, ensure_ascii=False)}" for key, fact in published.items()]
    if lines:
        value.doc_string = "\n".join(lines)
