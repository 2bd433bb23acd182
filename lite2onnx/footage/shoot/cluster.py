"""An existing Dask cluster, as an executor. Its scheduler retries the clip of a worker that dies."""

import contextlib
import importlib.util
import logging
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import Any

from lite2onnx.errors import InputError, Lite2OnnxError

log = logging.getLogger(__name__)


@contextlib.contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    if not importlib.util.find_spec("distributed"):
        raise Lite2OnnxError("--scheduler needs the `dask` extra: pip install distributed")
    distributed: Any = importlib.import_module("distributed")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    # Both log a traceback for a scheduler that is lost.
    with _silenced("distributed.client"), _silenced("distributed.batched"), client:
        try:
            if not client.nthreads():
                log.warning("the cluster has no workers yet; the clips will wait for one")
            yield client.get_executor(pure=False)
        except Exception as error:
            if client.status == "running" and not isinstance(error, distributed.comm.CommClosedError):
                raise
            advice = "once it is back, --resume carries on"
            raise Lite2OnnxError(f"the connection to the Dask scheduler at {address} was lost; {advice}") from error


@contextlib.contextmanager
def _silenced(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled
