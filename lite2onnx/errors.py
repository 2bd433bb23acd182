"""Every error that lite2onnx raises on purpose, and every warning that it gives."""

import contextlib
import sys
import warnings
from collections.abc import Iterable, Iterator
from typing import Literal, NoReturn


class Lite2OnnxError(Exception):
    """The base of all the others."""


class InvalidModelError(Lite2OnnxError):
    """The file cannot be read, is not a model, or is damaged."""


class Malformed(InvalidModelError, ValueError):
    """An operator's operands or options break its rules. The driver adds which operator it is."""


class UnsupportedError(Lite2OnnxError):
    """The model is sound, but needs something that lite2onnx does not have."""

    @classmethod
    def listing(cls, problems: Iterable[str]) -> "UnsupportedError":
        return cls("unsupported: " + "; ".join(problems))


class LimitError(Lite2OnnxError):
    """The model goes beyond one of the `Limits`."""


class InputError(Lite2OnnxError, ValueError):
    """An array or an option does not fit the model."""


class OutputError(Lite2OnnxError):
    """A result cannot be written."""


class DeviceError(Lite2OnnxError):
    """A device cannot be had, disagrees with the reference, or failed while running."""


class VerificationError(Lite2OnnxError):
    """A conversion disagrees with the reference, or cannot be checked against it."""


class CancelledError(Lite2OnnxError):
    """The caller's `cancel` event was set."""


class InternalError(Lite2OnnxError):
    """A bug in lite2onnx, not a fault of the model. The exception behind it is the `__cause__`."""


class VerificationWarning(UserWarning):
    """Results are available, but on weaker terms than usual."""


class DeviceWarning(UserWarning):
    """A GPU is present and cannot be used, so the model runs on the CPU."""


@contextlib.contextmanager
def about(subject: object, *, but: tuple[type[Lite2OnnxError], ...] = ()) -> Iterator[None]:
    """Put `subject`, such as a file or a bundle's model, before the message of any error of ours that lacks it."""
    prefix = f"{subject}: " if subject else ""
    try:
        yield
    except MemoryError as error:
        raise LimitError(f"{prefix}there is not enough memory") from error
    except Lite2OnnxError as error:
        is_named = str(error).startswith((f"{subject} ", f"cannot read {subject}:"))
        if not is_named and not isinstance(error, but):
            error.args = (f"{prefix}{error}",)
        raise


def raise_bug(error: Exception, where: object, role: Literal["kernel", "translator"], *, from_user: bool) -> NoReturn:
    """Nobody raised `error` on purpose. Ours becomes an `InternalError`, and a user's stays as it is, with a note."""
    in_users_code = f"in the {role} of "
    if any(note.startswith(in_users_code) for note in getattr(error, "__notes__", ())):
        raise error  # from a subgraph that `where` calls
    if from_user:
        error.add_note(f"{in_users_code}{where}")
        raise error
    raise InternalError(f"{where}: a bug in lite2onnx, please report it: {type(error).__name__}: {error}") from error


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Give a warning that points at the caller's own line, however deep in the library it arises."""
    level = 1
    frame = sys._getframe()
    while frame.f_back and _is_between_us_and_the_caller(frame.f_globals.get("__name__", "")):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def _is_between_us_and_the_caller(module: str) -> bool:
    """Our own modules, and those that lend us decorators and context managers."""
    package = module.partition(".")[0]
    return package in ("lite2onnx", "lite2onnx_reference", "numpy", "contextlib", "functools")
