"""Quantized tensors as float32 numbers that are rounded to their steps, for targets without integer kernels."""

import numpy as np

from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.encoding import Encoding


def on_grid(g: Builder, x: Value, encoding: Encoding, limits: tuple[float, float] = (-np.inf, np.inf)) -> Value:
    """The nearest real number that `encoding` can hold, between the nearest ones to `limits`."""
    if x.is_constant:
        return g.const(encoding.decode(encoding.encode(np.clip(x.array, *limits))))
    low, high = encoding.real_bounds(x.rank)
    if g.graph.cache.grids.get(x.name) == encoding and limits[0] <= low.min() and high.max() <= limits[1]:
        return x
    if encoding.per_tensor:
        x = g.map("Clip", x, *(np.asarray(end) for end in encoding.decode(encoding.encode(np.array(limits)))))
    else:
        x = g.map("Min", g.map("Max", x, np.maximum(low, np.float32(limits[0]))), np.minimum(high, limits[1]))
    scale, _ = encoding.parameters(x.rank)
    # floor(x / scale + 0.5) * scale, in operators that every GPU has.
    x = g.map("Ceil", x / np.asarray(-scale) - 0.5) * np.asarray(-scale)
    if encoding.per_tensor:
        g.graph.cache.grids[x.name] = encoding
    return x
