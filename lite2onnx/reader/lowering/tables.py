"""Lookup tables that are filled once, from constants.

before: HASHTABLE_IMPORT(HASHTABLE(), keys, values) in the initialiser, and HASHTABLE_FIND(HASHTABLE(), x, default)
after:  HASHTABLE_FIND(keys, values, x, default), so that a table is no state
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from lite2onnx.errors import InvalidModelError
from lite2onnx.model import Model, Op, Subgraph, Tensor
from lite2onnx.model.operators import facts
from lite2onnx.reader.lowering.composed import HANDLE
from lite2onnx.reader.lowering.editor import LoweringEditor

ROLES = {
    **dict.fromkeys(["HASHTABLE", "FlexHashTableV2"], "opens"),
    **dict.fromkeys(["HASHTABLE_IMPORT", "FlexLookupTableImportV2", "FlexInitializeTableV2"], "fills"),
    **dict.fromkeys(["HASHTABLE_FIND", "FlexLookupTableFindV2"], "finds"),
    **dict.fromkeys(["HASHTABLE_SIZE", "FlexLookupTableSizeV2"], "counts"),
}
_ARITIES = {"opens": (0, 1), "fills": (3, 0), "finds": (3, 1), "counts": (1, 1)}
_SEVERAL = "several tables"


def role_of(op: Op) -> str | None:
    is_ours = op.is_custom == op.name.startswith("Flex") and not facts(op.name).from_user
    return ROLES.get(op.name) if is_ours else None


@dataclass
class Tables:
    handles: dict[tuple[int, int], Hashable] = field(default_factory=dict)
    """The table that a tensor stands for, by subgraph and index."""
    contents: dict[Hashable, tuple[Tensor, Tensor] | None] = field(default_factory=dict)
    """A table's keys and values, or None if they are not one pair of constants."""

    @classmethod
    def of(cls, model: Model) -> "Tables":
        tables = cls()
        steps = [(index, op) for index, graph in enumerate(model.subgraphs) for op in graph.ops if role_of(op)]
        for index, op in steps:
            if (len(op.operands), len(op.outputs)) != _ARITIES[ROLES[op.name]] or None in op.inputs:
                raise InvalidModelError(f"{op} is malformed: it has other operands or results than it needs")
            if role_of(op) == "opens":
                tables._follow(model, index, op.outputs[0], _identity(index, op))
        for index, op in steps:
            if role_of(op) == "fills":
                tables._fill(tables.handles.get((index, op.operands[0])), model.subgraphs[index], op)
        return tables

    def _follow(self, model: Model, subgraph: int, index: int, table: Hashable) -> None:
        """Note a handle, and every copy that an operator or a call makes of it."""
        pending = [(subgraph, index)]
        while pending:
            place = pending.pop()
            if self.handles.get(place) not in (table, _SEVERAL):
                self.handles[place] = _SEVERAL if place in self.handles else table
                pending += _copies(model, *place)

    def _fill(self, table: Hashable, graph: Subgraph, op: Op) -> None:
        keys, values = (graph.tensors[index] for index in op.operands[1:])
        is_constant = keys.data is not None and values.data is not None and table not in (None, _SEVERAL)
        earlier = self.contents.get(table, (keys, values))
        is_same = earlier and all(np.array_equal(a.data, b.data) for a, b in zip(earlier, (keys, values), strict=True))  # type: ignore[arg-type]
        self.contents[table] = (keys, values) if is_constant and is_same else None

    def lower(self, editor: LoweringEditor, op: Op) -> None:
        role = role_of(op)
        if role == "opens":  # a loop may hand it on, so it stays a handle
            options = {"container": "tables", "shared_name": str(_identity(editor.subgraph_index, op))}
            editor.ops.append(Op("VAR_HANDLE", (), op.outputs, options, position=op.position))
            editor.change(op.outputs[0], dtype=HANDLE.dtype, type_name=HANDLE.type_name)
            return
        contents = self.contents.get(self.handles.get((editor.subgraph_index, op.operands[0])))
        if contents is None:
            editor.ops.append(replace(op, refusal="on a table that is not filled once, from constants"))
        elif role == "finds":
            inputs = *map(editor.new, contents), *op.operands[1:]
            editor.ops.append(Op("HASHTABLE_FIND", inputs, op.outputs, position=op.position))
        elif role == "counts":
            count = len(set(np.ravel(contents[0].data).tolist()))  # type: ignore[arg-type]
            size = editor.constant(count if op.is_custom else [count], np.int64)
            editor.ops.append(Op("FlexIdentity", (size,), op.outputs, is_custom=True, position=op.position))


def _identity(subgraph: int, op: Op) -> Hashable:
    """Operators that give the same name open the same table."""
    name = op.options.get("table_id", op.options.get("shared_name", ""))
    return (subgraph, op.position) if name == "" else f"{op.options.get('container', '')}/{name}"


def _copies(model: Model, subgraph: int, index: int) -> Iterator[tuple[int, int]]:
    for op in model.subgraphs[subgraph].ops:
        if index not in op.inputs:
            continue
        if op.name in ("WHILE", "FlexIdentity"):
            yield from ((subgraph, y) for x, y in zip(op.inputs, op.outputs, strict=False) if x == index)
        for callee in op.callees:
            # From the end, since an IF's condition comes first and is not passed on.
            pairs = zip(reversed(op.inputs), reversed(model.subgraphs[callee].inputs), strict=False)
            yield from ((callee, inner) for outer, inner in pairs if outer == index)
