"""Tries mutants under a cap on memory, and reports each on a line of its own. `campaign.py` watches it."""

import contextlib
import json
import sys
import traceback
import warnings

import lite2onnx
from lite2onnx.errors import InternalError
from lite2onnx.reader import is_bundle, read_bundle, read_model
from tests.fuzz.excuses import excuse
from tests.fuzz.mutations import mutant, pick

MEMORY_CAP = 3 << 30
LIMITS = lite2onnx.Limits(unpacked_bytes=1 << 26, tensor_bytes=1 << 22, loop_trips=200)
"""Small, so that a model which runs into the cap has found a way around them."""
OPTIONS = ({}, {}, {}, {"target": "cpu"}, {"layout": "nchw"}, {"dequantize": True}, {"batch": 2}, {"batch": "dynamic"})
SHARE_SUMMARIZED, SHARE_VERIFIED = 0.5, 0.3


class Disagreement(Exception):
    """We converted the model, the reference runs it, and the results differ."""


def trial(data, rng):
    """How far the mutant got. Anything but a deliberate refusal is raised."""
    reached = "refused"
    with _ours_allowed():
        model = next(iter(read_bundle(data, LIMITS).values())) if is_bundle(data) else data
        read_model(model, LIMITS)
        reached = "read"
        if rng.random() < SHARE_SUMMARIZED:  # this runs the reference too
            with _ours_allowed():
                json.dumps(lite2onnx.summarize(data, limits=LIMITS).to_dict())
        options = pick(rng, OPTIONS)
        graph = lite2onnx.convert(model, limits=LIMITS, **options)
        graph.SerializeToString()
        reached = "converted"
        if rng.random() < SHARE_VERIFIED:
            reached = "run"
            report = lite2onnx.verify(model, graph, limits=LIMITS)
            if not report.ok:
                reached = _excused(model, options, report)
    return reached


def _excused(model, options, report):
    with contextlib.suppress(lite2onnx.Lite2OnnxError):
        if why := excuse(model, options, LIMITS):
            return why
    raise Disagreement(f"{options} {' '.join(str(report).split())}")


@contextlib.contextmanager
def _ours_allowed():
    try:
        yield
    except lite2onnx.Lite2OnnxError as error:
        cause = error
        while cause is not None:
            if isinstance(cause, InternalError):
                raise cause.__cause__ from None
            if isinstance(cause, MemoryError):
                raise cause from None
            cause = cause.__cause__


def _judged(data, rng):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            reached = trial(data, rng)
        except Exception as error:
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "lite2onnx" in frame.filename]
            where = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
            return {"fault": f"{type(error).__name__}{where}: {error!s:.300}"}
    if caught:
        return {"fault": f"{caught[0].category.__name__} at {caught[0].filename}:{caught[0].lineno}"}
    return {"reached": reached}


def main(seed, first, stop):
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    for number in range(first, stop):
        print(json.dumps(_judged(*mutant(seed, number))), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
