"""Signatures share their variables. LiteRT's signature runners are the judge."""

import pickle
import warnings

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import lite2onnx
from lite2onnx.conversion import translate
from tests.operators.cases.control import accumulate, assign, handle, initializer
from tests.recurrent.graphs import while_loop
from tests.support.tflite_writer import Graph, write

X = np.float32([1, 2, 3])
DEVICES = ["cpu", "reference"]


def model(first=(0, 0, 0), writes_in_a_loop=False):
    """prefill: cache = x.  decode: x + cache.  add: cache += x."""
    graphs = [Graph(name) for name in ("prefill", "decode", "add")]
    prefill, decode, add = graphs
    if first:
        graphs.append(initializer(cache=np.float32(first)))
    for g in graphs[:3]:
        g.input((3,), name="x")
        if first:
            g.multi("CALL_ONCE", results=0, init_subgraph_index=3)

    def store(g, *values):
        assign(g, *values[-2:])
        return values[-2:]

    if writes_in_a_loop:
        while_loop(prefill, graphs, 1, [handle(prefill, "cache"), prefill.inputs[0]], store)
    else:
        store(prefill, handle(prefill, "cache"), prefill.inputs[0])
    prefill.output(prefill.op("NEG", prefill.inputs[0], shape=(3,)))
    cache = decode.op("READ_VARIABLE", handle(decode, "cache"), dtype="float32", shape=(3,))
    decode.output(decode.op("ADD", decode.inputs[0], cache, shape=(3,)))
    add.output(accumulate(add, handle(add, "cache"), add.inputs[0]))
    return write(*graphs, signatures={g.name: g for g in graphs[:3]})


def result(runner, x=X):
    (y,) = runner.run(x=x).values()
    return y.tolist()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("first", "order"),
    [
        ((0, 0, 0), "decode prefill decode add decode add prefill decode"),
        ((5, 6, 7), "decode add decode prefill decode"),
        (None, "prefill decode add add decode"),
    ],
)
def test_any_order_of_calls_gives_what_litert_gives(first, order, device):
    data = model(first)
    runner = lite2onnx.Runner(data, device)
    assert runner.signatures == ("prefill", "decode", "add")
    for _ in range(2):
        litert = Interpreter(model_content=data)
        calls = {key: litert.get_signature_runner(key) for key in runner.signatures}
        for step, key in enumerate(order.split()):
            (expected,) = calls[key](x=X + step).values()
            assert result(runner.signature(key), X + step) == expected.tolist()
        runner.signature("add").reset()


def test_opening_a_signature_leaves_the_variables_alone():
    runner = lite2onnx.Runner(model(), "cpu")
    runner.run(X)
    assert result(runner.signature("decode")) == [2, 4, 6]
    assert runner.signature("decode") is runner.signature("decode")
    assert runner.signature("prefill") is runner is runner.signature("decode").signature("prefill")


@pytest.mark.parametrize("device", DEVICES)
def test_a_variable_that_nothing_has_assigned_cannot_be_read(device):
    with pytest.raises(lite2onnx.InputError, match="cache"):
        lite2onnx.Runner(model(None), device).signature("decode").run(X)


@pytest.mark.parametrize("writes_in_a_loop", [False, True])
def test_separate_runners_stay_separate_and_say_so(writes_in_a_loop):
    data = model(writes_in_a_loop=writes_in_a_loop)
    with warnings.catch_warnings(action="error"):
        lite2onnx.Runner(data, "cpu", signature="prefill").run(X)
        lite2onnx.Runner(data, "cpu", signature="add").signature("decode")
    with pytest.warns(lite2onnx.VerificationWarning, match=r"'cache'.*runner.signature\('prefill'\)"):
        decode = lite2onnx.Runner(data, "cpu", signature="decode")
    assert result(decode) == [1, 2, 3]
    decode.signature("prefill").run(X)
    assert result(decode) == [2, 4, 6]


def test_a_graph_that_ignores_the_shared_variable_is_not_adopted(monkeypatch):
    def spoiled(program, target):
        graph = translate(program, target)
        for node in graph.graph.node:
            if node.op_type == "Add":
                node.op_type = "Sub"  # the same, as long as the cache is zeros
        return graph

    runner = lite2onnx.Runner(model(), "cpu")
    monkeypatch.setattr("lite2onnx.runtime.trials.translate", spoiled)
    with pytest.raises(lite2onnx.DeviceError):
        runner.signature("decode")


def test_closing_pickling_and_a_wrong_key():
    with lite2onnx.Runner(model(), "cpu", outputs=None, shapes={"x": (3,)}) as runner:
        with pytest.raises(lite2onnx.InputError, match="no signature 'encode'"):
            runner.signature("encode")
        with runner.signature("add") as add:
            add.run(X)
            assert result(pickle.loads(pickle.dumps(add))) == [1, 2, 3]
        add = runner.signature("add")
        assert result(add) == [2, 4, 6]
    with pytest.raises(lite2onnx.Lite2OnnxError, match="closed"):
        add.run(X)
