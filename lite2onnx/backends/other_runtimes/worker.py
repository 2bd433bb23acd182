"""The child process that holds a model in another runtime.

Requests come on standard input and replies go to standard output, one pickle each. The first request is the runtime's
name and the arguments of its `load`; each later one is the inputs of a run. A reply is an error's text and a result.
"""

import importlib
import os
import pickle
import sys
from collections.abc import Callable
from typing import Any


def serve() -> None:
    # Runtimes print, so the replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    run: Callable[[Any], Any] | None = None
    while True:
        try:
            request = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        result = None
        fault = ""
        try:
            if run is None:
                name, *arguments = request
                run = importlib.import_module(f"{__package__}.{name}").load(*arguments)
            else:
                result = run(request)
        except Exception as error:  # each library has its own
            fault = str(error) or type(error).__name__
        pickle.dump((fault, result), replies)
        replies.flush()


if __name__ == "__main__":
    serve()
