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
    with client:
        if not client.nthreads():
            log.warning("the cluster has no workers yet; the clips will wait for one")
        yield client.get_executor(pure=False)
