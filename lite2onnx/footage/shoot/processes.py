"""The worker processes of `--jobs`. Unlike in one ProcessPoolExecutor, a death costs only the call that was running."""

import _thread
import logging
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.connection import wait
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

log = logging.getLogger(__name__)

_ATTEMPTS = 3
_CLEANUP_SECONDS = 10


class Processes(Executor):
    """Each of `count` threads has a pool of one process, which it replaces if that dies."""

    def __init__(self, count: int) -> None:
        self._context = multiprocessing.get_context("spawn")  # neither CUDA nor a thread survives a fork
        # Nothing is sent. The workers stop when our end closes, which it also does if we are killed.
        self._their_end, self._our_end = self._context.Pipe(duplex=False)
        self._threads = ThreadPoolExecutor(count)
        self._pools: dict[int, ProcessPoolExecutor] = {}

    def submit(self, function: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> Future[T]:
        return self._threads.submit(self._call, function, arguments, keywords)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Calls that are still running get a KeyboardInterrupt."""
        self._our_end.close()
        self._threads.shutdown(cancel_futures=True)
        for pool in self._pools.values():
            pool.shutdown()
        self._their_end.close()

    def _call(self, function: Callable[..., T], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> T:
        for _ in range(_ATTEMPTS):
            try:
                return self._pool().submit(_run, function, arguments, keywords).result()
            except BrokenExecutor:
                self._pools.pop(threading.get_ident()).shutdown()
                if self._our_end.closed:
                    raise
                log.warning("a worker process died; another takes its place")
        raise BrokenExecutor(f"its worker process died {_ATTEMPTS} times")

    def _pool(self) -> ProcessPoolExecutor:
        thread = threading.get_ident()
        if thread not in self._pools:
            self._pools[thread] = ProcessPoolExecutor(1, self._context, _start_worker, (self._their_end,))
            if sys.platform != "win32":  # the worker inherits this, and so Ctrl-C cannot hit it while it starts
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        return self._pools[thread]


# In a worker

_busy = threading.Lock()


def _start_worker(lifeline: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _stop)
    warnings.showwarning = lambda message, *_, **__: log.warning("%s", message)
    threading.Thread(target=_stop_with, args=(lifeline,), daemon=True).start()


def _run(function: Callable[..., T], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> T:
    with _busy:
        try:
            return function(*arguments, **keywords)
        except KeyboardInterrupt:
            os._exit(1)


def _stop_with(lifeline: Any) -> None:
    wait([lifeline])
    _thread.interrupt_main(signal.SIGTERM)
    _busy.acquire(timeout=_CLEANUP_SECONDS)
    os._exit(1)


def _stop(*_: object) -> None:
    if not _busy.locked():
        os._exit(1)
    signal.signal(signal.SIGTERM, lambda *_: None)  # a second one must not cut the cleaning up short
    raise KeyboardInterrupt
