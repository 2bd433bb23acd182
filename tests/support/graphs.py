"""Looking into ONNX graphs, and planting faults in them."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper


def node_counts(model):
    return Counter(node.op_type for node in model.graph.node)


def session_of(model, **settings):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    for name, value in settings.items():
        setattr(options, name, value)
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def run_onnx(model, *arrays):
    session = session_of(model)
    return session.run(None, {value.name: x for value, x in zip(session.get_inputs(), arrays, strict=True)})


def optimized(model):
    """The graph that the CPU provider really runs."""
    with tempfile.TemporaryDirectory() as folder:
        session_of(model, optimized_model_filepath=str(Path(folder, "optimized.onnx")))
        return onnx.load(Path(folder, "optimized.onnx"))


def copy(model):
    return onnx.load_model_from_string(model.SerializeToString())


def nodes(model, op_type):
    return [node for node in model.graph.node if node.op_type == op_type]


def producer(model, name):
    return next(node for node in model.graph.node if name in node.output)


def set_attribute(node, name, value):
    next(attribute for attribute in node.attribute if attribute.name == name).CopyFrom(
        onnx.helper.make_attribute(name, value)
    )


def change_constant(model, node, position, change):
    """For this node alone, as equal constants are shared."""
    old = next(numpy_helper.to_array(t) for t in model.graph.initializer if t.name == node.input[position])
    node.input[position] = f"{node.input[position]}/changed"
    model.graph.initializer.append(numpy_helper.from_array(np.asarray(change(old), old.dtype), node.input[position]))


def spoil_result(model, name, op_type="Mul", operand=1.05):
    """Whoever reads the float value `name` gets it through one more node."""
    source = producer(model, name)
    source.output[list(source.output).index(name)] = f"{name}/sound"
    model.graph.initializer.append(numpy_helper.from_array(np.array(operand, np.float32), f"{name}/spoiler"))
    position = list(model.graph.node).index(source) + 1
    model.graph.node.insert(position, onnx.helper.make_node(op_type, [f"{name}/sound", f"{name}/spoiler"], [name]))
    return model


def as_another_tools(model):
    del model.metadata_props[:]
    return model
