"""lite2onnx and its peers behind one interface. Each imports what it needs only when it is used."""

import importlib.metadata
import importlib.util
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

Run: TypeAlias = Callable[[Sequence[Any]], Sequence[Any]]
"""Arrays in the model's order to arrays in the model's order, copies in and out included."""


class Tool(NamedTuple):
    package: str
    module: str
    load: Callable[[Path, Path, int], Run]
    """(the TFLite file, what `convert` made of it, threads)."""
    convert: Callable[[Path, Path], None] | None = None

    @property
    def version(self) -> str | None:
        """None if it is not installed."""
        return importlib.metadata.version(self.package) if importlib.util.find_spec(self.module) else None


def _convert_ours(model: Path, converted: Path) -> None:
    import lite2onnx

    lite2onnx.save(lite2onnx.convert(model), converted)


def _load_ours(model: Path, converted: Path, threads: int, **options: Any) -> Run:
    import lite2onnx

    runner = lite2onnx.Runner(model, device="cpu", threads=threads, **options)
    return lambda arrays: list(runner.run(*arrays).values())


def _load_litert(model: Path, converted: Path, threads: int) -> Run:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(model), num_threads=threads)  # XNNPACK is its default
    interpreter.allocate_tensors()
    inputs = [details["index"] for details in interpreter.get_input_details()]
    outputs = [details["index"] for details in interpreter.get_output_details()]

    def run(arrays: Sequence[Any]) -> list[Any]:
        for index, array in zip(inputs, arrays, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def _load_openvino(model: Path, converted: Path, threads: int) -> Run:
    import openvino

    # Left alone, it computes in bfloat16 where the CPU can. Pinning would slow the other tools' threads.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda arrays: list(request.infer(list(arrays)).values())


def _convert_tf2onnx(model: Path, converted: Path) -> None:
    import tf2onnx

    tf2onnx.convert.from_tflite(str(model), opset=18, output_path=str(converted))


def load_onnx(model: Path, converted: Path | bytes, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(converted, options, providers=["CPUExecutionProvider"])
    names = [value.name for value in session.get_inputs()]
    return lambda arrays: list(session.run(None, dict(zip(names, arrays, strict=True))))


TOOLS = {
    "lite2onnx": Tool("lite2onnx", "lite2onnx", _load_ours, _convert_ours),
    "lite2onnx-int8": Tool("lite2onnx", "lite2onnx", partial(_load_ours, precision="int8")),
    "LiteRT": Tool("ai-edge-litert", "ai_edge_litert", _load_litert),
    "OpenVINO": Tool("openvino", "openvino", _load_openvino),
    "tf2onnx": Tool("tf2onnx", "tf2onnx", load_onnx, _convert_tf2onnx),
}
