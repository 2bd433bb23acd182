"""Run models through lite2onnx, LiteRT, OpenVINO and tf2onnx, side by side on the CPU.

    python -m bench.compare MODEL_OR_FOLDER... [--threads 1 2] [--json results.json] [--chart results.svg]

A peer that is not installed is skipped. Ratios are to LiteRT's time in the same run; lower is faster.
The tool `lite2onnx-int8`, which runs only if `--tools` names it, is a Runner with `precision="int8"`.
"""

import argparse
import json
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from rich.console import Console
from rich.table import Table

import lite2onnx
from bench.cold import Cost, in_fresh_process
from bench.measure import interleaved, machine
from bench.tools import TOOLS, Run, load_onnx
from lite2onnx.options import Options
from lite2onnx.program import load
from lite2onnx.verification.probes import find_probes
from lite2onnx.verification.reference import ReferenceModel

BASELINE = "LiteRT"
USUAL_TOOLS = [name for name in TOOLS if name != "lite2onnx-int8"]


@dataclass
class Row:
    model: str
    kind: str
    tool: str
    threads: int
    median_ms: float
    p95_ms: float
    ratio: float | None
    max_diff: float | None
    """From the NumPy reference; None if the outputs have other shapes."""
    gmac_per_second: float
    convert: Cost | None
    first_result: Cost | None


def matrix_product_rate(threads: int, size: int = 1024) -> float:
    """GMAC/s of a large float32 product in ONNX Runtime: the ceiling for float models."""
    matrix = np.random.default_rng(0).random((size, size), np.float32)
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, matrix.shape) for name in "xy")
    product = helper.make_node("MatMul", ["x", "w"], ["y"])
    graph = helper.make_graph([product], "rate", [x], [y], [numpy_helper.from_array(matrix, "w")])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    run = load_onnx(Path(), model.SerializeToString(), threads)
    return size**3 / statistics.median(interleaved({"": lambda: run([matrix])}, 1)[""]) / 1e6


def seeded_inputs(reference: lite2onnx.Reference) -> list[Any]:
    rng = np.random.default_rng(0)
    arrays = []
    for info in reference.inputs:
        shape = [size or 1 for size in info.shape]
        values = rng.random(shape) if info.dtype.kind == "f" else rng.integers(0, 256 if info.scale else 2, shape)
        arrays.append(values.astype(info.dtype))
    return arrays


def valid_inputs(model: Path, reference: lite2onnx.Reference) -> tuple[list[Any], list[Any]]:
    """With their outputs. Where noise will not do, as for a sample rate, verification's first probe does."""
    inputs = seeded_inputs(reference)
    try:
        return inputs, list(reference.run(*inputs).values())
    except lite2onnx.InputError:
        probe = find_probes(ReferenceModel(load(model, Options())))[0]
        return probe.inputs, probe.expected


def max_diff(actual: Sequence[Any], expected: Sequence[Any]) -> float | None:
    if [np.shape(a) for a in actual] != [b.shape for b in expected]:
        return None
    return max(float(np.abs(a.astype(float) - b).max(initial=0)) for a, b in zip(actual, expected, strict=True))


def measure(model: Path, tools: Sequence[str], args: argparse.Namespace, scratch: Path, log: Console) -> Iterator[Row]:
    reference = lite2onnx.Reference(model)
    macs = lite2onnx.summarize(model).macs
    inputs, expected = valid_inputs(model, reference)
    np.savez(scratch / "inputs.npz", *inputs)

    converted = {name: scratch / f"{name}.onnx" for name in tools}
    conversions = {}
    starts = {}
    for name in tools:
        if TOOLS[name].convert:
            conversions[name] = in_fresh_process("convert", name, model, converted[name])
        # A first try in a process of its own also keeps a peer's crash out of this one.
        if start := in_fresh_process("start", name, model, converted[name], scratch / "inputs.npz"):
            starts[name] = start
        else:
            log.print(f"{model.stem}: {name} cannot run it")

    for threads in args.threads if starts else ():
        runs: dict[str, Run] = {name: TOOLS[name].load(model, converted[name], threads) for name in starts}
        errors = {name: max_diff(run(inputs), expected) for name, run in runs.items()}
        times = interleaved({name: partial(run, inputs) for name, run in runs.items()}, args.seconds)
        medians = {name: statistics.median(samples) for name, samples in times.items()}
        for name, median in medians.items():
            yield Row(
                model=model.stem,
                kind=kind_of(model, reference),
                tool=name,
                threads=threads,
                median_ms=median,
                p95_ms=float(np.percentile(times[name], 95)),
                ratio=median / medians[BASELINE] if BASELINE in medians else None,
                max_diff=errors[name],
                gmac_per_second=macs / median / 1e6,
                convert=conversions.get(name),
                first_result=starts[name],
            )


def kind_of(model: Path, reference: lite2onnx.Reference) -> str:
    """Models with quantized inputs or outputs are one kind, and the others go by their folder."""
    if any(info.scale for info in reference.inputs + reference.outputs):
        return "quantized"
    return model.resolve().parent.name


def geometric_means(rows: Sequence[Row]) -> Iterator[str]:
    """Peers fail on some models, so ours is given beside each over the same ones."""
    for kind, threads in sorted({(row.kind, row.threads) for row in rows}):
        ratios: dict[str, dict[str, float]] = {name: {} for name in TOOLS}
        for row in rows:
            if row.kind == kind and row.threads == threads and row.ratio:
                ratios[row.tool][row.model] = row.ratio
        for name, by_model in ratios.items():
            if name == BASELINE or not by_model:
                continue
            line = f"{kind}, {threads} thread(s), {name}: "
            line += f"{statistics.geometric_mean(by_model.values()):.2f} over {len(by_model)} models"
            line += f", at worst {max(by_model.values()):.2f}"
            ours = [ratio for model, ratio in ratios["lite2onnx"].items() if model in by_model]
            if name != "lite2onnx" and ours:
                line += f" (lite2onnx on those: {statistics.geometric_mean(ours):.2f})"
            yield line


def table(rows: Sequence[Row], rates: dict[int, float]) -> Table:
    headings = "model,tool,threads,ms,p95,ratio,max |diff|,GMAC/s,of ceiling,convert,first result"
    result = Table(*headings.split(","), box=None)
    for row in rows:
        result.add_row(
            row.model,
            row.tool,
            str(row.threads),
            f"{row.median_ms:.3g}",
            f"{row.p95_ms:.3g}",
            "" if row.ratio is None else f"{row.ratio:.2f}",
            "other shapes" if row.max_diff is None else f"{row.max_diff:.1g}",
            f"{row.gmac_per_second:.0f}",
            f"{row.gmac_per_second / rates[row.threads]:.0%}",
            described(row.convert),
            described(row.first_result),
        )
    return result


def described(cost: Cost | None) -> str:
    if cost is None:
        return ""
    if cost.peak_mb is None:
        return f"{cost.seconds:.1f} s"
    return f"{cost.seconds:.1f} s, {cost.peak_mb:.0f} MB"


def models_in(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        yield from sorted(path.rglob("*.tflite")) if path.is_dir() else [path]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=USUAL_TOOLS)
    parser.add_argument("--seconds", type=float, default=4, help="for each model and thread count")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--chart", type=Path, help="needs matplotlib")
    args = parser.parse_args()
    console = Console(markup=False, highlight=False, width=160)
    versions = {name: version for name in args.tools if (version := TOOLS[name].version)}
    for name in args.tools:
        console.print(f"{name} {versions[name]}" if name in versions else f"{name} is not installed: skipped")

    rows: list[Row] = []
    for model in models_in(args.paths):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            try:
                rows += measure(model, list(versions), args, Path(scratch), console)
            except lite2onnx.Lite2OnnxError as error:
                console.print(f"{model.stem}: skipped, {error}")
    rates = {threads: matrix_product_rate(threads) for threads in args.threads}
    console.print(table(rows, rates), machine(), *geometric_means(rows), sep="\n")
    console.print("matrix product:", ", ".join(f"{rate:.0f} GMAC/s on {n} thread(s)" for n, rate in rates.items()))
    results = {
        "machine": machine(),
        "versions": versions,
        "matrix_gmac_per_second": rates,
        "rows": list(map(asdict, rows)),
    }
    if args.json:
        args.json.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
    if args.chart:
        from bench.chart import draw

        draw(results, args.chart)


if __name__ == "__main__":
    main()
