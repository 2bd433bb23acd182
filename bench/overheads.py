"""What lite2onnx itself costs: a call, memory over many calls, start-up, and conversion as models grow.

python -m bench.overheads hand_landmarker.task
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import lite2onnx
from bench.measure import interleaved, machine, memory_mb
from bench.tools import load_onnx
from lite2onnx.model import Array
from tests.support.tflite_writer import Graph, write

_FIRST_RESULT = """
import sys, numpy as np, lite2onnx
runner = next(iter(lite2onnx.Runner.from_task(sys.argv[1]).values()))
runner.run(*(np.zeros([size or 1 for size in info.shape], info.dtype) for info in runner.inputs))
"""
_CONVERSION = """
import sys, time, onnx, lite2onnx
from bench.measure import peak_memory_mb
convert, before, begun = lite2onnx.convert, peak_memory_mb() or 0, time.perf_counter()
convert(sys.argv[1], target=sys.argv[2])
print(time.perf_counter() - begun, (peak_memory_mb() or 0) - before)
"""


def network(blocks: int, channels: int) -> bytes:
    """Residual blocks of three operators each."""
    rng = np.random.default_rng(0)
    g = Graph()
    x = g.input((1, 4, 4, channels))
    for _ in range(blocks):
        kernel = rng.standard_normal((channels, 1, 1, channels), np.float32) / channels
        y = g.op("CONV_2D", x, kernel, np.zeros(channels, np.float32), padding="SAME", stride_h=1, stride_w=1)
        x = g.op("PRELU", g.op("ADD", x, y), rng.random((1, 1, channels), np.float32))
    return bytes(write(g.output(x)))


def call_overhead() -> None:
    model = network(1, 16)
    x = np.ones((1, 4, 4, 16), np.float32)
    runner = lite2onnx.Runner(model, device="cpu", threads=1)
    bare = load_onnx(Path(), lite2onnx.convert(model, target="cpu").SerializeToString(), 1)
    times = interleaved({"runner": lambda: runner.run(x), "bare": lambda: bare([x])}, 2, burst=200)
    ours, theirs = (1000 * statistics.median(times[name]) for name in ("runner", "bare"))
    print(f"a call: {ours:.1f} us through Runner.run, {theirs:.1f} us bare, {ours - theirs:.1f} us added")
    before = memory_mb()
    for _ in range(100_000):
        runner.run(x)
    print(f"memory: {before} MB before 100,000 calls, {memory_mb()} MB after")


def interpreter_overhead() -> None:
    """`set_tensor` must copy, as LiteRT's does, so what it adds grows with the input."""
    for shape in ((1, 4, 4, 16), (1, 224, 224, 3)):
        g = Graph()
        model = bytes(write(g.output(g.op("SLICE", g.input(shape), [0, 0, 0, 0], [1, 4, 4, 3]))))
        x = np.ones(shape, np.float32)
        runner = lite2onnx.Runner(model, device="cpu", threads=1)
        interpreter = lite2onnx.Interpreter(model_content=model, num_threads=1, device="cpu")
        interpreter.allocate_tensors()
        (output,) = interpreter.get_output_details()
        invoke = partial(_invoke, interpreter, x, output["index"])
        times = interleaved({"runner": partial(runner.run, x), "interpreter": invoke}, 1, burst=200)
        added = 1000 * (statistics.median(times["interpreter"]) - statistics.median(times["runner"]))
        print(f"set_tensor, invoke and get_tensor on {x.nbytes / 1000:.0f} kB: {added:.1f} us more than Runner.run")


def _invoke(interpreter: lite2onnx.Interpreter, x: Array, output: int) -> Array:
    interpreter.set_tensor(0, x)
    interpreter.invoke()
    return interpreter.get_tensor(output)


def start_up(task: Path) -> None:
    seconds = []
    for _ in range(5):
        begun = time.perf_counter()
        subprocess.run([sys.executable, "-c", _FIRST_RESULT, str(task)], check=True)
        seconds.append(time.perf_counter() - begun)
    print(f"from_task to a first result, as a whole process: {statistics.median(seconds):.2f} s")


def growth() -> None:
    sizes = {"operators": ((300, 16), (3000, 16)), "weights": ((5, 1024), (5, 3248))}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.tflite")
        for what, pair in sizes.items():
            for blocks, channels in pair:
                size = path.write_bytes(network(blocks, channels))
                costs = []
                for target in ("plain", "cpu"):
                    command = [sys.executable, "-c", _CONVERSION, str(path), target]
                    seconds, megabytes = min([*map(float, subprocess.check_output(command).split())] for _ in range(3))
                    costs.append(f"{target} {seconds:.2f} s, {megabytes:.0f} MB")
                print(f"more {what}: {3 * blocks} operators, {size / 1e6:.1f} MB: {'; '.join(costs)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path)
    task = parser.parse_args().task
    print(machine())
    call_overhead()
    interpreter_overhead()
    start_up(task)
    growth()


if __name__ == "__main__":
    main()
