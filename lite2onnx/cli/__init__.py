"""The command line: one module for each command. Each imports onnx and ONNX Runtime only once it runs."""

import atexit
import gc
import os
from collections.abc import Sequence

from lite2onnx.cli import interrupts, streams


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 0, with 1 after a failure, with 2 after a mistake in the arguments, or with 130 when interrupted."""
    # The libraries read these as they load. OpenBLAS's threads spin, which on a busy machine costs more than they gain.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", os.environ.get("OMP_NUM_THREADS", "1"))
    if arguments is None:
        _collect_garbage_rarely()
    with streams.guarded(), interrupts.handled(is_whole_process=arguments is None):
        from lite2onnx.cli.app import run

        run(arguments)


def _collect_garbage_rarely() -> None:
    """Imports make many objects and no garbage. Searching them, and again at exit, takes a tenth of a conversion."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
