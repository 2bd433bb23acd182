"""What the rewrites need to know of this CPU."""

import functools
import platform
from typing import Any, cast

import numpy as np


@functools.cache
def channel_block() -> int:
    """ONNX Runtime packs 16 channels together with AVX-512, 8 on other x64 CPUs, and none elsewhere."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return 0
    extensions = cast(dict[str, Any], np.show_config(mode="dicts")).get("SIMD Extensions", {})
    return 16 if {"AVX512F", "X86_V4"} & {*extensions.get("baseline", ()), *extensions.get("found", ())} else 8
