"""Writing ONNX files, with their weights in a second file where one would be too large."""

import math
import os
from pathlib import Path
from typing import Any

import onnx

from lite2onnx.files.atomic import Stage, staged

PROTOBUF_LIMIT = (1 << 31) - (64 << 20)
"""Weights beyond this go to a second file. The margin is for the graph itself."""
_SMALLEST_EXTERNAL = 1024
_ALIGNMENT = 4096  # a page, so that the weights can be mapped


def save(model: onnx.ModelProto, path: str | os.PathLike[str]) -> None:
    """Write `model` atomically. Over 2 GB, its weights go to a file beside it whose name ends in `.data`."""
    with staged() as stage:
        stage_model(stage, model, Path(path))


def stage_model(stage: Stage, model: onnx.ModelProto, path: Path) -> None:
    """Save `model` as one of several files that are written together."""
    if is_too_large(model):
        weights = path.parent / f"{path.name}.data"
        with stage.file(weights) as draft:
            model = with_external_weights(model, draft, weights.name)
    with stage.file(path) as draft:
        draft.write_bytes(model.SerializeToString(deterministic=True))


def is_too_large(model: onnx.ModelProto) -> bool:
    return sum(map(_byte_count, model.graph.initializer)) > PROTOBUF_LIMIT


def with_external_weights(model: onnx.ModelProto, path: Path, location: str) -> onnx.ModelProto:
    """Write the weights of `model` to `path`, and return a model that looks for them at `location`.

    onnx's own `save` would strip the caller's model, and copying that first would double its memory.
    """
    bare = onnx.ModelProto(**_fields(model, but="graph"))
    bare.graph.CopyFrom(onnx.GraphProto(**_fields(model.graph, but="initializer")))
    with path.open("wb") as file:
        for tensor in model.graph.initializer:
            data = tensor.raw_data
            if len(data) < _SMALLEST_EXTERNAL:
                bare.graph.initializer.append(tensor)
                continue
            file.write(bytes(-file.tell() % _ALIGNMENT))
            external = bare.graph.initializer.add(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims)
            external.raw_data = b""  # onnx sets a location only for a tensor that has this field
            onnx.external_data_helper.set_external_data(external, location, file.tell(), len(data))
            external.ClearField("raw_data")
            file.write(data)
    return bare


def _byte_count(tensor: onnx.TensorProto) -> int:
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
    return math.prod(tensor.dims) * int(dtype.itemsize)


def _fields(message: Any, but: str) -> dict[str, Any]:
    return {field.name: value for field, value in message.ListFields() if field.name != but}
