"""The flags that several commands share, besides those that `option_flags` makes."""

import dataclasses
import re
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from lite2onnx.limits import Limits
from lite2onnx.options import InterfaceOptions


class LayoutChoice(StrEnum):
    NHWC = "nhwc"
    NCHW = "nchw"


_LIMIT_NAMES = [field.name for field in dataclasses.fields(Limits)]
_MULTIPLES = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}

# readable=False: the reader says better than Click why a file cannot be read.
ModelFile = Annotated[Path, typer.Argument(metavar="FILE", readable=False, help="A .tflite model or a .task bundle.")]
Models = Annotated[
    list[str] | None, typer.Option("--model", metavar="NAME", help="Only this model of a bundle. Repeatable.")
]
Signature = Annotated[str | None, typer.Option("--signature", metavar="KEY", help="Which signature to take.")]
Shapes = Annotated[
    list[str] | None,
    typer.Option("--shape", metavar="NAME=1,256,256,3", help="An input's shape; -1 leaves a size open. Repeatable."),
]
Outputs = Annotated[
    list[str] | None, typer.Option("--outputs", metavar="A,B", help="Keep only these outputs, in this order.")
]
Batch = Annotated[
    str | None, typer.Option("--batch", metavar="N|dynamic", help="Rebatch a model that was exported for one sample.")
]
Layout = Annotated[
    LayoutChoice | None,
    typer.Option("--layout", case_sensitive=False, help="With nchw, inputs and outputs of rank 4 are channel-first."),
]
Dequantize = Annotated[bool, typer.Option("--dequantize", help="Compute a quantized model in float.")]
Tolerance = Annotated[
    float | None,
    typer.Option("--tolerance", metavar="SHARE", help="The error allowed, as a share of an output's peak."),
]
Samples = Annotated[
    list[Path] | None,
    typer.Option("--samples", metavar="FILE", help="A .npy or .npz file with the inputs of one run. Repeatable."),
]
Threads = Annotated[int | None, typer.Option("--threads", metavar="N", min=1, help="CPU threads for each model.")]
Adapter = Annotated[
    str | None, typer.Option("--adapter", metavar="N|high-performance|low-power", help="Which GPU, of several.")
]
Limit = Annotated[
    list[str] | None,
    typer.Option("--limit", metavar="NAME=VALUE", help=f"Change one of {', '.join(_LIMIT_NAMES)}. Repeatable."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def interface(
    signature: str | None = None,
    shapes: Sequence[str] | None = None,
    outputs: Sequence[str] | None = None,
    batch: str | None = None,
    layout: LayoutChoice | None = None,
    dequantize: bool = False,
) -> InterfaceOptions:
    """Only what was given, because `verify` takes the rest from the converted model."""
    options = InterfaceOptions()
    if signature is not None:
        options["signature"] = signature
    if shapes:
        options["shapes"] = dict(map(_shape, shapes))
    if outputs:
        options["outputs"] = [name.replace(r"\,", ",") for text in outputs for name in re.split(r"(?<!\\),\s*", text)]
    if batch is not None:
        options["batch"] = _batch(batch)
    if layout is not None:
        options["layout"] = "nchw" if layout is LayoutChoice.NCHW else "nhwc"
    if dequantize:
        options["dequantize"] = True
    return options


def limits(settings: Sequence[str] | None) -> Limits:
    return Limits(**dict(map(_limit, settings or ())))


def adapter(text: str | None) -> int | Literal["high-performance", "low-power"] | None:
    match text:
        case None | "high-performance" | "low-power":
            return text
        case _ if text.isdecimal():
            return int(text)
    raise _mistake("--adapter", text, "a number, high-performance or low-power")


def _shape(text: str) -> tuple[str, list[int | None]]:
    name, _, listed = text.rpartition("=")
    sizes = re.split(r"\s*[,x]\s*", listed.strip("[]() "))
    if not name or not all(re.fullmatch(r"[1-9]\d{0,17}|-1|\?", size) for size in sizes):
        raise _mistake("--shape", text, "an input's name and sizes, such as input=1,256,256,3")
    return name, [int(size) if size.isdecimal() else None for size in sizes]


def _batch(text: str) -> int | Literal["dynamic"]:
    if text == "dynamic":
        return "dynamic"
    if not re.fullmatch(r"[1-9]\d{0,17}", text):
        raise _mistake("--batch", text, "a positive number or dynamic")
    return int(text)


def _limit(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"([\w-]+)=(\d[\d_,]{0,30})([KMGT]?)(?:i?B)?", text, re.IGNORECASE)
    if not match or (name := match[1].replace("-", "_")) not in _LIMIT_NAMES:
        raise _mistake("--limit", text, f"a setting such as tensor_bytes=8G; the names are {', '.join(_LIMIT_NAMES)}")
    number = int(re.sub(r"[_,]", "", match[2]))
    return name, number * _MULTIPLES[match[3].upper()]


def _mistake(flag: str, given: str, wanted: str) -> typer.BadParameter:
    return typer.BadParameter(f"{given!r} is not {wanted}", param_hint=flag)
