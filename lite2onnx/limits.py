"""Bounds on what an untrusted model may ask for."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from lite2onnx.errors import LimitError


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Each default is far above real models. Pass larger ones as `limits=`."""

    unpacked_bytes: int = 4 << 30
    """What may be unpacked from one file: zip entries, sparse weights and sub-byte weights."""
    nesting: int = 16
    """The depth of bundles in bundles, and of subgraphs in subgraphs."""
    tensor_bytes: int = 4 << 30
    """The size of one tensor."""
    loop_trips: int = 100_000
    """The trips of all WHILE loops in one run of the reference during verification."""

    def check(self, limit: str, amount: int, what: str) -> None:
        """Raise `LimitError` if `amount` is above the field named `limit`."""
        allowed = getattr(self, limit)
        if amount > allowed:
            raise LimitError(
                f"{what} is {amount:,}, above the limit of {allowed:,}; if you trust the file, raise it with "
                f"Limits({limit}=...) or --limit {limit}=..."
            )

    def check_tensor(self, shape: Iterable[int | None], itemsize: int, what: str) -> None:
        # An empty axis counts as 1: index arrays along the other axes are still allocated.
        count = math.prod(max(int(size or 1), 1) for size in shape)
        self.check("tensor_bytes", count * itemsize, f"the size in bytes of {what}")


DEFAULT_LIMITS = Limits()
