"""Sonos's tract."""

from collections.abc import Callable, Sequence

import tract

from lite2onnx.model import Array


def load(path: str, inputs: Sequence[str], outputs: Sequence[str]) -> Callable[[Sequence[Array]], list[Array]]:
    """tract takes inputs and gives outputs by position alone."""
    model = tract.onnx().load(path)
    found = [model.input_name(position) for position in range(model.input_count())]
    if found != list(inputs):
        raise ValueError(f"it takes the inputs {found}, not {list(inputs)}")
    runnable = model.into_model().into_runnable()
    return lambda arrays: [output.to_numpy() for output in runnable.run(list(arrays))]
