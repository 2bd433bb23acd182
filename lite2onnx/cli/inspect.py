"""`lite2onnx inspect`."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lite2onnx.cli import options, reports, terminal
from lite2onnx.cli.files import models_in, title
from lite2onnx.cli.option_flags import with_option_flags
from lite2onnx.cli.terminal import Part, count
from lite2onnx.errors import about
from lite2onnx.model import Shape
from lite2onnx.model.interface import TensorInfo

if TYPE_CHECKING:
    from lite2onnx.summary import Summary

_LABELS_SHOWN = 8


@with_option_flags(only=("signature", "shapes"))
def inspect(
    file: options.ModelFile,
    params: Annotated[bool, typer.Option("--params", help="List the weights too.")] = False,
    max_lines: Annotated[
        int | None, typer.Option("--max-lines", metavar="N", min=0, help="List at most N operators, and N weights.")
    ] = None,
    as_json: options.Json = False,
    models: options.Models = None,
    limit: options.Limit = None,
    *,
    given: dict[str, Any],
) -> None:
    """Show a model's interface, operators, weights and cost."""
    from lite2onnx.summary import Summary, summarize

    limits = options.limits(limit)
    summaries = {}
    with about(file):
        for name, data in models_in(file, models, limits).items():
            with about(name):
                summaries[name] = summarize(data, limits=limits, **given)
    if as_json:
        terminal.print_json(summaries.get("", Summary(models=summaries)).to_dict())
        return
    for position, (name, summary) in enumerate(summaries.items()):
        if position:
            terminal.say()
        terminal.say((title(file, name), "bold"))
        _show_interface(summary)
        _show_operators(summary, max_lines)
        _show_totals(summary)
        if params:
            _show_weights(summary, max_lines)
        _show_verdict(summary)


def _show_interface(summary: "Summary") -> None:
    tensors = [("input", info) for info in summary.inputs] + [("output", info) for info in summary.outputs]
    terminal.table([reports.tensor_row(kind, info) for kind, info in tensors])
    facts = list(summary.metadata.items())
    for key, signature in summary.signatures.items():
        takes = ", ".join(map(str, signature.inputs))
        gives = ", ".join(map(str, signature.outputs))
        facts.append(("signature", f"{key}({takes}) -> {gives}"))
    takes_pixels = {info.name for info in summary.inputs if info.dtype == "uint8"}
    for name, scaling in summary.normalization.items():
        if name in takes_pixels:  # its metadata is that of the float model which it was made of
            facts.append(("normalization", f"{name} takes uint8 pixels as they are"))
            continue
        mean = ", ".join(f"{number:g}" for number in scaling.mean)
        std = ", ".join(f"{number:g}" for number in scaling.std)
        facts.append(("normalization", f"{name} takes (pixel - mean) / std, with mean {mean} and std {std}"))
    attached = {info.labels for info in summary.outputs}
    for name, labels in summary.labels.items():
        if labels not in attached:
            facts.append(("labels", f"{name}, which fits no output for certain: {_first_of(labels)}"))
    if facts:
        terminal.say()
        terminal.table([(key, "dim"), value] for key, value in facts)
    for kind, info in tensors:
        if meaning := list(_meaning(info)):
            terminal.say()
            terminal.say((f"  {kind} ", "dim"), info.name)
            terminal.table([(f"  {key}", "dim"), value] for key, value in meaning)


def _meaning(info: TensorInfo) -> Iterator[tuple[str, str]]:
    if info.description:
        yield "meaning", " ".join(info.description.split())
    if info.labels:
        yield "labels", _first_of(info.labels)
    if info.sample_rate:
        yield "sample rate", f"{info.sample_rate:,} Hz"
    if info.tokenizer:
        yield "tokenizer", ", ".join(text if key == "kind" else f"{key} {text}" for key, text in info.tokenizer.items())


def _first_of(labels: Sequence[str]) -> str:
    rest = f", ... ({len(labels):,} in all)" if len(labels) > _LABELS_SHOWN else ""
    return ", ".join(labels[:_LABELS_SHOWN]) + rest


def _show_operators(summary: "Summary", max_lines: int | None) -> None:
    several_graphs = len({op.subgraph for op in summary.operators}) > 1
    rows: list[list[Part]] = [
        [
            (f"{op.subgraph}:{op.index}" if several_graphs else str(op.index), "dim"),
            op.name,
            (" ".join(map(_shape, op.output_shapes)), "cyan"),
            _number(op.parameters),
            ("?", "yellow") if op.not_counted else _number(op.macs),
            (op.not_counted, "yellow"),
        ]
        for op in summary.operators
        if not op.unpacks_weights
    ]
    _list(rows, ["#", "operator", "output", "parameters", "MACs"], {0, 3, 4}, max_lines)


def _show_totals(summary: "Summary") -> None:
    from lite2onnx.summary.results import Total

    rows: list[list[Part]] = [[name, *map(_number, astuple(total))] for name, total in summary.by_type.items()]
    totals = [f"{number:,}" for number in astuple(Total.of(summary.operators))]
    rows.append([(cell, "bold") for cell in ("total", *totals)])
    header = ["type", "count", "parameters", "MACs", "bias adds", "elementwise"]
    terminal.say()
    terminal.table(rows, header=header, right=range(1, 6))


def _show_weights(summary: "Summary", max_lines: int | None) -> None:
    rows: list[list[Part]] = [
        [(_shape(w.shape), "cyan"), w.dtype, f"{w.size:,}", f"{w.mean:.3g}", f"{w.std:.3g}", w.name]
        for w in summary.weights
    ]
    _list(rows, ["shape", "dtype", "size", "mean", "std", "name"], {2, 3, 4}, max_lines)
    stored = count(sum(weight.bytes for weight in summary.weights), "byte")
    parameters = count(summary.parameters, "parameter")
    terminal.say((f"  {parameters} in {count(len(rows), 'tensor')}, {stored}", "bold"))


def _show_verdict(summary: "Summary") -> None:
    terminal.say()
    for note in summary.notes:
        reports.note(note)
    for problem in summary.unsupported:
        terminal.say(("  cannot be converted: ", "bold red"), problem)
    if not summary.unsupported:
        terminal.say(("  every operator is supported", "green"))


def _list(rows: Sequence[list[Part]], header: list[str], right: set[int], max_lines: int | None) -> None:
    """With `max_lines`, the middle is left out: both ends of a network say more."""
    if not rows or max_lines == 0:
        return
    if max_lines is not None and len(rows) > max_lines:
        head = (max_lines + 1) // 2
        hidden = len(rows) - max_lines
        gap: list[Part] = [(f"... {hidden:,} more", "dim")]
        if 0 in right:  # a narrow column of numbers
            gap.insert(0, "")
        rows = [*rows[:head], gap, *rows[head + hidden :]]
    terminal.say()
    terminal.table(rows, header=header, right=right)


def _shape(shape: Shape | None) -> str:
    if shape is None:
        return "?"
    sizes = ("?" if size is None else str(size) for size in shape)
    return f"[{', '.join(sizes)}]"


def _number(number: int) -> str:
    return f"{number:,}" if number else ""
