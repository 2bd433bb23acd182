"""How `convert` and `verify` show a model's interface and its `Report`."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from lite2onnx.cli import terminal
from lite2onnx.model.interface import Entry, TensorInfo, describe

if TYPE_CHECKING:
    import onnx

    from lite2onnx.conversion.quantizer import QuantizationReport
    from lite2onnx.runtime.verify import Report


def tensor_row(kind: str, info: TensorInfo) -> list[terminal.Part]:
    quantization = "" if info.scale is None else f"scale {info.scale:.6g}, zero point {info.zero_point}"
    return [(kind, "dim"), info.name, (describe(info.dtype, info.shape), "cyan"), quantization]


def distance(error: float, info: TensorInfo) -> str:
    if info.scale is None:
        return f"{error:.2g}"
    return "1 step" if error == 1 else f"{error:g} steps"


def differences(info: TensorInfo, report: "Report") -> str:
    parts = []
    if info.name in report.reordered:
        parts.append("near ties changed places")
    elif info.name in report.errors:
        parts.append(f"|diff| {distance(report.errors[info.name], info)}")
    is_quantized = info.scale is not None or any(report.quantization_errors.values())
    if is_quantized and info.name in report.quantization_errors:
        parts.append(f"{distance(report.quantization_errors[info.name], info)} from quantized")
    if report.quantization and info.name in report.quantization.distances:
        parts.append(f"{report.quantization.distances[info.name]:.1%} from float")
    return ", ".join(parts)


def show_interface(entry: Entry, graph: "onnx.ModelProto", report: "Report") -> list[TensorInfo]:
    """The inputs, outputs and state of `graph`, which lite2onnx made. Returns the outputs."""
    output_count = len(entry.outputs)
    state_count = len(graph.graph.output) - output_count
    input_count = len(graph.graph.input) - state_count
    inputs = {info.name: info for info in entry.inputs}
    rows = [tensor_row("input", _as_converted(inputs[value.name], value)) for value in graph.graph.input[:input_count]]
    outputs = list(map(_as_converted, entry.outputs, graph.graph.output))
    rows += [[*tensor_row("output", info), differences(info, report)] for info in outputs]
    for before, after in zip(graph.graph.input[input_count:], graph.graph.output[output_count:], strict=True):
        rows.append([*tensor_row("state", _info(before)), f"from output {after.name}"])
    terminal.table(rows)
    return outputs


def _info(value: "onnx.ValueInfoProto") -> TensorInfo:
    from onnx.helper import tensor_dtype_to_np_dtype

    tensor = value.type.tensor_type
    shape = tuple(dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim)
    return TensorInfo(value.name, shape, tensor_dtype_to_np_dtype(tensor.elem_type))


def _as_converted(source: TensorInfo, value: "onnx.ValueInfoProto") -> TensorInfo:
    """Its scale and zero point hold only as long as it keeps its type."""
    found = _info(value)
    if found.dtype == source.dtype:
        return replace(source, shape=found.shape)
    return replace(found, name=source.name)


def show_agreement(outputs: Iterable[TensorInfo], report: "Report") -> None:
    furthest = [info for info in outputs if report.errors.get(info.name) == report.max_diff]
    worst = distance(report.max_diff, furthest[0]) if furthest else "0"
    verified = ("  verified", "bold green")
    if report.stepwise:
        terminal.say(verified, f" on {report.device}, operator by operator: each agrees with the NumPy reference")
        if report.reordered:
            terminal.say("  end to end, rounding made candidates that score almost the same change places")
        else:
            terminal.say(f"  end to end, where rounding adds up, max |diff| {worst}")
    else:
        terminal.say(verified, f" on {report.device} against the NumPy reference: max |diff| {worst}")
    if report.drift:
        allowed = max(report.drift.values())
        note(f"only the outputs could be compared, and the model's own rounding moves them by up to {allowed:.2g}")
    if any(report.quantization_errors.values()):
        terminal.say('  the reference computed in float too; "from quantized" is how far the original model is')
    if report.quantization:
        _show_quantization(report.quantization)
    if report.unproven:
        names = ", ".join(map(repr, report.unproven))
        note(f"every input tried left {names} all zeros or NaN, which proves little; pass --samples of your own")


def _show_quantization(report: "QuantizationReport") -> None:
    if report.on_integers:
        source = "made-up pictures" if report.calibrated_on == "pictures" else "your samples"
        terminal.say(("  quantized", "bold green"), f" {len(report.on_integers)} convolutions, calibrated on {source}")
        terminal.say(
            f'  "from float" is the error on other inputs, within a budget of {report.budget:.1%} of the spread'
        )
    elif not report.in_float:
        note("nothing was quantized, since the model has no float convolutions")
    for reason, positions in report.in_float.items():
        note(f"{len(positions)} of its convolutions stayed in float: {reason}")
    if report.assumption:
        note(report.assumption)
    else:
        for name, (low, high) in report.input_ranges.items():
            note(f"in your samples, {name!r} goes from {low:g} to {high:g}; the file clips values far beyond that")


def note(message: str) -> None:
    terminal.say(("  note: ", "yellow"), message)
