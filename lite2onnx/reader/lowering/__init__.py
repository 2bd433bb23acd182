"""TensorFlow's operators, as far as they can be said in built-in ones. The rest get one name and plain options.

The translator and the reference both start from the result, so tests hold it to TensorFlow.
"""

from dataclasses import replace

from lite2onnx.model import Model, Op, Subgraph
from lite2onnx.model.interface import without_dead_ops
from lite2onnx.model.operators import facts
from lite2onnx.reader.lowering import composed, images, random, renamed
from lite2onnx.reader.lowering.attributes import attributes_of
from lite2onnx.reader.lowering.editor import LOWERINGS, LoweringEditor
from lite2onnx.reader.lowering.tables import ROLES, Tables, role_of

__all__ = ["composed", "images", "is_known", "lowered", "lowered_operators", "random", "renamed"]


def lowered_operators() -> frozenset[str]:
    return frozenset(LOWERINGS) | frozenset(ROLES)


def is_known(name: str) -> bool:
    """Whether a custom operator's name, bare or not, is that of one of TensorFlow's that we have."""
    name = f"Flex{name.removeprefix('Flex')}"
    return name in LOWERINGS or name in ROLES or facts(name).gives_way


def lowered(model: Model) -> Model:
    if not any(
        op.is_custom or op.name in LOWERINGS or op.name in ROLES for graph in model.subgraphs for op in graph.ops
    ):
        return model
    named = (replace(graph, ops=tuple(map(_under_flex_name, graph.ops))) for graph in model.subgraphs)
    model = replace(model, subgraphs=tuple(named))
    tables = Tables.of(model)
    return replace(model, subgraphs=tuple(_lowered(graph, i, tables) for i, graph in enumerate(model.subgraphs)))


def _under_flex_name(op: Op) -> Op:
    """With its attributes as options, if it is one of TensorFlow's that we know and that no user has registered."""
    name = op.name if op.name.startswith("Flex") else f"Flex{op.name}"
    # LiteRT has operators of its own under some of the bare names, and its lists are not TensorFlow's.
    is_litert = name != op.name and (facts(op.name).operands is not None or "TensorList" in name)
    if not op.is_custom or not is_known(name) or is_litert or facts(name).from_user or facts(op.name).from_user:
        return op
    options = attributes_of(op.options)
    return replace(op, name=name, options=options, explicit=frozenset(options))


def _has_lowering(op: Op) -> bool:
    return op.name in LOWERINGS and op.is_custom != op.name.isupper() and not facts(op.name).from_user


def _lowered(graph: Subgraph, index: int, tables: Tables) -> Subgraph:
    if not any(role_of(op) or _has_lowering(op) for op in graph.ops):
        return graph
    editor = LoweringEditor(graph, index)
    for op in graph.ops:
        if role_of(op):
            tables.lower(editor, op)
        elif _has_lowering(op):
            editor.lower(op)
        else:
            editor.ops.append(op)
    # What only a dropped check read goes too. An operator without results is there for its effect.
    graph = without_dead_ops(editor.result(), keeps=lambda op: not op.outputs)
    used = {*graph.inputs, *graph.outputs, *(tensor for op in graph.ops for tensor in op.operands + op.outputs)}
    for unused in set(range(len(graph.tensors))) - used:
        if graph.tensors[unused].type_name == "RESOURCE":  # or the model would seem to have state
            editor.change(unused, type_name="")
    return replace(graph, tensors=tuple(editor.tensors))
