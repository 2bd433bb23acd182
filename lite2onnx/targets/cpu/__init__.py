"""A graph that is tuned for ONNX Runtime's CPU provider."""

import functools
import platform
from dataclasses import replace
from typing import Any, cast

import numpy as np

from lite2onnx.program import Program
from lite2onnx.targets import equivalents
from lite2onnx.targets.cpu import arg_max, transposes
from lite2onnx.targets.cpu.schedule import passes
from lite2onnx.targets.plain import PLAIN
from lite2onnx.translate.target import Target


@functools.cache
def for_cpu(block: int, *, signed_weights: bool = False, fuses_hard_sigmoid: bool = False) -> Target:
    """For a CPU on which the provider packs `block` channels together. The defaults suit any CPU and version."""
    return replace(
        PLAIN,
        name="cpu",
        unrolled_trips=128,
        passes=passes(block, signed_weights=signed_weights, fuses_hard_sigmoid=fuses_hard_sigmoid),
        rules={
            "ArgMax": arg_max.arg_max,
            "GridSample": equivalents.grid_sample,  # the kernel works out each point again for every channel
            "Transpose": transposes.transpose,
        },
        int8_products=True,
        signed_weights=signed_weights,
        signed_depthwise_weights=True,
    )


def _without_int8_products(program: Program) -> Program:
    if program.options.precision != "int8":
        return program
    return replace(program, options=replace(program.options, precision="float32"))


CPU_FALLBACK = replace(PLAIN, prepare=_without_int8_products, integer_state=True)
"""What a Runner tries if the tuned graph disagrees."""


def for_this_cpu() -> Target:
    return for_cpu(channel_block())


@functools.cache
def channel_block() -> int:
    """ONNX Runtime packs 16 channels together with AVX-512, 8 on other x64 CPUs, and none elsewhere."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return 0
    extensions = cast(dict[str, Any], np.show_config(mode="dicts")).get("SIMD Extensions", {})
    available = {*extensions.get("baseline", ()), *extensions.get("found", ())}
    return 16 if available & {"AVX512F", "X86_V4"} else 8
