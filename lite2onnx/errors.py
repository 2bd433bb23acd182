"""Every error that lite2onnx raises on purpose."""

from collections.abc import Iterable


class Lite2OnnxError(Exception):
    """The base of all the others."""


class InvalidModelError(Lite2OnnxError):
    """The file cannot be read, is not a model, or is damaged."""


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


class VerificationWarning(UserWarning):
    """Results are available, but on weaker terms than usual."""
