"""Pure functions from model to model. Each documents itself by a before and an after.

A tensor keeps its index only while it keeps its meaning, so what survives can still be compared with the reference.
"""

from collections.abc import Callable
from typing import TypeAlias

from lite2onnx.interface import Entry
from lite2onnx.model import Subgraph
from lite2onnx.options import Options, Target

Pass: TypeAlias = Callable[[Subgraph], Subgraph]


def rewrite(entry: Entry, options: Options, target: Target) -> Entry:
    return entry
