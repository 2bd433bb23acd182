"""Warnings that a process needs only once, such as that of an unusable GPU."""

from collections.abc import Hashable

from lite2onnx.errors import warn

_given: set[Hashable] = set()


def warn_once(cause: Hashable, message: str, category: type[Warning]) -> None:
    if cause not in _given:
        _given.add(cause)
        warn(message, category)
