"""Running and verifying models. The only importer of onnxruntime."""
