import pytest

from lite2onnx.backends import devices, session
from tests.support.graphs import copy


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

        def fake(name):
            return devices.Device(
                name, lambda: True, lambda _: [devices.Setup(devices.CPU_PROVIDER, name, optimize=False)]
            )

        monkeypatch.setattr(session, "open_session", open_session)
        monkeypatch.setattr(devices, "DEVICES", (*map(fake, faults), *[cpu] * with_cpu))

    return install
