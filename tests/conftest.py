import os

# Before anything imports onnxruntime.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
