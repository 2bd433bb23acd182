"""The public interface of whichever lite2onnx is imported, as plain data."""

import contextlib
import dataclasses
import inspect
import io
import json
import re
from collections.abc import Mapping

import numpy as np

import lite2onnx
from lite2onnx.cli import main

COMMANDS = ("convert", "verify", "inspect", "bench", "doctor", "track")
_OPERATORS = "neg add radd sub rsub mul rmul truediv rtruediv mod rmod floordiv rfloordiv lt gt le ge and or invert"
_DOCUMENTED = {
    "Builder": ["map", "emit", "view", "const"],
    "Value": ["shape", "dtype", "array", *(f"__{name}__" for name in _OPERATORS.split())],
}
"""Of these classes, the manual makes only some members public."""
_PROTOCOLS = ("__enter__", "__exit__", "__len__", "__iter__", "__getitem__", "__bool__")
_MADE_BY_THE_LIBRARY = ("Builder", "Value")


def describe(name):
    thing = getattr(lite2onnx, name)
    if isinstance(thing, str):
        return {}
    if not inspect.isclass(thing):
        return {"calls": {"": parameters(thing)}}
    if issubclass(thing, Exception):
        return {"bases": [base.__name__ for base in thing.__mro__[1:]]}
    names = _DOCUMENTED.get(name) or members(thing)
    methods = [each for each in names if _is_method(getattr(thing, each, None)) and each[0] != "_"]
    calls = {each: parameters(getattr(thing, each)) for each in methods}
    if name not in _MADE_BY_THE_LIBRARY:
        calls[""] = parameters(thing)
    return {"members": names, "calls": calls}


def _is_method(member):
    return inspect.isroutine(member) and callable(member)  # a cached property is a routine too


def members(cls):
    names = set(dir(cls))
    for base in cls.__mro__:
        names.update(inspect.get_annotations(base))
    if dataclasses.is_dataclass(cls):
        names.update(field.name for field in dataclasses.fields(cls))
    return sorted(name for name in names if not name.startswith("_") or name in _PROTOCOLS)


def parameters(function):
    """Each as "name kind", followed by " default" if it has one. A default that is an object is just "..."."""
    found = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name == "self" or parameter.name.startswith("_"):
            continue
        words = [parameter.name, parameter.kind.name]
        if isinstance(parameter.default, str | int | float | None):
            words.append(repr(parameter.default))
        elif parameter.default is not parameter.empty:
            words.append("...")
        found.append(" ".join(words))
    return found


def output_of(*arguments):
    """What a command prints. It must succeed."""
    printed = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with contextlib.redirect_stdout(printed):
        try:
            main(list(arguments))
        except SystemExit as stop:
            assert not stop.code, f"lite2onnx {' '.join(arguments)} ended with {stop.code}"
    return printed.buffer.getvalue().decode()


def flags(command):
    options = output_of(command, "--help").partition("Options:")[2]
    spellings = re.findall(r"(?m)^  (-[\w-]+(?:, -[\w-]+)*)", options)
    return sorted(flag for each in spellings for flag in each.split(", "))


def json_keys(*arguments):
    """The paths of the keys in what a command prints with --json, three levels deep."""

    def paths(value, prefix):
        if isinstance(value, list):
            for item in value:
                yield from paths(item, prefix)
        elif isinstance(value, dict) and prefix.count(".") < 3:
            for key, item in value.items():
                yield prefix + key
                yield from paths(item, f"{prefix}{key}.")

    return sorted(set(paths(json.loads(output_of(*arguments, "--json")), "")))


def contents(thing):
    """What a result holds in its public members, at any depth, as JSON can store it."""
    if isinstance(thing, str | int | float | None):
        return thing
    if isinstance(thing, Mapping):
        return {str(key): contents(value) for key, value in thing.items()}
    if isinstance(thing, list | tuple):
        return [contents(item) for item in thing]
    if isinstance(thing, Exception):
        return list(thing.args)
    if isinstance(thing, np.ndarray | np.generic):
        return thing.tolist()
    if not type(thing).__module__.startswith("lite2onnx"):
        return str(thing)
    values = {name: getattr(thing, name) for name in members(type(thing))}
    return {name: contents(value) for name, value in values.items() if not callable(value)}
