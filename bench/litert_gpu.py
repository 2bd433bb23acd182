"""LiteRT's own GPU accelerator. It brings its own copy of WebGPU, so it gets a process to itself."""

import importlib.metadata
import multiprocessing
import os
import sys
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from bench.measure import interleaved


def version() -> str | None:
    try:
        return importlib.metadata.version("ai-edge-litert")
    except importlib.metadata.PackageNotFoundError:
        return None


class Refused(Exception):
    """LiteRT does not run the whole model on a GPU."""


class Accelerator:
    """A model on LiteRT's GPU. A run writes the inputs and reads every output back, as a Runner's does."""

    def __init__(self, path: Path, inputs: Mapping[str, np.ndarray], *, in_float32: bool) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, path, inputs, in_float32), daemon=True)
        self._process.start()
        theirs.close()
        self.outputs: dict[str, np.ndarray] = self._answer()

    def times_ms(self, seconds: float) -> list[float]:
        self._connection.send(seconds)
        return list(self._answer())

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _answer(self) -> Any:
        try:
            answer = self._connection.recv()
        except EOFError:
            answer = "its process crashed"
        if isinstance(answer, str):
            self.close()
            raise Refused(answer)
        return answer


def _serve(connection: Connection, path: Path, inputs: Mapping[str, np.ndarray], in_float32: bool) -> None:
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123 - its log would land in the middle of the tables
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
        os.dup2(nowhere.fileno(), sys.stderr.fileno())
    try:
        run = _load(path, inputs, in_float32)
        connection.send(run())
        while True:
            connection.send(interleaved({"run": run}, connection.recv(), burst=2)["run"])
    except Exception as error:
        connection.send(" ".join(str(error).split()) or type(error).__name__)


def _load(path: Path, inputs: Mapping[str, np.ndarray], in_float32: bool) -> Callable[[], dict[str, np.ndarray]]:
    from ai_edge_litert.compiled_model import CompiledModel
    from ai_edge_litert.options import GpuOptions, HardwareAccelerator, Options

    options = Options(HardwareAccelerator.GPU, gpu_options=GpuOptions(enforce_f32=in_float32))
    model = CompiledModel.from_file(str(path), options=options)
    signature = model.get_signature_by_index(0)
    sources = model.create_input_buffers(0)
    sinks = model.create_output_buffers(0)
    details = [sink.get_tensor_details() for sink in sinks]
    layouts = [(int(np.prod(each["shape"])), np.dtype(each["dtype"]).type) for each in details]

    def run() -> dict[str, np.ndarray]:
        for name, source in zip(signature["inputs"], sources, strict=True):
            source.write(inputs[name])
        model.run_by_index(0, sources, sinks)
        arrays = [sink.read(*layout) for sink, layout in zip(sinks, layouts, strict=True)]
        return dict(zip(signature["outputs"], arrays, strict=True))

    return run
