"""OpenCV's dnn module, on the CPU."""

from collections.abc import Callable, Sequence

import cv2

from lite2onnx.model import Array


def load(path: str, inputs: Sequence[str], outputs: Sequence[str]) -> Callable[[Sequence[Array]], list[Array]]:
    net = cv2.dnn.readNetFromONNX(path)

    def run(arrays: Sequence[Array]) -> list[Array]:
        for name, array in zip(inputs, arrays, strict=True):
            net.setInput(array, name)
        return list(net.forward(outputs))

    return run
