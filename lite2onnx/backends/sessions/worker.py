"""A thread that runs calls for others."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeAlias, TypeVar

_Result = TypeVar("_Result")
_Job: TypeAlias = tuple[Callable[[], Any], Future[Any]]


class Worker:
    """Unlike a `ThreadPoolExecutor`, it goes on serving threads that outlive the main one."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        threading.Thread(target=_serve, args=(self._jobs,), name="lite2onnx", daemon=True).start()

    def call(self, function: Callable[[], _Result]) -> _Result:
        future: Future[_Result] = Future()
        self._jobs.put((function, future))
        return future.result()

    def stop(self) -> None:
        self._jobs.put(None)


def _serve(jobs: SimpleQueue[_Job | None]) -> None:
    while job := jobs.get():
        _fulfil(*job)
        del job  # or it would keep its caller alive until the next one


def _fulfil(function: Callable[[], Any], future: Future[Any]) -> None:
    try:
        future.set_result(function())
    except BaseException as error:
        future.set_exception(error)
