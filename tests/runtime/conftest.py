import pytest

from lite2onnx.backends import devices
from lite2onnx.backends.device import CPU_PROVIDER, Device, Setup
from lite2onnx.backends.sessions import session
from tests.support.graphs import copy


class Pretended(Device):
    """The CPU provider under another name."""

    gpu = ""

    def __init__(self, name):
        self.name = name

    def is_installed(self):
        return True

    def find_gpu(self):
        return self.gpu

    def setups(self, adapter):
        return [Setup(CPU_PROVIDER, self.name, optimize=False)]


@pytest.fixture
def pretend(monkeypatch):
    """Replace the devices by CPU sessions under other names, each with a fault in its graph or around its `run`."""
    real_open, cpu = session.open_session, devices.named("cpu")

    def install(*, with_cpu=True, **faults):
        def open_session(graph, setup, threads):
            if setup.note not in faults:
                return real_open(graph, setup, threads)
            graph = copy(graph)
            wrap = faults[setup.note](graph)
            opened, placement = real_open(graph, setup, threads)
            if callable(wrap):
                opened.run = wrap(opened.run)
            return opened, placement

        monkeypatch.setattr(session, "open_session", open_session)
        monkeypatch.setattr(devices, "DEVICES", (*map(Pretended, faults), *[cpu] * with_cpu))

    return install
