"""What trying a device comes to."""

from dataclasses import dataclass, replace
from typing import TypeAlias

from lite2onnx.backends.device import Remedy, Setup
from lite2onnx.model import Shape
from lite2onnx.runtime.attempt import Attempt
from lite2onnx.verification.sessions import State


@dataclass(frozen=True)
class Adopted:
    attempt: Attempt
    state: State
    """Open and verified. Whoever drops the outcome closes it."""
    setup: Setup
    output_shapes: tuple[Shape, ...]
    unproven: tuple[str, ...]
    """The outputs that were only zeros or NaN."""
    must_expose: tuple[str, ...]
    """The inner tensors that must be outputs too, or the session is optimized into another."""


@dataclass(frozen=True)
class Declined:
    attempt: Attempt
    remedy: Remedy = ()
    is_guess: bool = False
    """The remedy is the usual one, but the cause may lie in the model."""
    is_unsuitable: bool = False
    """Nothing is wrong with the device, but it is not the one for this model."""

    @property
    def explanation(self) -> str:
        """For someone who asked for this device. A guess would mislead them."""
        return self.attempt.reason if self.is_guess else self.reason_and_remedy

    @property
    def reason_and_remedy(self) -> str:
        if not self.remedy:
            return self.attempt.reason
        return f"{self.attempt.reason.rstrip('.')}. To mend that: {', then '.join(self.remedy)}"


Outcome: TypeAlias = Adopted | Declined


def withdraw(adopted: Adopted, reason: str, remedy: Remedy = (), *, is_unsuitable: bool = False) -> Declined:
    """Close a session that had agreed."""
    adopted.state.close()
    return Declined(replace(adopted.attempt, adopted=False, reason=reason), remedy, is_unsuitable=is_unsuitable)
