"""How `convert` and `verify` show a model's interface and its `Report`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from lite2onnx.cli import terminal
from lite2onnx.interface import Entry, TensorInfo, describe

if TYPE_CHECKING:
    import onnx

    from lite2onnx.runtime.verify import Report


def interface_of(entry: Entry, graph: "onnx.ModelProto") -> tuple[list[TensorInfo], list[TensorInfo]]:
    """The inputs and outputs with the shapes that they have in `graph`, which lite2onnx made. State is left out."""
    from lite2onnx.backends.session import shape_of

    def as_converted(infos: Iterable[TensorInfo], values: Iterable["onnx.ValueInfoProto"]) -> list[TensorInfo]:
        return [replace(info, shape=shape_of(value)) for info, value in zip(infos, values, strict=False)]

    return as_converted(entry.inputs, graph.graph.input), as_converted(entry.outputs, graph.graph.output)


def tensor_row(kind: str, info: TensorInfo) -> list[terminal.Part]:
    quantization = "" if info.scale is None else f"scale {info.scale:.6g}, zero point {info.zero_point}"
    return [(kind, "dim"), info.name, (describe(info.dtype, info.shape), "cyan"), quantization]


def distance(error: float, info: TensorInfo) -> str:
    if info.scale is None:
        return f"{error:.2g}"
    return "1 step" if error == 1 else f"{error:g} steps"


def differences(info: TensorInfo, report: "Report") -> str:
    parts = []
    if info.name in report.errors:
        parts.append(f"|diff| {distance(report.errors[info.name], info)}")
    if info.name in report.quantization_errors:
        parts.append(f"{distance(report.quantization_errors[info.name], info)} from quantized")
    return ", ".join(parts)


def show_interface(inputs: Iterable[TensorInfo], outputs: Iterable[TensorInfo], report: "Report") -> None:
    rows = [tensor_row("input", info) for info in inputs]
    rows += [[*tensor_row("output", info), differences(info, report)] for info in outputs]
    terminal.table(rows)


def show_agreement(outputs: Iterable[TensorInfo], report: "Report") -> None:
    furthest = [info for info in outputs if report.errors.get(info.name) == report.max_diff]
    worst = distance(report.max_diff, furthest[0]) if furthest else "0"
    verified = ("  verified", "bold green")
    if report.stepwise:
        terminal.say(verified, f" on {report.device}, operator by operator: each agrees with the NumPy reference")
        terminal.say(f"  end to end, where rounding and near ties add up, max |diff| {worst}")
    else:
        terminal.say(verified, f" on {report.device} against the NumPy reference: max |diff| {worst}")
    if report.drift:
        allowed = max(report.drift.values())
        note(f"only the outputs could be compared, and the model's own rounding moves them by up to {allowed:.2g}")
    if report.quantization_errors:
        terminal.say('  the reference computed in float too; "from quantized" is how far the original model is')
    if report.unproven:
        names = ", ".join(map(repr, report.unproven))
        note(f"every input tried left {names} all zeros or NaN, which proves little; pass --samples of your own")


def note(message: str) -> None:
    terminal.say(("  note: ", "yellow"), message)
