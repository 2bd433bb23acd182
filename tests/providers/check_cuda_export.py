"""Exported trackers in the real CUDA provider, on stand-ins for NVIDIA's libraries that compute nothing."""

import mocktrace
import numpy as np
import pytest

from lite2onnx.tracking.choosing import open_tracker
from lite2onnx.tracking.export.checks import verifier
from tests.export.capturing import captured_on
from tests.tracking import people, toys


@pytest.mark.parametrize(
    ("task", "target", "smoothing"),
    [(lambda: people.task("gesture"), "portable", False), (toys.pose, "gpu", True), (toys.face, "gpu", True)],
    ids=["hands", "poses", "faces"],
)
def test_each_graph_is_whole_and_one_launch(tmp_path, monkeypatch, task, target, smoothing):
    monkeypatch.setattr(verifier, "SCENES", 1)
    with open_tracker(task(), count=2, smoothing=smoothing, device="cpu") as tracker:
        described = tracker.export(tmp_path, target=target, frame_size=(640, 480))
    for name, graph in described["graphs"].items():
        run = captured_on("cuda")(tmp_path / graph["file"])
        inputs = {name: np.zeros(edge["shape"], edge["type"]) for name, edge in graph["inputs"].items()}
        for _ in range(3):
            mocktrace.take()
            run(inputs)
        calls = [call for _, _, call, _ in mocktrace.take()]
        print(f"{name}: {len(calls)} calls")
        assert calls.count("cudaGraphLaunch") == 1
        assert not {"kernel", "cudnnBackendExecute", "STALE_SOURCE"} & set(calls)
