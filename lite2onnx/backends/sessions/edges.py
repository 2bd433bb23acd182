"""Keeping a quantized model's own input and output types around a graph that takes and gives real numbers."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np
import onnx

from lite2onnx.model.interface import TensorInfo
from lite2onnx.translate.builder.qtype import QuantizedType
from lite2onnx.verification.sessions import Arrays, Session


class QuantizedEdges:
    """Converts on the host, since not every GPU has 8-bit types. Further inputs and outputs pass as they are."""

    def __init__(
        self, session: Session, inputs: Mapping[str, QuantizedType], outputs: Mapping[str, QuantizedType]
    ) -> None:
        self._session = session
        self._inputs = inputs
        self._outputs = outputs
        self.warm_up_runs = getattr(session, "warm_up_runs", 0)

    def run(self, inputs: Arrays, cancel: threading.Event | None = None) -> Arrays:
        real = {name: qtype.decode(inputs[name]) for name, qtype in self._inputs.items()}
        outputs = self._session.run(inputs | real, cancel)
        return outputs | {name: qtype.encode(outputs[name]) for name, qtype in self._outputs.items()}

    def close(self) -> None:
        self._session.close()


def with_model_types(
    session: Session, graph: onnx.ModelProto, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]
) -> Session:
    qtypes = _qtypes(inputs, graph.graph.input), _qtypes(outputs, graph.graph.output)
    return QuantizedEdges(session, *qtypes) if any(qtypes) else session


def _qtypes(infos: Sequence[TensorInfo], values: Sequence[onnx.ValueInfoProto]) -> dict[str, QuantizedType]:
    """Of the edges that are integers in the model and floats in the graph."""
    qtypes = {}
    for info, value in zip(infos, values, strict=False):
        is_real = value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
        if is_real and info.scale is not None and np.issubdtype(info.dtype, np.integer):
            qtypes[value.name] = QuantizedType(info.dtype, (info.scale,), (info.zero_point or 0,))
    return qtypes
