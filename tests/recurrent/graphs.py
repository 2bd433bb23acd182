"""Loops and TensorLists, spelled as TensorFlow's converter spells them."""

import numpy as np

from tests.support.tflite_writer import Graph

LIST = "variant"
_FLOAT32, _INT32 = np.dtype("float32"), np.dtype("int32")


def flex(g, name, *operands, results=(LIST,), resizes=False):
    """A TensorList operator on float32 items."""
    attributes = {} if name in ("TensorListLength", "TensorListResize") else {"element_dtype": _FLOAT32}
    if name in ("TensorListReserve", "EmptyTensorList", "TensorListFromTensor", "TensorListSplit") or "V2" in name:
        attributes["shape_type"] = _INT32
    if name == "TensorListGetItem":
        attributes["Tshape"] = _INT32
    if resizes:
        attributes["resize_if_index_out_of_bounds"] = True
    outputs = [g.tensor((), LIST) if dtype == LIST else dtype for dtype in results]
    outputs = g.multi(f"Flex{name}", *operands, results=outputs, **attributes)
    return outputs[0] if len(outputs) == 1 else outputs


def while_loop(g, graphs, trips, variables, step, start=0):
    """Count from `start` to `trips`. `step(body, count, next_count, *variables)` gives the variables' next values.

    The condition and the body are added to `graphs`.
    """
    operands = [x if hasattr(x, "is_variable") else g.constant(x) for x in (start, trips, *variables)]
    condition, body = Graph("condition"), Graph("body")
    indices = {"cond_subgraph_index": len(graphs), "body_subgraph_index": len(graphs) + 1}
    graphs += [condition, body]

    count, limit, *_ = (condition.input(x.shape, x.dtype) for x in operands)
    condition.output(condition.op("LESS", count, limit, dtype="bool", shape=()))
    count, limit, *values = (body.input(x.shape, x.dtype) for x in operands)
    next_count = body.op("ADD", count, 1, shape=())
    body.output(next_count, limit, *step(body, count, next_count, *values))
    return g.multi("WHILE", *operands, results=[g.tensor(x.shape, x.dtype) for x in operands], **indices)[2:]


def set_row(g, y, count, next_count, row, form="slices"):
    """y[count] = row. The form "last" is y[0] = row, for a y of one row."""
    if y.dtype == LIST:
        return flex(g, "TensorListSetItem", y, 0 if form == "last" else count, row)
    rows = g.op("RESHAPE", row, [1, *row.shape], shape=(1, *row.shape))
    if form == "last":
        return rows

    def vector(first, rest):
        first = g.op("RESHAPE", first, [1], shape=(1,))
        return g.op("CONCATENATION", first, [rest] * len(row.shape), axis=0, shape=(len(y.shape),))

    if form == "update":
        return g.op("DYNAMIC_UPDATE_SLICE", y, rows, vector(count, 0), shape=y.shape)
    some = (None, *row.shape)
    head = g.op("SLICE", y, np.zeros(len(y.shape), np.int32), vector(count, -1), shape=some)
    tail = g.op("SLICE", y, vector(next_count, 0), np.full(len(y.shape), -1, np.int32), shape=some)
    return g.op("CONCATENATION", head, rows, tail, axis=0, shape=y.shape)
