"""Forks, and threads that outlive the main one. Each runs in a process of its own, where a hang can be caught."""

import os
import subprocess
import sys

import pytest

from tests.support.environment import ROOT, require_webgpu

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="needs a fork that is safe to use")


def printed_by(script):
    header = "import os, sys, lite2onnx, numpy as np\nfrom tests.support.networks import *\n"
    environment = os.environ | {"PYTHONWARNINGS": "ignore::DeprecationWarning"}  # Python's own, about fork
    command = [sys.executable, "-u", "-c", header + script]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@needs_fork
def test_a_forked_child_runs_on_with_its_state_then_closes_and_exits():
    script = """
used, closed, forgotten = (lite2onnx.Runner(accumulator(), "cpu", threads=2) for _ in range(3))
def step():
    print(*used.run(np.ones((1, 3), np.float32)).popitem()[1][0, :1])
step()
if not os.fork():
    step()
    step()
    used.close()
    closed.close()
    sys.exit()
print(os.wait()[1])
step()
"""
    assert printed_by(script) == ["1.0", "2.0", "3.0", "0", "2.0"]


@needs_fork
def test_a_forked_child_is_told_at_once_that_the_gpu_stayed_behind():
    require_webgpu()
    script = """
runner = lite2onnx.Runner(detector(), "webgpu")
if not os.fork():
    try:
        runner.run(noise(1, 12, 10, 3))
    except lite2onnx.DeviceError as error:
        print("spawn" in str(error))
    runner.close()
    fresh = lite2onnx.Runner(detector())
    print(fresh.device, "forked" in fresh.attempts[-2].reason)
    sys.exit()
print(os.wait()[1], *runner.run(noise(1, 12, 10, 3)))
"""
    assert printed_by(script) == ["True", "cpu True", "0 boxes scores"]


def test_a_worker_serves_a_thread_that_outlives_the_main_one():
    script = """
import threading
from lite2onnx.backends.sessions.worker import Worker
worker = Worker()
def late():
    threading.main_thread().join()
    print(worker.call(lambda: "served"))
threading.Thread(target=late).start()
"""
    assert printed_by(script) == ["served"]


@needs_fork
@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_a_child_that_is_forked_while_another_thread_runs_does_not_wait_for_it(device):
    script = f"""
import signal, threading
runner = lite2onnx.Runner(accumulator(), {device!r}, threads=1)
x = np.ones((1, 3), np.float32)
is_inside, may_leave = threading.Event(), threading.Event()

class Stall:
    def is_set(self):
        is_inside.set()
        return not may_leave.wait()

thread = threading.Thread(target=lambda: runner.run(x, cancel=Stall()))
thread.start()
is_inside.wait()
if not os.fork():
    signal.alarm(30)
    print(*runner.run(x).popitem()[1][0, :1])
    runner.close()
    os._exit(0)
print(os.wait()[1])
may_leave.set()
"""
    assert printed_by(script) == ["1.0", "0"]
