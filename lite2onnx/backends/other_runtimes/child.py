"""The parent's side of `worker`."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from lite2onnx.backends.messages import brief
from lite2onnx.errors import DeviceError

_SECONDS_TO_DIE = 10


class Child:
    """Whatever goes wrong in it, a crash included, is a `DeviceError` here."""

    def __init__(self, log: Path) -> None:
        self._log = log
        search_path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)  # noqa: PTH100 - keeps ".."
        with log.open("wb") as printed:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=printed,
                env=os.environ | {"PYTHONPATH": search_path, "RUST_BACKTRACE": "0"},
            )

    def ask(self, request: object, failure: str) -> Any:
        """`failure` begins the message of the error, if there is one."""
        process = self._process
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            fault, result = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise DeviceError(f"{failure}: {self._cause_of_death()}") from None
        if fault:
            raise DeviceError(f"{failure}: {brief(fault)}")
        return result

    def close(self) -> None:
        self._process.kill()
        with contextlib.suppress(OSError), self._process:  # closes the pipes, and waits
            pass

    def _cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_DIE)
        self.close()
        status = self._process.returncode
        names = {-number: number.name for number in signal.Signals}
        cause = f"it crashed with {names.get(status, f'status {status}')}"
        if printed := self._log.read_text("utf-8", "replace").strip():
            cause += f" after printing: {brief(printed.splitlines()[-1])}"
        return cause
