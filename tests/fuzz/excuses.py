"""Mutants that `verify` is right to reject, and that no translation could pass. They are counted apart."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

import lite2onnx
from lite2onnx.options import Options
from lite2onnx.program import load
from lite2onnx.reader import read_model
from lite2onnx.verification.arguments import fits
from lite2onnx.verification.probes import find_probes
from lite2onnx.verification.reference import ReferenceModel
from tests.support.tflite_writer import pack

HUGE = 1e18
"""The product of two such floats is near the end of float32."""
HUGE_IN_FLOAT16 = 256
HUGE_BIAS = 2**31 - 2**24
"""A sum of products takes this beyond an int32 accumulator, in LiteRT too."""


def excuse(data, options, limits):
    """Why the model's results may differ from the reference's, or None."""
    model = read_model(data, limits)
    if any(_overflows(graph) for graph in model.subgraphs):
        return "overflows"
    plain = _without_declared_shapes(data)
    try:
        graph = lite2onnx.convert(plain, limits=limits, **options)
    except lite2onnx.UnsupportedError:  # only a declared shape gives some result its rank, or `batch` its sizes
        return "false shapes" if _contradicts_declared_shapes(data, limits) else None
    report = lite2onnx.verify(plain, graph, limits=limits)
    # An ONNX result has one rank, so axes that give another at run time end the run.
    stops_rightly = report.reason.startswith("the run failed") and _contradicts_declared_shapes(data, limits)
    return "false shapes" if report.ok or stops_rightly else None


def _contradicts_declared_shapes(data, limits):
    reference = ReferenceModel(load(data, Options(), limits))
    tensors = reference.entry.graph.tensors
    contradicted = []

    def observe(sample, op, index, value):
        if tensors[index].has_rank and not fits(value.shape, tensors[index].shape):
            contradicted.append(index)
        return value

    for probe in find_probes(reference, ()):
        reference.run(probe.inputs, observe=observe)
    return bool(contradicted)


def _overflows(graph):
    """Whether infinity or NaN comes up depends on the order of operations, which nothing prescribes."""
    in_float16 = any(graph.tensors[index].dtype == np.float16 for op in graph.ops for index in op.outputs)
    huge = HUGE_IN_FLOAT16 if in_float16 else HUGE
    for tensor in graph.tensors:
        if tensor.quantization and _is_extreme(tensor.quantization.scale, both_ways=True):
            return True
        if tensor.data is not None and tensor.dtype.kind == "f" and _is_extreme(tensor.data, huge=huge):
            return True
        is_bias = tensor.data is not None and tensor.dtype == np.int32 and tensor.quantization
        if is_bias and (np.abs(tensor.data.astype(np.int64)) > HUGE_BIAS).any():
            return True
    options = [value for op in graph.ops for value in op.options.values() if isinstance(value, float)]
    return _is_extreme(np.array(options), both_ways=True)


def _is_extreme(values, both_ways=False, huge=HUGE):
    with np.errstate(all="ignore"):
        sizes = np.abs(values.astype(np.float64))
    return not (sizes < huge).all() or (both_ways and ((sizes > 0) & (sizes < 1 / HUGE)).any())


def _without_declared_shapes(data):
    """The translator believes the sizes that a file declares for results, where it cannot infer them."""
    model = schema.ModelT.InitFromPackedBuf(data, 0)
    for graph in model.subgraphs:
        for op in graph.operators or ():
            for index in () if op.outputs is None else op.outputs:
                tensor = graph.tensors[index]
                tensor.shape = tensor.shapeSignature = None
                tensor.hasRank = False
    return pack(model)
