"""Every way of opening every device that works here, in float32 and float16 and at several batch sizes.

    python -m bench.gpu > table.md

It needs only the models of `models/first_run.py`, and prints a Markdown table.
"""

import argparse
import itertools
import statistics
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.measure import interleaved, machine
from lite2onnx import Lite2OnnxError
from lite2onnx.backends import build, devices
from lite2onnx.backends.device import Device, DeviceOptions, Setup, Unavailable
from lite2onnx.backends.sessions.capture import can_capture
from lite2onnx.options import Options
from lite2onnx.program import load
from lite2onnx.runtime.outcomes import Adopted, Declined, Outcome
from lite2onnx.runtime.trials import Request, Trials
from lite2onnx.verification.agreement import TOLERANCE

FIRST_RUN = Path(__file__).resolve().parents[1] / "models"
MODELS = [FIRST_RUN / "hand_detector.tflite", FIRST_RUN / "hand_landmarks_detector.tflite"]
COLUMNS = ["model", "precision", "batch", "device", "way", "ms", "ms a sample", "of the CPU's", "max diff"]

Way = tuple[Device, Setup]


def find_ways(names: Sequence[str], where: DeviceOptions) -> list[Way]:
    """The CPU's best way comes first, as what the others are compared with."""
    cpu = devices.named("cpu")
    ways = [(cpu, cpu.setups(None)[0])]
    for device in map(devices.named, names):
        try:
            setups = [] if device is cpu else device.setups(where.adapter)
        except Unavailable as error:
            print(f"{device.name} is left out: {error}", file=sys.stderr)
            continue
        for setup in setups:
            ways.append((device, setup))
            if setup.rival:
                ways.append((device, replace(setup.rival, capture=setup.capture)))
    return ways


def measure(trials: Trials, ways: Sequence[Way], seconds: float) -> list[tuple[Setup, Outcome]]:
    """Each way is verified as a Runner would. Those that agree are timed in turns."""
    tried = [
        (setup, trials.attempt_setup(device, setup))
        for device, setup in ways
        if not setup.capture or can_capture(trials.graph(setup))
    ]
    inputs = trials.verifier.probes[0].inputs
    sessions = {str(number): outcome.state for number, (_, outcome) in enumerate(tried) if isinstance(outcome, Adopted)}
    calls = {key: partial(session.run, inputs) for key, session in sessions.items()}
    times = interleaved(calls, seconds * len(calls), burst=2) if calls else {}
    for key, milliseconds in times.items():
        sessions[key].close()
        setup, outcome = tried[int(key)]
        tried[int(key)] = setup, Declined(replace(outcome.attempt, ms=statistics.median(milliseconds)))
    return tried


def rows_for(path: Path, batch: int, ways: Sequence[Way], where: DeviceOptions, seconds: float) -> Iterator[list[str]]:
    """The CPU runs only in float32, which is its faster precision."""
    cpu_ms = None
    for precision, chosen in (("float32", ways), ("float16", ways[1:])):
        if not chosen:
            continue
        options = Options.checked({"precision": precision, "batch": None if batch == 1 else batch})
        trials = Trials(Request(load(path, options), where, (), TOLERANCE))
        for setup, outcome in measure(trials, chosen, seconds):
            attempt = outcome.attempt
            row = [path.stem, precision, str(batch), attempt.device, str(setup) or "plain"]
            if attempt.ms is None:
                yield [*row, "", "", "", attempt.reason.replace("|", "/")]
                continue
            if attempt.device == "cpu":
                cpu_ms = attempt.ms
            ratio = f"{attempt.ms / cpu_ms:.2f}" if cpu_ms else ""
            yield [*row, f"{attempt.ms:.2f}", f"{attempt.ms / batch:.2f}", ratio, f"{attempt.max_diff:.2g}"]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", type=Path, default=MODELS)
    parser.add_argument("--device", action="append", help="only this one, which may be a plugin; repeatable")
    parser.add_argument("--adapter", type=lambda text: int(text) if text.isdigit() else text)
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 2, 8])
    parser.add_argument("--seconds", type=float, default=1.0, help="of timing for each row")
    args = parser.parse_args(arguments)
    if missing := [path for path in args.models if not path.is_file()]:
        parser.error(f"there is no {missing[0]}; models/first_run.py fetches the default models")

    where = DeviceOptions.checked("auto", args.adapter)
    ways = find_ways(args.device or [device.name for device in devices.DEVICES], where)
    print(f"{machine()}; {build.description()}; CPU threads: {where.threads}.")
    for name, gpu in {device.name: (device.find_gpu(), setup.hardware) for device, setup in ways[1:]}.items():
        print(f"`{name}`: {', '.join(filter(None, gpu))}.")
    print(f"\n| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for path, batch in itertools.product(args.models, args.batches):
        try:
            for row in rows_for(path, batch, ways, where, args.seconds):
                print(f"| {' | '.join(row)} |", flush=True)
        except Lite2OnnxError as error:
            print(f"{path.stem} at batch {batch} is left out: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
