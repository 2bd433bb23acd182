"""A runtime's errors on one line, without what only its own developers could use."""

import re

_SOURCE_FILE = r"(?<![\w.])(?:/|[A-Za-z]:\\)\S*\.(?:cc|cpp|cu|h)"
_NOISE = re.compile(
    "|".join(
        [
            r"\[ONNXRuntimeError\] : \d+ : \w+ : ",
            # DirectML: the file, the address and the caller's, the thread
            rf"{_SOURCE_FILE}\(\d+\)\S* (?:\(caller: \w+\) )?(?:\w+\(\d+\) tid\(\w+\) )?",
            # CUDA: the machine, the file and the expression
            r" ?; GPU=-?\d+ ; hostname=.*",
            # The file and line, then the function, with its signature where the compiler gives one
            rf"{_SOURCE_FILE}:\d+ (?:(?:[\w:<>,&* ]+ )?\w+::[\w:<>~]+\((?:[^()]|\([^()]*\))*\)(?: const)?|\w+::\S+) ?",
            r"\S+\.[ch]pp:\d+:? ?",  # OpenCV and OpenVINO give relative paths too
            r"\[with [^\]]*\] ?",
            rf"{_SOURCE_FILE}(?::\d+)? ?",
            r" ?(?:at )?\b0x[0-9a-fA-F]{9,16}\b",
        ]
    )
)
_LONGEST = 400


def brief(error: BaseException | str) -> str:
    text = _NOISE.sub("", " ".join(str(error).replace("\n>", "\n").split())).strip()
    if len(text) >= _LONGEST:
        text = f"{text[:150]} ... {text[-240:]}"
    return text or type(error).__name__
