"""Control flow and resource variables."""

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.registry import kernel


def _truth(condition: Array) -> bool:
    require(condition.dtype == bool and condition.size == 1, "the condition must be a single bool")
    return bool(condition.item())


@kernel("IF", values="untouched")
def if_(
    condition: Array, *values: Array, call: Call, then_subgraph_index: int, else_subgraph_index: int
) -> list[Array]:
    return call.run.subgraph(then_subgraph_index if _truth(condition) else else_subgraph_index, values)


@kernel("WHILE", values="untouched")
def while_(*initial: Array, call: Call, cond_subgraph_index: int, body_subgraph_index: int) -> list[Array]:
    values = list(initial)
    while _truth(*call.run.subgraph(cond_subgraph_index, values)):
        call.run.count_trip()
        values = call.run.subgraph(body_subgraph_index, values)
    return values


# The decomposition defines the result. The rest describes it to delegates that have a faster way.
@kernel(
    "STABLEHLO_COMPOSITE",
    values="untouched",
    ignores=("name", "version", "composite_attributes", "composite_attributes_format"),
)
def composite(*values: Array, call: Call, decomposition_subgraph_index: int) -> list[Array]:
    return call.run.subgraph(decomposition_subgraph_index, values)


@kernel("CALL_ONCE")
def call_once(*, call: Call, init_subgraph_index: int) -> tuple[()]:
    if init_subgraph_index not in call.run.state.initialized:
        call.run.subgraph(init_subgraph_index, [])
        call.run.state.initialized.add(init_subgraph_index)
    return ()


@kernel("VAR_HANDLE")
def var_handle(*, container: str, shared_name: str) -> Array:
    handle = np.empty((), object)
    handle[()] = (container, shared_name)
    return handle


@kernel("READ_VARIABLE", values="untouched")
def read_variable(handle: Array, *, call: Call) -> Array:
    require(handle.item() in call.run.state.resources, f"the variable {handle.item()} is read before it is assigned")
    return call.run.state.resources[handle.item()]


@kernel("ASSIGN_VARIABLE", values="untouched")
def assign_variable(handle: Array, value: Array, *, call: Call) -> tuple[()]:
    # The value may be the caller's own array, and the state outlives the run.
    kept = call.run.state.resources[handle.item()] = value.copy()
    kept.flags.writeable = False
    return ()
