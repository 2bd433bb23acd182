"""Operator codes and built-in options, read by reflection on the generated schema."""

import functools
import inspect
import re
from collections.abc import Iterator
from typing import Any

import flatbuffers

from lite2onnx.errors import InvalidModelError
from lite2onnx.limits import DEFAULT_LIMITS
from lite2onnx.reader.schema import tflite
from lite2onnx.reader.tables import Fields, File, child, enum_names, text, vector

OPERATORS = enum_names(tflite.BuiltinOperator) | {209: "STABLEHLO_CASE"}
TYPES = enum_names(tflite.TensorType) | {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"}

_CASE_OPTIONS = "StablehloCaseOptions"
"""Newer than the generated schema, so read by hand."""
_UNIONS = enum_names(tflite.BuiltinOptions), enum_names(tflite.BuiltinOptions2) | {23: _CASE_OPTIONS}
_TABLES = {name.upper().removesuffix("OPTIONS"): name for union in _UNIONS for name in union.values() if name != "NONE"}
_IRREGULAR_TABLES = {
    **dict.fromkeys(["AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"], "POOL2D"),
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"], "REDUCER"),
    **dict.fromkeys(["MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM"], "RANDOM"),
    "CONV_3D_TRANSPOSE": "CONV3D",
    "L2_NORMALIZATION": "L2NORM",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SEQUENCERNN",
}
_ENUMS = {
    **dict.fromkeys(
        ["idx_out_type", "in_data_type", "out_data_type", "out_type", "output_type", "quantized_bias_type"], TYPES
    ),
    "combiner": enum_names(tflite.CombinerType),
    "fused_activation_function": enum_names(tflite.ActivationFunctionType),
    "kernel_type": enum_names(tflite.LSTMKernelType),
    "mode": enum_names(tflite.MirrorPadMode),
    "padding": enum_names(tflite.Padding),
    "reduce_function": enum_names(tflite.ReduceWindowFunction),
    "weights_format": enum_names(tflite.FullyConnectedOptionsWeightsFormat),
}
# A vtable with no entries, then the table that points back to it.
_EMPTY_TABLE = b"\x04\x00\x04\x00\x04\x00\x00\x00"
_NEWER_FIELDS = {("FullyConnectedOptions", 5): "quant_spec"}


def builtin_operators() -> list[str]:
    return list(OPERATORS.values())


def operator_name(code: Any) -> str:
    # The generated BuiltinCode() says ADD for a file that sets only the newer field.
    number = max(code.DeprecatedBuiltinCode(), Fields.of(code).integer(3))
    return OPERATORS.get(number, f"BUILTIN_{number}")


def builtin_options(name: str, operator: Any) -> tuple[dict[str, Any], frozenset[str]]:
    """All of an operator's options, and the names of those that differ from their defaults."""
    expected = _table_of(name)
    defaults = default_options(name)
    options = dict(defaults)
    stored = (
        (_UNIONS[0].get(operator.BuiltinOptionsType()), operator.BuiltinOptions()),
        (_UNIONS[1].get(operator.BuiltinOptions2Type()), operator.BuiltinOptions2()),
    )
    for kind, table in stored:
        if kind == "NONE" or table is None:
            continue
        if kind is None:
            options["of_a_newer_schema"] = True
            continue
        values = _read(kind, child(operator, table))
        if kind == expected:
            options |= values
        elif values != _defaults(kind) and name in OPERATORS.values():
            raise InvalidModelError(f"{name} carries the options of another operator, {kind}")
    return options, frozenset(key for key, value in options.items() if value != defaults.get(key))


def default_options(name: str) -> dict[str, Any]:
    return _defaults(kind) if (kind := _table_of(name)) else {}


def _table_of(name: str) -> str | None:
    return _TABLES.get(_IRREGULAR_TABLES.get(name, name.replace("_", "")))


@functools.cache
def _defaults(kind: str) -> dict[str, Any]:
    return _read(kind, Fields(File(_EMPTY_TABLE, DEFAULT_LIMITS), 4))


def _read(kind: str, fields: Fields) -> dict[str, Any]:
    if kind == _CASE_OPTIONS:
        values = {"branch_subgraph_indices": tuple(fields.numbers(0, "<i4").tolist())}
    else:
        generated = fields.seen_as(getattr(tflite, kind))
        values = {name: _plain(name, getattr(generated, getter)(), getter) for name, getter in _getters(kind)}
    return values | dict.fromkeys(_newer_fields(kind, fields), True)


def _plain(name: str, value: Any, getter: str) -> Any:
    if getter.endswith("AsNumpy"):
        return tuple(vector(value).tolist())
    if name in _ENUMS:
        if value not in _ENUMS[name]:
            raise InvalidModelError(f"the option {name} has the unknown value {value}")
        return _ENUMS[name][value]
    return text(value) if value is None or isinstance(value, bytes) else value


@functools.cache
def _getters(kind: str) -> tuple[tuple[str, str], ...]:
    """Pairs of an option's name and the generated method that reads it."""
    methods = vars(getattr(tflite, kind))
    fields = [name for name, method in methods.items() if inspect.isfunction(method) and name != "Init"]
    helpers = {name + suffix for name in fields for suffix in ("AsNumpy", "IsNone", "Length")}
    pairs = []
    for name in fields:
        if name not in helpers:
            snake_case = re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
            is_vector = f"{name}AsNumpy" in methods
            pairs.append((snake_case, f"{name}AsNumpy" if is_vector else name))
    return tuple(pairs)


def _newer_fields(kind: str, fields: Fields) -> Iterator[str]:
    """Fields added to the schema after ours. Naming them makes them errors instead of silently ignored."""
    for slot in fields.slots():
        if slot >= _slot_count(kind):
            yield _NEWER_FIELDS.get((kind, slot), f"field_{slot}")


@functools.cache
def _slot_count(kind: str) -> int:
    if kind == _CASE_OPTIONS:
        return 1
    builder = flatbuffers.Builder(0)
    getattr(tflite, f"{kind}Start")(builder)
    return len(builder.current_vtable)
