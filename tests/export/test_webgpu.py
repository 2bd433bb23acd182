"""Exports with a fixed size are whole on WebGPU, and a replay of their captured commands follows each new frame."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lite2onnx.tracking.choosing import open_tracker
from tests.export.capturing import captured_on
from tests.export.host import Host
from tests.hands import recordings, toy
from tests.support.environment import require_webgpu
from tests.tracking import people, toys

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("few_scenes")]


def assert_same_as_on_the_cpu(task, frames, folder, target, **options):
    require_webgpu()
    with open_tracker(task, device="cpu", cache=True, **options) as tracker:
        tracker.export(folder, target=target, frame_size=frames[0].shape[1::-1])
    on_gpu, on_cpu = Host(folder, captured_on("webgpu")), Host(folder)
    results = []
    for frame in frames:
        on_cpu.state = {name: array.copy() for name, array in on_gpu.state.items()}
        found, expected = on_gpu.track(frame), on_cpu.track(frame)
        for name, wanted in vars(expected).items():
            if wanted.dtype.kind == "f":
                assert_allclose(getattr(found, name), wanted, atol=0.01 * abs(wanted).max(initial=0), err_msg=name)
            else:
                assert getattr(found, name).tolist() == wanted.tolist(), name
        distances = np.linalg.norm((found.pixels - expected.pixels)[..., :2], axis=-1)
        print(f"{len(found)} found, up to {distances.max(initial=0):.3f} px from the CPU's")
        assert distances.max(initial=0) < 0.5
        results.append(found)
    return results


def test_hands_with_gestures(tmp_path):
    frames = [frame.image for frame in recordings.two_hand_clip()[7:10]]
    results = assert_same_as_on_the_cpu(people.task("gesture"), frames, tmp_path, "portable", count=2)
    assert [found.ids.tolist() for found in results] == [[0], [0, 1], [0, 1]]


def test_a_tracker_on_the_gpu_is_exported_and_verified_there(tmp_path):
    require_webgpu()
    with open_tracker(toy.task(), device="webgpu") as tracker:
        verified = tracker.export(tmp_path, device="gpu", samples=[toy.scene((40, 50, toy.RIGHT))])["verified"]
    assert (verified["device"] != "cpu", verified["subjects"]) == (True, 1)


@pytest.mark.parametrize(
    ("task", "target", "options"),
    [(toys.pose, "gpu", {"masks": True, "count": 1}), (toys.face, "portable", {"bgr": True, "count": 2})],
)
def test_the_other_stages(tmp_path, task, target, options):
    frames = [toy.scene(), toy.scene((40, 50, toy.RIGHT)), toy.scene((42, 49, toy.RIGHT))]
    results = assert_same_as_on_the_cpu(task(), frames, tmp_path, target, smoothing=True, mirrored=True, **options)
    assert list(map(len, results)) == [0, 1, 1]
