"""`Attempt`: what came of trying one device."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from lite2onnx.files import pickling
from lite2onnx.verification.verdict import Divergence

NEAR_TIES = "near ties changed places"
"""In a detail. The largest difference is then one between two entries of a ranking, and says nothing."""


@dataclass(frozen=True)
class Attempt:
    """What came of trying one device."""

    __module__ = "lite2onnx"
    device: str
    adopted: bool
    reason: str = ""
    """Why it was not adopted."""
    max_diff: float | None = None
    """The largest difference of any output from the reference's, if it ran. Quantized outputs count in steps."""
    detail: str = ""
    """How it was opened and checked."""
    ms: float | None = None
    """The median time of a run, if it was timed, as with `device="fastest"`."""
    _trace: Callable[[], Divergence | None] | None = field(default=None, repr=False, compare=False)

    def explain(self) -> Divergence | None:
        """For a device that disagreed, run it again and find the first operator that does."""
        return self._trace() if self._trace else None

    def __str__(self) -> str:
        facts = [self.detail] if self.detail else []
        if self.max_diff is not None and NEAR_TIES not in self.detail:
            facts.append(f"max |diff| {self.max_diff:.2g}")
        if self.ms is not None:
            facts.append(f"{self.ms:.3g} ms")
        outcome = "adopted" if self.adopted else f"not adopted: {self.reason}"
        if not facts:
            return f"{self.device}: {outcome}"
        return f"{self.device}: {outcome} ({', '.join(facts)})"

    def __getstate__(self) -> dict[str, Any]:
        return pickling.versioned(vars(self) | {"_trace": None})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(pickling.contents(state, "Attempt"))
