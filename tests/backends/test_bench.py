import pytest

from bench import gpu
from tests.hands import toy
from tests.support.environment import require_webgpu
from tests.support.networks import conv
from tests.support.tflite_writer import Graph, write


@pytest.mark.slow
def test_the_gpu_benchmark_tries_every_setup_beside_litert_and_times_a_tracker(tmp_path, capsys):
    require_webgpu()
    g = Graph()
    (path := tmp_path / "small.tflite").write_bytes(write(g.output(conv(g, g.input((1, 8, 8, 4)), 4, 4))))
    (task := tmp_path / "toy.task").write_bytes(toy.task())
    gpu.main([str(path), str(task), "--device", "webgpu", "--batches", "1", "2", "--seconds", "0.01"])
    table = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()]
    rows = [row for row in table if row[0] == "small"]
    ours = [row for row in rows if row[3] != "LiteRT"]
    assert [row[3] for row in ours] == (["cpu"] + ["webgpu"] * 8) * 2
    assert {(row[1], row[2]) for row in ours} == {(p, n) for p in ("float32", "float16") for n in "12"}
    assert [row[1:3] for row in rows if row not in ours] == [["float32", "1"], ["float16", "1"]]
    assert all(float(row[5]) > 0 and float(row[8]) < 0.05 for row in rows if row not in ours)
    assert all(float(row[5]) > 0 and float(row[8]) < 0.02 for row in ours)
    frames = [row for row in table if row[0] == "toy"]
    assert [row[1:3] for row in frames] == [["float32", "cpu"], ["float32", "webgpu"], ["float16", "webgpu"]]
    assert all(float(row[3]) > 0 for row in frames)
