"""A short, seeded campaign. docs/untrusted-files.md describes the long one."""

import warnings

import pytest

from lite2onnx import Reference, convert
from tests.fuzz.campaign import campaign
from tests.fuzz.mutations import mutant
from tests.support.tflite_writer import Graph, write

COUNT = 2000
FAULTY_WORKER = """
import os, sys, time
for number in range(int(sys.argv[2]), int(sys.argv[3])):
    if number == 1: os._exit(9)
    if number == 3: time.sleep(600)
    print('{"fault": "KeyError"}' if number == 4 else '{"reached": "read"}', flush=True)
"""


@pytest.mark.slow
def test_mutants_end_in_our_own_errors():
    findings = campaign(seed=0, count=COUNT)
    assert findings.faults == {}
    assert findings.reached["refused"] < COUNT / 2, "most must get past the reader, or little else is tested"
    assert findings.reached["run"] > COUNT / 20


def test_a_mutant_follows_from_its_seed_and_number():
    assert mutant(3, 14)[0] == mutant(3, 14)[0] != mutant(4, 14)[0]


@pytest.mark.slow
def test_the_supervisor_notices_crashes_hangs_and_exceptions():
    findings = campaign(seed=0, count=6, worker=("-c", FAULTY_WORKER), patience=3)
    assert findings.faults == {1: "the process died with status 9", 3: "no answer in 3 s", 4: "KeyError"}
    assert findings.reached == {"read": 3}


def test_constants_that_overflow_raise_no_warning():
    g = Graph()
    data = write(g.output(g.op("FAKE_QUANT", g.input((2,)), min=-3e38, max=3e38, num_bits=8)))
    with warnings.catch_warnings(action="error"):
        assert convert(data).graph.node


def test_an_output_listed_very_often_gets_distinct_names():
    g = Graph()
    names = [info.name for info in Reference(write(g.output(*[g.input((1,), name="x")] * 5000))).outputs]
    assert (names[:3], len(set(names))) == (["x", "x_1", "x_2"], 5000)
