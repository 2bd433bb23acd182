import pytest

from bench import gpu
from tests.support.environment import require_webgpu
from tests.support.networks import conv
from tests.support.tflite_writer import Graph, write


@pytest.mark.slow
def test_the_gpu_benchmark_tries_every_way_precision_and_batch(tmp_path, capsys):
    require_webgpu()
    g = Graph()
    (path := tmp_path / "small.tflite").write_bytes(write(g.output(conv(g, g.input((1, 8, 8, 4)), 4, 4))))
    gpu.main([str(path), "--device", "webgpu", "--batches", "1", "2", "--seconds", "0.01"])
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines() if "| small" in line]
    assert [row[3] for row in rows] == (["cpu"] + ["webgpu"] * 6) * 2
    assert {(row[1], row[2]) for row in rows} == {(p, n) for p in ("float32", "float16") for n in "12"}
    assert all(float(row[5]) > 0 and float(row[8]) < 0.02 for row in rows)
