"""What `quantize=True` gains: each model's time on one thread, as a ratio to LiteRT's in float.

python -m bench.quantize MODELS
"""

import argparse
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import lite2onnx
from bench.measure import interleaved, machine
from bench.tools import TOOLS, load_onnx
from lite2onnx.options import Options
from lite2onnx.program import load
from lite2onnx.verification.probes import find_probes
from lite2onnx.verification.reference import ReferenceModel


def row(model: Path, seconds: float, *, with_files: bool) -> str:
    runner = lite2onnx.Runner(model, "cpu", threads=1, quantize=True)
    report = runner.quantization
    assert report is not None
    if not report.on_integers:
        return f"| {model.stem} | the float graph: {report} |"
    inputs = find_probes(ReferenceModel(load(model, Options())))[0].inputs
    calls: dict[str, Callable[[], object]] = {
        "LiteRT": partial(TOOLS["LiteRT"].load(model, model, 1), inputs),
        "float": partial(TOOLS["lite2onnx"].load(model, model, 1), inputs),
        "quantized": partial(runner.run, *inputs),
    }
    for quantize in (False, True) if with_files else ():
        graph = lite2onnx.convert(model, quantize=quantize).SerializeToString()
        calls["quantized file" if quantize else "float file"] = partial(load_onnx(model, graph, 1), inputs)
    times = {name: statistics.median(each) for name, each in interleaved(calls, seconds).items()}
    litert_ms = times.pop("LiteRT")
    ratios = " | ".join(f"{name} {ms / litert_ms:.2f}" for name, ms in times.items())
    return f"| {model.stem} | LiteRT {litert_ms:.2f} ms | {ratios} | {report} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=4, help="for each model")
    parser.add_argument("--files", action="store_true", help="also time plain files in a session of their own")
    arguments = parser.parse_args()
    print(machine())
    for model in arguments.models:
        print(row(model, arguments.seconds, with_files=arguments.files), flush=True)


if __name__ == "__main__":
    main()
