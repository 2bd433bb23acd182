"""`load`: the one place where a model is read, and the options are applied to it."""

from dataclasses import dataclass, replace

from lite2onnx.interface import Entry, select
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.model import Subgraph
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


def load(source: Source, options: Options, limits: Limits = DEFAULT_LIMITS) -> Program:
    return Program(select(read_model(source, limits), options), options, limits)
