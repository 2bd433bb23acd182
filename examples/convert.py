"""Convert a model, check the result against the NumPy reference, and save it.

python examples/convert.py hand_detector.tflite hand_detector.onnx
"""

import sys

import lite2onnx

source, destination = sys.argv[1:]

model = lite2onnx.convert(source)
report = lite2onnx.verify(source, model)
if not report.ok:
    sys.exit(report.reason)
lite2onnx.save(model, destination)
print(f"{destination} {report}")
