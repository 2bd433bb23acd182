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

    inputs, outputs = (
        [replace(info, shape=shape_of(value)) for info, value in zip(infos, values, strict=False)]
        for infos, values in ((entry.inputs, graph.graph.input), (entry.outputs, graph.graph.output))
    )
    return inputs, outputs


def tensor_row(kind: str, info: TensorInfo) -> list[terminal.Part]:
    quantization = "" if info.scale is None else f"scale {info.scale:.6g}, zero point {info.zero_point}"
    return [(kind, "dim"), info.name, (describe(info.dtype, info.shape), "cyan"), quantization]


def distance(error: float, info: TensorInfo) -> str:
    return f"{error:.2g}" if info.scale is None else f"{error:g} step{'' if error == 1 else 's'}"


def differences(info: TensorInfo, report: "Report") -> str:
    kinds = ("|diff| {}", report.errors), ("{} from quantized", report.quantization_errors)
    return ", ".join(text.format(distance(errors[info.name], info)) for text, errors in kinds if info.name in errors)


def show_interface(inputs: Iterable[TensorInfo], outputs: Iterable[TensorInfo], report: "Report") -> None:
    rows = [tensor_row("input", info) for info in inputs]
    terminal.table(rows + [[*tensor_row("output", info), differences(info, report)] for info in outputs])


def show_agreement(outputs: Iterable[TensorInfo], report: "Report") -> None:
    worst = next((distance(report.max_diff, i) for i in outputs if report.errors.get(i.name) == report.max_diff), "0")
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
        note(f"every input tried left {names} blank, which proves little; pass --samples of your own")


def note(message: str) -> None:
    terminal.say(("  note: ", "yellow"), message)
