"""The flags that several commands share, besides those that `option_flags` makes."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lite2onnx import targets
from lite2onnx.cli.option_flags import choices
from lite2onnx.limits import Limits

_LIMIT_NAMES = [field.name for field in dataclasses.fields(Limits)]
_MULTIPLES = {"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40}

if TYPE_CHECKING:
    TargetName = targets.TargetName
else:
    TargetName = choices(targets.NAMES)

# readable=False: the reader says better than Click why a file cannot be read.
ModelFile = Annotated[Path, typer.Argument(metavar="FILE", readable=False, help="A .tflite, .task or .litertlm file.")]
Models = Annotated[
    list[str] | None, typer.Option("--model", metavar="NAME", help="Only this model of a bundle. Repeatable.")
]
Tolerance = Annotated[
    float | None,
    typer.Option("--tolerance", metavar="SHARE", help="The error allowed, as a share of an output's peak."),
]
Samples = Annotated[
    list[Path] | None,
    typer.Option("--samples", metavar="FILE", help="A picture, .npy or .npz file to check with. Repeatable."),
]
Threads = Annotated[int | None, typer.Option("--threads", metavar="N", min=1, help="CPU threads for each model.")]
Adapter = Annotated[
    str | None, typer.Option("--adapter", metavar="N|high-performance|low-power", help="Which GPU, of several.")
]
Limit = Annotated[
    list[str] | None,
    typer.Option("--limit", metavar="NAME=VALUE", help=f"Change one of {', '.join(_LIMIT_NAMES)}. Repeatable."),
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Do not keep or reuse the reference's work.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _count(meaning: str) -> object:
    return typer.Option(metavar="N", min=1, help=meaning)


def _threshold(meaning: str) -> object:
    return typer.Option(metavar="P", min=0, max=1, help=meaning)


# A tracker's.
NumHands = Annotated[int | None, _count("The most hands to find; by default 2.")]
NumPoses = Annotated[int | None, _count("The most bodies to find; by default 1.")]
NumFaces = Annotated[int | None, _count("The most faces to find; by default 1.")]
DetectEvery = Annotated[int, _count("Look for missing subjects once in N frames.")]
Mirrored = Annotated[bool, typer.Option("--mirrored", help="The input is a mirror image, as in a selfie.")]
MinDetection = Annotated[float, _threshold("The least score of a detection.")]
MinPresence = Annotated[float, _threshold("The presence that a subject must exceed.")]
MinTracking = Annotated[float, _threshold("The overlap above which a detection is already tracked.")]


def limits(settings: Sequence[str] | None) -> Limits:
    return Limits(**dict(map(_limit, settings or ())))


def adapter(text: str | None) -> int | Literal["high-performance", "low-power"] | None:
    match text:
        case None | "high-performance" | "low-power":
            return text
        case _ if text.isdecimal():
            return int(text)
    raise typer.BadParameter(f"{text!r} is not a number, high-performance or low-power", param_hint="--adapter")


def _limit(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"([\w-]+)=(\d[\d_,]{0,30})([KMGT]?)(?:i?B)?", text, re.IGNORECASE)
    if not match or (name := match[1].replace("-", "_")) not in _LIMIT_NAMES:
        wanted = f"a setting such as tensor_bytes=8G; the names are {', '.join(_LIMIT_NAMES)}"
        raise typer.BadParameter(f"{text!r} is not {wanted}", param_hint="--limit")
    number = int(re.sub(r"[_,]", "", match[2]))
    return name, number * _MULTIPLES[match[3].upper()]
