"""A flag for each field of `Options`, made from its name, its type and its `Definition`."""

import functools
import inspect
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer

from lite2onnx.errors import InputError
from lite2onnx.options import Definition, Options

Command = Callable[..., None]


def with_option_flags(
    *, only: Collection[str] | None = None, without: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Put the options' flags in the place of a command's keyword `given`, which then gets their values.

    It gets only those that were given, because `verify` takes the rest from the converted model.
    """
    flags = [flag for flag in _flags() if flag.option not in without and (only is None or flag.option in only)]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            texts = [(flag, arguments.pop(flag.option)) for flag in flags]
            given = {flag.option: flag.value(text) for flag, text in texts if text not in (None, False, [])}
            command(**arguments, given=given)

        parameters = []
        for parameter in inspect.signature(command).parameters.values():
            if parameter.name == "given":
                parameters += [flag.parameter() for flag in flags]
            else:
                parameters.append(parameter)
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


@dataclass(frozen=True)
class _Syntax:
    """How a value is written on the command line."""

    kind: Any
    """What Typer makes of the flag's text."""
    parse: Callable[[Any], object]
    """Turns Typer's value into the option's, or raises a ValueError that says what it wants."""
    metavar: str | None = None
    spelling: str | None = None
    """The flag, if it is not the option's name."""


@dataclass(frozen=True)
class _Flag:
    option: str
    definition: Definition
    syntax: _Syntax

    @property
    def spelling(self) -> str:
        return self.syntax.spelling or "--" + self.option.replace("_", "-")

    def parameter(self) -> inspect.Parameter:
        syntax = self.syntax
        help_text = self.definition.help
        if get_origin(syntax.kind) is list:
            help_text += " Repeatable."
        flag = typer.Option(self.spelling, metavar=syntax.metavar, help=help_text, case_sensitive=False)
        kind = syntax.kind | None
        annotation = Annotated[kind, flag]  # type: ignore[valid-type]
        return inspect.Parameter(self.option, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)

    def value(self, text: Any) -> object:
        try:
            return self.definition.check(self.syntax.parse(text))
        except (InputError, ValueError) as error:
            raise typer.BadParameter(str(error), param_hint=self.spelling) from error


def _flags() -> list[_Flag]:
    definitions = Options.definitions()
    flags = []
    for field in fields(Options):
        definition = definitions[field.name]
        syntax = _SHAPES if field.name == "shapes" else _syntax(get_args(field.type)[0], definition)
        flags.append(_Flag(field.name, definition, syntax))
    return flags


def _syntax(annotation: Any, definition: Definition) -> _Syntax:
    if definition.choices:
        return _Syntax(choices(definition.choices), str)
    is_union = get_origin(annotation) in (Union, UnionType)
    members = [member for member in (get_args(annotation) if is_union else [annotation]) if member is not NoneType]
    words = [str(word) for member in members if get_origin(member) is Literal for word in get_args(member)]
    for member in members:
        if get_origin(member) in (Sequence, tuple):
            return {str: _NAMES, float: _NUMBERS}[get_args(member)[0]]
    if int in members:
        return _Syntax(str, functools.partial(_whole_number, words=words), "|".join(["N", *words]))
    return {bool: _Syntax(bool, bool), float: _Syntax(str, _number, "X"), str: _Syntax(str, str, "NAME")}[members[0]]


def choices(words: Sequence[str]) -> Any:
    """The type of a flag that takes one of `words`."""
    return StrEnum("Choice", {word: word for word in words})


def _whole_number(text: str, words: Sequence[str]) -> int | str:
    if text in words:
        return text
    if not re.fullmatch(r"\d{1,18}", text):
        raise ValueError(f"{text!r} is not {' or '.join(['a positive number', *words])}")
    return int(text)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None


def _numbers(text: str) -> list[float]:
    return [_number(part) for part in text.split(",")]


def _names(texts: Sequence[str]) -> list[str]:
    r"""Names that are separated by commas. \, is a comma in a name."""
    return [name.replace(r"\,", ",") for text in texts for name in re.split(r"(?<!\\),\s*", text)]


def _shapes(texts: Sequence[str]) -> dict[str, list[int | None]]:
    shapes = {}
    for text in texts:
        name, _, listed = text.rpartition("=")
        sizes = re.split(r"\s*[,x]\s*", listed.strip("[]() "))
        if not name or not all(re.fullmatch(r"[1-9]\d{0,17}|-1|\?", size) for size in sizes):
            raise ValueError(f"{text!r} is not an input's name and sizes, such as input=1,256,256,3")
        shapes[name] = [int(size) if size.isdecimal() else None for size in sizes]
    return shapes


_NUMBERS = _Syntax(str, _numbers, "X[,X...]")
_NAMES = _Syntax(list[str], _names, "A,B")
_SHAPES = _Syntax(list[str], _shapes, "NAME=1,256,256,3", spelling="--shape")
