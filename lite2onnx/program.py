"""`load`: the one place where a model is read, and the options are applied to it."""

from dataclasses import dataclass, replace

from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.model import Model, Normalization, Subgraph, edges
from lite2onnx.model.interface import Entry, select
from lite2onnx.options import Options
from lite2onnx.reader import Source, read_model


@dataclass(frozen=True, eq=False)
class Program:
    """What the translator and the reference both start from."""

    entry: Entry
    options: Options
    limits: Limits

    def with_entry(self, entry: Entry) -> "Program":
        return replace(self, entry=entry)

    def with_graph(self, graph: Subgraph) -> "Program":
        return self.with_entry(self.entry.with_graph(graph))

    def with_real_edges(self) -> "Program":
        """As if it had been loaded with `io="float"`."""
        if self.options.io != "stored":
            return self
        return replace(self, entry=edges.with_real_edges(self.entry), options=replace(self.options, io="float"))


def load(source: Source, options: Options, limits: Limits = DEFAULT_LIMITS) -> Program:
    return program_of(read_model(source, limits), options, limits)


def program_of(model: Model, options: Options, limits: Limits) -> Program:
    entry = select(model, options)
    if options.io == "float":
        entry = edges.with_real_edges(entry)
    if options.io == "pixels":
        given = Normalization(tuple(options.mean), tuple(options.std)) if options.mean and options.std else None
        entry = edges.with_pixel_inputs(entry, given)
    return Program(entry, options, limits)
