"""Judging where a provider put the work."""

from types import SimpleNamespace

import onnx.parser
import pytest

from lite2onnx.backends.device import CPU_PROVIDER
from lite2onnx.backends.sessions.placement import objection_to_launches, survey


def graph_of(body):
    return onnx.parser.parse_graph(f"g (float[2] x, float[2] w) => (float[2] y) <int64 trips = {{1000}}> {{ {body} }}")


def placed(body, on_cpu=(), *, unlisted=(), compiles=False):
    """Each node is a part of its own."""
    graph = graph_of(body)
    parts = []
    for number, node in enumerate(graph.node):
        node.name = f"node {number}"
        if node.op_type not in unlisted:
            provider = CPU_PROVIDER if node.op_type in on_cpu else "GPU"
            parts.append(SimpleNamespace(ep_name=provider, get_nodes=lambda node=node: [node]))
    return survey(graph, SimpleNamespace(get_provider_graph_assignment_info=lambda: parts), compiles=compiles)


def layers(count):
    return "t0 = Relu(x) " + " ".join(f"c{k} = Conv(t{k}, w) t{k + 1} = Round(c{k})" for k in range(count))


def test_a_tail_on_the_cpu_crosses_once():
    placement = placed("c = Conv(x, w) r = Round(c) y = Sign(r)", {"Round", "Sign"})
    assert (placement.crossings, placement.returns, placement.refusal, placement.objection) == (1, 0, "", "")
    assert str(placement) == "2 of 3 nodes on the CPU"


@pytest.mark.parametrize("unlisted", [(), ("Conv",)], ids=["1.32", "1.24, which does not list channel-last nodes"])
def test_crossing_after_every_layer_is_objected_to(unlisted):
    placement = placed(layers(20), {"Round"}, unlisted=unlisted)
    assert (placement.crossings, placement.returns, placement.refusal) == (39, 19, "")
    assert placement.objection == "each run would cross between CPU and GPU 39 times, for Round"


def test_a_node_that_was_optimized_away_is_no_crossing():
    placement = placed("c = Conv(x, w) r = Round(c) i = Identity(r) y = Round(i)", {"Round"}, unlisted={"Identity"})
    assert placement.crossings == 1


def test_arithmetic_on_sizes_is_not_counted():
    placement = placed("s = Shape(x) t = Concat<axis = 0>(s, s) y = Reshape(x, t)", {"Concat"})
    assert (str(placement), placement.refusal) == ("", "")


@pytest.mark.parametrize(("body", "on_cpu"), [(layers(2), {"Conv"}), ("y = Round(x)", {"Round"})])
def test_a_session_whose_work_is_on_the_cpu_is_refused(body, on_cpu):
    assert "leave the work to the CPU" in placed(body, on_cpu).refusal


def test_half_of_a_light_model_on_the_cpu_is_only_objected_to():
    placement = placed("r = Relu(x) y = Round(r)", {"Round"})
    assert (placement.refusal, "1 of 2 nodes" in placement.objection) == ("", True)


def test_a_compiling_provider_is_judged_by_its_parts():
    assert "23 parts" in placed(layers(11), compiles=True).objection
    assert not placed(layers(11)).objection


def test_only_a_light_tail_may_stay_on_the_cpu():
    assert placed("c = Conv(x, w) r = Round(c) y = Add(r, c)", {"Round"}).light_tail == ("node 1", "node 2")
    assert placed(layers(2), {"Round"}).light_tail == ()


def test_a_long_loop_is_objected_to_even_if_it_is_written_out():
    assert "about 2,401 small launches" in objection_to_launches(graph_of(layers(1200)))
    assert not objection_to_launches(graph_of(layers(300)))
    step = "b (int64 i, bool c, float[2] a) => (bool c, float[2] d) { e = Relu(a) f = Neg(e) d = Abs(f) }"
    assert "about 3,001 small launches" in objection_to_launches(graph_of(f'y = Loop<body = {step}>(trips, "", x)'))
