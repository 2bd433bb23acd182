"""Intel's OpenVINO, on the CPU."""

import sys
from collections.abc import Callable, Sequence

from lite2onnx.model import Array


def load(path: str, inputs: Sequence[str], outputs: Sequence[str]) -> Callable[[Sequence[Array]], list[Array]]:
    # Importing OpenVINO reports to Intel, unless this package is missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    # It would otherwise compute in bfloat16 or float16 on CPUs that have them.
    model = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda arrays: list(model(dict(zip(inputs, arrays, strict=True))).values())
