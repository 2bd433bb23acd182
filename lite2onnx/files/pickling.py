"""Pickles that outlive a change of layout: they name a public class, and hold plain data with a version."""

from collections.abc import Mapping
from typing import Any

from lite2onnx.errors import InputError

_VERSION = 1


def versioned(data: Mapping[str, Any]) -> dict[str, Any]:
    return {"version": _VERSION, **data}


def contents(state: Mapping[str, Any], kind: str) -> dict[str, Any]:
    """The data that `versioned` was given."""
    data = dict(state)
    version = data.pop("version", None)
    if version != _VERSION:
        raise InputError(f"this {kind} was pickled by a newer lite2onnx: it has version {version}; upgrade to load it")
    return data
