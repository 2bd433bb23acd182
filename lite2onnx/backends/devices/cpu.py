"""ONNX Runtime's CPU provider, which every build has."""

import functools
import platform
from dataclasses import replace

import numpy as np
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper

from lite2onnx.backends import build
from lite2onnx.backends.device import CPU_PROVIDER, Adapter, Device, Remedy, Setup
from lite2onnx.backends.installation import switch_build, usual_build
from lite2onnx.targets import CPU_FALLBACK, PLAIN, for_cpu
from lite2onnx.targets.cpu import channel_block

DEFAULT_SESSION = Setup(CPU_PROVIDER)
"""As someone opens a file who sets no option."""
AS_WRITTEN = Setup(CPU_PROVIDER, optimize=False)

_EXACT = {
    "session.qdq_matmulnbits_accuracy_level": "1",
    "session.disable_double_qdq_remover": "1",  # it merges two roundings into another one
}


class Cpu(Device):
    name = "cpu"

    def is_installed(self) -> bool:
        return True

    def setups(self, adapter: Adapter) -> list[Setup]:
        hardware = f"{platform.machine()}, blocks of {channel_block()} channels"
        tuned_target = for_cpu(
            channel_block(), signed_weights=not int8_products_saturate(), fuses_hard_sigmoid=build.is_at_least(1, 25)
        )
        tuned_target = replace(tuned_target, integer_state=CPU_FALLBACK.integer_state)  # signatures share their state
        plain = Setup(CPU_PROVIDER, "plain graph", target=CPU_FALLBACK, session_entries=_EXACT, hardware=hardware)
        tuned = plain.but("tuned graph", target=tuned_target, binds_state=True)
        return [tuned, plain, plain.but("not optimized", optimize=False)]

    def remedy_for_failure(self) -> Remedy:
        return switch_build(usual_build())


@functools.cache
def int8_products_saturate() -> bool:
    """Without VNNI, x64 adds pairs of uint8 x int8 products in 16 bits. Such a CPU gets uint8 weights instead."""
    x = np.full((4, 64), 255, np.uint8)
    weights = np.full((64, 16), 127, np.int8)
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "weights"], ["y"])],
        "saturation",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.INT32, None)],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", PLAIN.opset)])
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        session = ort.InferenceSession(model.SerializeToString(), options, [CPU_PROVIDER])
        (y,) = session.run(None, {"x": x})
    except Exception:  # a broken runtime shows itself on the model, with a better message
        return True
    return not np.array_equal(y, x.astype(np.int32) @ weights)
