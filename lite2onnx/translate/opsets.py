"""Translators write one opset. The finished graph is adapted to the one that is asked for."""

import functools
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lite2onnx.errors import UnsupportedError
from lite2onnx.translate.builder.nodes import OPSET, opset_of

_IR_VERSIONS = {13: 7, 14: 7, 15: 8, 16: 8, 17: 8, 18: 8, 19: 9, 20: 9, 21: 10}
_DOMAIN_VERSIONS = {"ai.onnx.ml": 2}
_REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare")
_BECOME_INPUTS = {f"Reduce{name}": (18, "axes", 1) for name in _REDUCTIONS} | {"DFT": (20, "axis", 2)}
"""From this opset on, this attribute is the input at this position."""
_GRID_MODES = {b"bilinear": b"linear", b"bicubic": b"cubic"}
"""Renamed in opset 20."""


def stamp(model: onnx.ModelProto, opset: int, *, may_rise: bool) -> None:
    """Make `model` one of `opset`. If it needs a higher one, it gets that or is refused."""
    needs = {(_least_opset(node, min(opset, OPSET)), node.op_type) for node in all_nodes(model.graph)}
    needed = max((version for version, _ in needs), default=opset)
    if needed > opset and not may_rise:
        names = ", ".join(sorted({name for version, name in needs if version > opset}))
        raise UnsupportedError(f"the model needs opset {needed} or later, for {names}; opset {opset} was asked for")
    opset = max(opset, needed)
    if opset != OPSET:
        _adapt(model.graph, opset)
    model.ir_version = _IR_VERSIONS[opset]
    domains = sorted({node.domain for node in all_nodes(model.graph)} - {""})
    model.opset_import.append(helper.make_opsetid("", opset))
    model.opset_import.extend(helper.make_opsetid(domain, _DOMAIN_VERSIONS.get(domain, 1)) for domain in domains)


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Those of branches and loop bodies too."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def _least_opset(node: onnx.NodeProto, lowest: int) -> int:
    if node.domain or node.op_type == "HardSwish":  # spelled out where it is missing
        return lowest
    if (written := opset_of(node)) > OPSET:
        return written
    for opset in range(lowest, OPSET):
        known = _attribute_names(node.op_type, opset)
        if known is not None and all(a.name in known or _is_default(node, a) for a in node.attribute):
            return opset
    return OPSET


@functools.cache
def _attribute_names(op_type: str, opset: int) -> frozenset[str] | None:
    """None if the opset lacks the operator."""
    try:
        return frozenset(onnx.defs.get_schema(op_type, opset).attributes)
    except onnx.defs.SchemaError:
        return None


def _is_default(node: onnx.NodeProto, attribute: onnx.AttributeProto) -> bool:
    default = onnx.defs.get_schema(node.op_type, OPSET).attributes[attribute.name].default_value
    return bool(default.type) and helper.get_attribute_value(default) == helper.get_attribute_value(attribute)


def _adapt(graph: onnx.GraphProto, opset: int) -> None:
    nodes = []
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _adapt(attribute.g, opset)
        if node.domain or opset_of(node) > OPSET:
            nodes.append(node)
        elif opset < OPSET:
            nodes += _lowered(node, opset)
        else:
            nodes.append(_raised(node, opset, graph))
    del graph.node[:]
    graph.node.extend(nodes)


def _lowered(node: onnx.NodeProto, opset: int) -> list[onnx.NodeProto]:
    known = _attribute_names(node.op_type, opset)
    if known is None:  # HardSwish. A rule for it would count one more node, and so rename the state that follows.
        gate = f"{node.output[0]}/gate"
        return [
            helper.make_node("HardSigmoid", node.input, [gate], gate, alpha=1 / 6, beta=0.5),
            helper.make_node("Mul", [node.input[0], gate], node.output, node.name),
        ]
    for attribute in [attribute for attribute in node.attribute if attribute.name not in known]:
        node.attribute.remove(attribute)
    return [node]


def _raised(node: onnx.NodeProto, opset: int, graph: onnx.GraphProto) -> onnx.NodeProto:
    attributes = {attribute.name: attribute for attribute in node.attribute}
    if node.op_type in _BECOME_INPUTS:
        since, name, position = _BECOME_INPUTS[node.op_type]
        if node.op_type == "DFT" and opset >= since and name not in attributes:
            node.attribute.append(helper.make_attribute(name, 1))  # the default changes too
            attributes[name] = node.attribute[-1]
        if opset >= since and name in attributes:
            value = np.array(helper.get_attribute_value(attributes[name]), np.int64)
            graph.initializer.append(numpy_helper.from_array(value, f"{node.output[0]}/{name}"))
            node.input.extend([""] * (position - len(node.input)) + [graph.initializer[-1].name])
            node.attribute.remove(attributes[name])
    if node.op_type == "Split" and opset >= 18 and len(node.input) == 1:
        node.attribute.append(helper.make_attribute("num_outputs", len(node.output)))
    if node.op_type == "GridSample" and opset >= 20 and "mode" in attributes:
        attributes["mode"].s = _GRID_MODES.get(attributes["mode"].s, attributes["mode"].s)
    return node
