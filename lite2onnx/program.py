"""`load`: the one place where a model is read, and the options are applied to it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from lite2onnx.errors import about
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.model import Model, Normalization, Subgraph, edges
from lite2onnx.model.interface import Entry, select
from lite2onnx.model.noise import with_noise_inputs
from lite2onnx.options import Options
from lite2onnx.reader import Source, read_model


@dataclass(frozen=True, eq=False)
class Program:
    """What the translator and the reference both start from."""

    entry: Entry
    options: Options
    limits: Limits
    untouched: Entry | None = None
    """The entry before `io=` put operators around it, if it did."""
    quantization: str = ""
    """Once `quantize=True` has been applied: the record from which the program can be made again."""
    is_calibrated: bool = False
    """Whether that put any layer on integers."""

    def with_entry(self, entry: Entry) -> "Program":
        return replace(self, entry=entry)

    def with_graph(self, graph: Subgraph) -> "Program":
        return self.with_entry(self.entry.with_graph(graph))

    def with_real_edges(self) -> "Program":
        """As if it had been loaded with `io="float"`."""
        if self.options.io != "stored":
            return self
        options = replace(self.options, io="float")
        return replace(self, entry=edges.with_real_edges(self.entry), options=options, untouched=self.entry)


def load(source: Source, options: Options, limits: Limits = DEFAULT_LIMITS) -> Program:
    return program_of(read_model(source, limits), options, limits)


def program_of(model: Model, options: Options, limits: Limits) -> Program:
    entry = with_noise_inputs(select(model, options))
    if options.io == "float":
        return Program(edges.with_real_edges(entry), options, limits, untouched=entry)
    if options.io == "pixels":
        given = Normalization(tuple(options.mean), tuple(options.std)) if options.mean and options.std else None
        return Program(edges.with_pixel_inputs(entry, given), options, limits, untouched=entry)
    return Program(entry, options, limits)


def keywords_by_model(models: Mapping[str, Source], keywords: Mapping[str, Any], limits: Limits) -> dict[str, Any]:
    """With `io="pixels"`, a bundle's model that takes no image gets `io="float"`, as long as another takes one."""
    by_model = {name: dict(keywords) for name in models}
    if keywords.get("io") != "pixels" or len(models) < 2:
        return by_model
    without_image = []
    for name, source in models.items():
        with about(name):
            entry = select(read_model(source, limits), Options(signature=keywords.get("signature")))
        if not edges.takes_an_image(entry):
            without_image.append(name)
    if len(without_image) < len(models):
        for name in without_image:
            by_model[name].update(io="float", mean=None, std=None)
    return by_model
