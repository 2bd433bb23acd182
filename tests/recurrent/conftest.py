from collections import Counter
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

from lite2onnx.conversion import translate
from lite2onnx.options import Options
from lite2onnx.program import load
from lite2onnx.targets import PLAIN


class Converted:
    """A model in ONNX Runtime, for the plain target with some fields changed. It keeps its state between calls."""

    def __init__(self, data, **fields):
        self.model = translate(load(data, Options()), replace(PLAIN, **fields))
        onnx.checker.check_model(self.model, full_check=True)
        self.counts = Counter(node.op_type for node in self.model.graph.node)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(self.model.SerializeToString(), options, ["CPUExecutionProvider"])
        self._state = []

    def __call__(self, *inputs):
        names = [value.name for value in self.model.graph.input]
        results = self._session.run(None, dict(zip(names, [*map(np.asarray, inputs), *self._state], strict=False)))
        count = len(results) - (len(names) - len(inputs))
        self._state = results[count:]
        return results[:count]

    def check(self, judge, *inputs):
        for got, want in zip(self(*inputs), judge(*inputs), strict=True):
            np.testing.assert_allclose(got, want, atol=2e-5 * np.abs(want).max(initial=1), strict=True)


@pytest.fixture
def converted():
    return Converted
