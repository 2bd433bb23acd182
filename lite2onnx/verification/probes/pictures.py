"""Made-up pictures. Networks that were trained on photographs average noise away, and respond to edges and patches."""

import numpy as np

from lite2onnx.model import Array

_PATCHES = 24
_SKETCH_SIZE = 96


def is_picture(shape: tuple[int, ...]) -> bool:
    """[..., height, width, channels], with the channels of a grey, RGB or RGBA image."""
    return len(shape) in (3, 4) and min(shape[-3:-1]) >= 8 and shape[-1] in (1, 3, 4)


def picture(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Values in [0, 1): shaded ellipses of all sizes over each other, a fine grain, and one corner of pure noise."""
    height, width, channels = shape[-3:]
    noise = rng.random(shape, np.float32)
    pictures = np.empty(shape, np.float32)
    rows = np.arange(height) * _SKETCH_SIZE // height
    columns = np.arange(width) * _SKETCH_SIZE // width
    for canvas in pictures.reshape(-1, height, width, channels):
        canvas[...] = _sketch(channels, rng).take(rows, axis=0).take(columns, axis=1)
    pictures *= 0.95
    pictures += 0.05 * noise
    corner = ..., slice(2 * height // 3, None), slice(2 * width // 3, None), slice(None)
    pictures[corner] = noise[corner]
    return pictures


def _sketch(channels: int, rng: np.random.Generator) -> Array:
    sketch = np.empty((_SKETCH_SIZE, _SKETCH_SIZE, channels), np.float32)
    sketch[...] = rng.random(channels)
    places = np.linspace(0, 1, _SKETCH_SIZE, dtype=np.float32)
    for radius in np.geomspace(0.7, 0.04, _PATCHES).tolist():
        y, x, stretch, brightness = rng.random(4).tolist()
        distance = ((places[:, None] - y) * (0.5 + stretch)) ** 2 + ((places - x) * (1.5 - stretch)) ** 2
        inside = distance < radius**2
        colour = 0.6 * brightness + 0.4 * rng.random(channels, np.float32)
        sketch[inside] = colour * (1 - 0.3 * distance[inside, None] / radius**2)
    return sketch
