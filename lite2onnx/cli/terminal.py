"""All that the commands print goes through here, so that names from a file stay text: no markup, no escape codes."""

import contextlib
import json
import logging
import math
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from rich.console import Console
from rich.text import Text

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

Part: TypeAlias = str | tuple[str, str]
"""Text, or text and its Rich style."""

_LONGEST_ERROR = 2000
_WIDEST_COLUMN = 64
"""A longer cell pushes its own row along, not the whole table."""

out = Console(soft_wrap=True, markup=False, highlight=False, emoji=False)
err = Console(soft_wrap=True, markup=False, highlight=False, emoji=False, stderr=True)
_displays: list["Progress"] = []
"""The one that is showing, if any. A bar inside another joins it, since a terminal has room for only one."""


def safe(text: str) -> str:
    """Control codes, line breaks and direction marks are spelled out, as in a Python string."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(*parts: Part) -> None:
    """One line on standard output."""
    out.print(_text(parts))


def warn(message: str) -> None:
    err.print(_text([("warning: ", "bold yellow"), message]))


def fail(message: str) -> None:
    if len(message) > _LONGEST_ERROR:
        message = f"{message[:_LONGEST_ERROR]} ..."
    err.print(_text([("error: ", "bold red"), message]))


def table(rows: Iterable[Sequence[Part]], *, header: Sequence[str] = (), right: Collection[int] = ()) -> None:
    """Indented columns, those numbered in `right` flush right. Nothing is cut or wrapped, so it can be piped."""
    if header:
        rows = [[(title, "dim") for title in header], *rows]
    cells = [[_text([cell]) for cell in row] for row in rows]
    widths = _column_widths(cells)
    for row in cells:
        line = Text()
        for column, cell in enumerate(row):
            if not widths[column]:
                continue
            padding = " " * (widths[column] - cell.cell_len)
            padded = (padding, cell) if column in right else (cell, padding)
            line.append(Text.assemble("  ", *padded))
        line.rstrip()
        out.print(line)


def _column_widths(rows: Iterable[Sequence[Text]]) -> dict[int, int]:
    widths: dict[int, int] = defaultdict(int)
    for row in rows:
        for column, cell in enumerate(row):
            widths[column] = max(widths[column], min(cell.cell_len, _WIDEST_COLUMN))
    return widths


def print_json(document: Any) -> None:
    sys.stdout.write(as_json(document))


def as_json(document: Any) -> str:
    """Strict JSON in ASCII: a number that is not finite becomes null."""
    return json.dumps(_finite(document), indent=2, default=repr) + "\n"


def progress(items: Sequence[T], title: str) -> Iterator[T]:
    """`items`, with a bar if there are several."""
    with bar(title, hidden=len(items) < 2) as show:
        for done, item in enumerate(items):
            show(done, len(items))
            yield item


@contextlib.contextmanager
def bar(title: str, *, hidden: bool = False) -> Iterator[Callable[[float, int | None], None]]:
    """A line on a terminal's standard error that shows work under way, below whatever is printed meanwhile.

    It gives a function that takes how much is done, and of how much. Until that is called, the bar only pulses.
    """
    if hidden or not err.is_terminal:
        yield lambda done, total: None
        return
    with contextlib.nullcontext(_displays[0]) if _displays else _display() as bars:
        task = bars.add_task(safe(title), total=None, count="")

        def show(done: float, total: int | None) -> None:
            count = f"{int(done):,}/{total:,}" if total else f"{int(done):,}"
            bars.update(task, completed=done, total=total, count=count)

        try:
            yield show
        finally:
            bars.remove_task(task)


@contextlib.contextmanager
def _display() -> Iterator["Progress"]:
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), "{task.fields[count]}", TimeRemainingColumn()
    with contextlib.ExitStack() as stack:
        bars = stack.enter_context(Progress(*columns, console=err, transient=True, redirect_stdout=False))
        _displays.append(bars)
        stack.callback(_displays.pop)
        if out.is_terminal:
            out.push_render_hook(bars.live)
            stack.callback(out.pop_render_hook)
        yield bars


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextlib.contextmanager
def attached() -> Iterator[None]:
    """Warnings become single lines."""
    logger = logging.getLogger("lite2onnx")
    handler = _Warnings(logging.WARNING)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            yield
    finally:
        logger.removeHandler(handler)


class _Warnings(logging.Handler):
    """Says each thing once: a command may read the same file several times."""

    _last = ""

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) != self._last:
            self._last = message
            warn(message)


def _text(parts: Iterable[Part]) -> Text:
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    return Text.assemble(*((safe(text), style) for text, style in styled))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
