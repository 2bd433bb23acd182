"""Keeping a quantized model's own input and output types around a graph that takes and gives real numbers."""

import threading
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import onnx

from lite2onnx.backends.session import Session, feed_names
from lite2onnx.model import Array
from lite2onnx.model.interface import TensorInfo
from lite2onnx.program import Program
from lite2onnx.translate.builder.encoding import Encoding


class QuantizedEdges:
    """Converts on the host, since not every GPU has 8-bit types. Further inputs and outputs pass as they are."""

    def __init__(
        self, session: Session, graph: onnx.ModelProto, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]
    ) -> None:
        self._session = session
        fed = feed_names(graph)
        self._inputs = _encodings(inputs, [value for value in graph.graph.input if value.name in fed])
        self._outputs = _encodings(outputs, graph.graph.output)
        self.result_names = session.result_names
        self.warm_up_runs = session.warm_up_runs
        self.placement = session.placement

    def run(self, arrays: Sequence[Array], cancel: threading.Event | None = None) -> list[Array]:
        inputs = list(arrays)
        for position, encoding in self._inputs.items():
            inputs[position] = encoding.decode(inputs[position])
        outputs = self._session.run(inputs, cancel)
        for position, encoding in self._outputs.items():
            outputs[position] = encoding.encode(outputs[position])
        return outputs

    def keep_state_in(self, values: dict[Hashable, Any]) -> None:
        self._session.keep_state_in(values)

    def reset(self) -> None:
        self._session.reset()

    def close(self) -> None:
        self._session.close()


def with_real_edges(program: Program) -> Program:
    """Unchanged if the host could not convert exactly: float32 does not hold every int32."""
    graph = program.entry.graph
    edges = [graph.tensors[index] for index in (*graph.inputs, *graph.outputs)]
    exact = [tensor.quantization.per_tensor and tensor.dtype.itemsize <= 2 for tensor in edges if tensor.quantization]
    return program.with_real_edges() if exact and all(exact) else program


def _encodings(infos: Sequence[TensorInfo], values: Sequence[onnx.ValueInfoProto]) -> dict[int, Encoding]:
    """By position, for those that are integers in the model and floats in the graph."""
    encodings = {}
    for position, (info, value) in enumerate(zip(infos, values, strict=False)):
        is_real = value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
        if is_real and info.scale is not None and np.issubdtype(info.dtype, np.integer):
            encodings[position] = Encoding(info.dtype, (info.scale,), (info.zero_point or 0,))
    return encodings
