"""Run a model on the first device that gives the right results, and show how each device fared.

python examples/run.py hand_detector.tflite
"""

import sys

import numpy as np

import lite2onnx

with lite2onnx.Runner(sys.argv[1], report=print) as runner:
    inputs = {}
    for info in runner.inputs:
        shape = [size or 1 for size in info.shape]  # None is a size that the model leaves open
        inputs[info.name] = np.zeros(shape, info.dtype)
    for name, output in runner.run(**inputs).items():
        print(name, output.dtype, output.shape)
