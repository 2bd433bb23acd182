"""Greedy decoding with a language model that litert-torch exported: one prefill, then a token at a time.

    python examples/generate.py language_model.tflite 1 5 9 2

The numbers are the prompt's tokens, from the model's own tokenizer. The tokens that follow are printed.
"""

import sys

import numpy as np

import lite2onnx

NEW_TOKENS = 16

path = sys.argv[1]
*prompt, token = map(int, sys.argv[2:])

with lite2onnx.Runner(path, signature="decode", precision="int8") as decode:
    prefill = decode.signature(next(key for key in decode.signatures if key.startswith("prefill")))
    shapes = {info.name: info.shape for info in prefill.inputs}

    # Prefill takes a fixed number of tokens. Decoding overwrites what the padding leaves in the cache.
    tokens = np.zeros(shapes["tokens"], np.int32)
    tokens[0, : len(prompt)] = prompt
    cache = {name: np.zeros(shape, np.float32) for name, shape in shapes.items() if name.startswith("kv_cache")}
    results = prefill.run(tokens=tokens, input_pos=np.arange(tokens.size, dtype=np.int32), **cache)

    for position in range(len(prompt), len(prompt) + NEW_TOKENS):
        cache = {name: results[name] for name in cache}
        results = decode.run(tokens=np.int32([[token]]), input_pos=np.int32([position]), **cache)
        token = int(results["logits"].argmax())
        print(token, end=" ", flush=True)
print()
