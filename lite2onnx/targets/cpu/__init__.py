"""A graph that is tuned for ONNX Runtime's CPU provider."""

import functools
import platform
from dataclasses import replace
from typing import Any, cast

import numpy as np

from lite2onnx.passes import canonical, fusion
from lite2onnx.targets.cpu import arg_max, schedule, transposes
from lite2onnx.targets.plain import PLAIN
from lite2onnx.translate.target import Target


@functools.cache
def for_cpu(block: int, *, signed_weights: bool = False, fuses_hard_sigmoid: bool = False) -> Target:
    """For a CPU on which the provider packs `block` channels together. The defaults suit any CPU and version."""
    return replace(
        PLAIN,
        name="cpu",
        unrolled_trips=128,
        passes=(*canonical.PASSES, *schedule.on_stored_weights(signed_weights=signed_weights), *fusion.PASSES),
        tuning=schedule.passes(block, signed_weights=signed_weights, fuses_hard_sigmoid=fuses_hard_sigmoid),
        rules={"ArgMax": arg_max.arg_max, "Transpose": transposes.transpose},
        signed_weights=signed_weights,
        signed_depthwise_weights=True,
    )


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
