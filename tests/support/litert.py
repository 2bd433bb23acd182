"""Run a model in LiteRT, the third opinion.

outputs = run_litert(data, x, y)

model = LiteRT(data)                    # keeps its state from call to call
first, second = model(x), model(x)
"""

import numpy as np
from ai_edge_litert import pywrap_genai_ops
from ai_edge_litert.interpreter import InterpreterWithCustomOps, OpResolverType

KERNELS = {
    "reference": OpResolverType.BUILTIN_REF,
    "optimized": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "xnnpack": OpResolverType.AUTO,
}


class LiteRT:
    def __init__(self, data, kernels="optimized"):
        self._interpreter = InterpreterWithCustomOps(
            [pywrap_genai_ops.GenAIOpsRegisterer],
            model_content=data,
            num_threads=1,
            experimental_op_resolver_type=KERNELS[kernels],
        )
        self._shapes = None

    def __call__(self, *inputs):
        """The outputs, in the model's order. Inputs of new shapes resize the model, which clears its state."""
        interpreter, arrays = self._interpreter, [np.asarray(x) for x in inputs]
        declared = {details["index"]: tuple(details["shape"]) for details in interpreter.get_input_details()}
        if self._shapes != (shapes := [x.shape for x in arrays]):
            for index, shape in zip(declared, shapes, strict=True):
                if shape != declared[index]:  # on ARM, LiteRT crashes when a scalar is resized
                    interpreter.resize_tensor_input(index, np.array(shape, np.int32))
            interpreter.allocate_tensors()
            self._shapes = shapes
        for index, x in zip(declared, arrays, strict=True):
            interpreter.set_tensor(index, x)
        interpreter.invoke()
        return [self._output(details) for details in interpreter.get_output_details()]

    def _output(self, details):
        if 0 in details["shape"]:  # get_tensor refuses these
            return np.empty(details["shape"], details["dtype"])
        y = np.asarray(self._interpreter.get_tensor(details["index"]))
        return np.vectorize(bytes.decode, [object])(y) if y.dtype.kind in "OS" else y


def run_litert(data, *inputs, kernels="optimized"):
    return LiteRT(data, kernels)(*inputs)
