"""Every setup of every device that works here, beside LiteRT's GPU accelerator; and a whole frame of each tracker.

    python -m bench.gpu > report.md

It needs only what `models/first_run.py` fetches, and prints Markdown.
"""

import argparse
import itertools
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import litert_gpu
from bench.measure import interleaved, machine
from lite2onnx import Lite2OnnxError, __version__
from lite2onnx.backends import build, devices
from lite2onnx.backends.device import Device, DeviceOptions, Setup, Unavailable
from lite2onnx.backends.sessions.capture import can_capture
from lite2onnx.footage.media.footage import open_footage
from lite2onnx.options import Options
from lite2onnx.program import load
from lite2onnx.runtime.outcomes import Adopted
from lite2onnx.runtime.trials import Request, Trials
from lite2onnx.tracking.choosing import open_tracker
from lite2onnx.tracking.tracker import Tracker
from lite2onnx.tracking.vision import crop
from lite2onnx.verification.agreement import TOLERANCE

FIRST_RUN = Path(__file__).resolve().parents[1] / "models"
PICTURE = FIRST_RUN.parent / "docs" / "tracking.jpg"
MODELS = [FIRST_RUN / "hand_detector.tflite", FIRST_RUN / "hand_landmarks_detector.tflite"]
NETWORK_COLUMNS = ["model", "precision", "batch", "device", "setup", "ms", "of the CPU's", "of LiteRT's", "max diff"]
TRACKER_COLUMNS = ["bundle", "precision", "device", "ms a frame", "of the CPU's", "frames with a subject"]
LITERT = "LiteRT"
ROUNDS = 3
FRAMES_IN_A_TURN = 5


@dataclass
class Contender:
    device: str
    setup: str
    remark: str = ""
    """Its largest difference from the reference, or why it is not timed."""
    times: list[float] = field(default_factory=list)

    @property
    def ms(self) -> float | None:
        return statistics.median(self.times) if self.times else None


def working_gpus(names: Iterable[str], where: DeviceOptions) -> list[Device]:
    """Prints a line of the report for each."""
    found = []
    for device in map(devices.named, names):
        try:
            hardware = device.setups(where.adapter)[0].hardware
        except Unavailable as error:
            print(f"- `{device.name}` is left out: {error}")
            continue
        caveat = "A SOFTWARE RENDERER MAY BE IN USE" if device.allows_software() else ""
        print(f"- `{device.name}`: {', '.join(filter(None, [device.find_gpu(), hardware, caveat]))}")
        found.append(device)
    return found


def setups_to_time(trials: Trials, device: Device) -> Iterator[Setup]:
    """Of the CPU, only its best, as what the others are compared with."""
    setups = trials.setups(device)
    for setup in setups[:1] if device.name == "cpu" else setups:
        if setup.capture and not can_capture(trials.graph(setup)):
            continue
        yield setup
        if setup.rival:
            yield replace(setup.rival, capture=setup.capture)


def race(trials: Trials, chosen: Sequence[Device], litert_file: Path | None, seconds: float) -> list[Contender]:
    """Each setup is verified as a Runner would. Those that agree are timed in turns, with LiteRT among them."""
    inputs = trials.verifier.probes[0].inputs
    contenders = {}
    calls = {}
    with ExitStack() as sessions:
        for device in chosen:
            for setup in setups_to_time(trials, device):
                outcome = trials.attempt_setup(device, setup)
                name = f"{device.name} {setup}"
                contenders[name] = Contender(device.name, str(setup) or "plain", outcome.attempt.reason)
                if isinstance(outcome, Adopted):
                    contenders[name].remark = f"{outcome.attempt.max_diff:.2g}"
                    calls[name] = partial(sessions.enter_context(closing(outcome.state)).run, inputs)
        accelerator = None
        if litert_file:
            contenders[LITERT] = Contender(LITERT, "GPU accelerator")
            accelerator = open_litert(litert_file, trials, contenders[LITERT])
        if accelerator:
            sessions.callback(accelerator.close)
        for _ in range(ROUNDS):
            for name, times in interleaved(calls, len(calls) * seconds / ROUNDS, burst=2).items() if calls else ():
                contenders[name].times += times
            if accelerator:
                contenders[LITERT].times += accelerator.times_ms(seconds / ROUNDS)
    return list(contenders.values())


def open_litert(path: Path, trials: Trials, contender: Contender) -> litert_gpu.Accelerator | None:
    reference = trials.reference
    probe = trials.verifier.probes[0]
    inputs = {info.name: x for info, x in zip(reference.inputs, probe.inputs, strict=True)}
    try:
        accelerator = litert_gpu.Accelerator(path, inputs, in_float32=reference.options.precision == "float32")
    except litert_gpu.Refused as error:
        contender.remark = str(error)
        return None
    expected = {info.name: y.astype(float).ravel() for info, y in zip(reference.outputs, probe.expected, strict=True)}
    differences = [np.abs(y - expected[name]).max() for name, y in accelerator.outputs.items() if name in expected]
    contender.remark = f"{max(differences, default=np.nan):.2g}"
    return accelerator


def network_rows(
    path: Path, batch: int, gpus: Sequence[Device], where: DeviceOptions, seconds: float
) -> Iterator[list[str]]:
    """The CPU runs only in float32, which is its faster precision. LiteRT runs the file as it is, on one sample."""
    shapes = {info.name: [size or 1 for size in info.shape] for info in load(path, Options()).entry.inputs}
    litert_file = path if batch == 1 and litert_gpu.version() else None
    cpu_ms = None
    for precision, chosen in (("float32", [devices.named("cpu"), *gpus]), ("float16", gpus)):
        options = Options.checked({"precision": precision, "shapes": shapes, "batch": None if batch == 1 else batch})
        contenders = race(Trials(Request(load(path, options), where, (), TOLERANCE)), chosen, litert_file, seconds)
        by_device = {each.device: each.ms for each in contenders}
        cpu_ms = by_device.get("cpu", cpu_ms)
        for each in contenders:
            times = [figure(each.ms), figure(each.ms, cpu_ms), figure(each.ms, by_device.get(LITERT))]
            yield [path.stem, precision, str(batch), each.device, each.setup, *times, each.remark]


def tracker_rows(
    task: Path, picture: np.ndarray, gpus: Sequence[Device], where: DeviceOptions, seconds: float
) -> Iterator[list[str]]:
    """With thresholds of zero, a tracker does a subject's work whether or not the picture shows one."""
    wanted = [("cpu", "float32"), *itertools.product((gpu.name for gpu in gpus), ("float32", "float16"))]
    keywords = {"count": 1, "min_detection": 0, "min_presence": 0, "adapter": where.adapter}
    trackers: dict[tuple[str, str], Tracker[Any, Any]] = {}
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    found: dict[tuple[str, str], int] = defaultdict(int)
    with ExitStack() as opened:
        for device, precision in wanted:
            try:
                tracker = open_tracker(task, device=device, precision=precision, **keywords)
                trackers[device, precision] = opened.enter_context(tracker)
            except Lite2OnnxError as error:
                yield [task.stem, precision, device, "", "", str(error)]
        deadline = time.perf_counter() + seconds * len(trackers)
        while trackers and (not times or time.perf_counter() < deadline):
            for key, tracker in trackers.items():
                tracker.reset()
                tracker.track(picture)  # the detector's frame is not counted
                for _ in range(FRAMES_IN_A_TURN):
                    begun = time.perf_counter()
                    found[key] += bool(len(tracker.track(picture)))
                    times[key].append(1000 * (time.perf_counter() - begun))
    medians = {key: statistics.median(each) for key, each in times.items()}
    for (device, precision), ms in medians.items():
        share = found[device, precision] / len(times[device, precision])
        yield [task.stem, precision, device, figure(ms), figure(ms, medians.get(wanted[0])), f"{share:.0%}"]


def figure(ms: float | None, unit: float | None = 1) -> str:
    return f"{ms / unit:.2f}" if ms and unit else ""


def print_header(title: str, columns: Sequence[str]) -> None:
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def print_rows(rows: Iterable[Sequence[str]], subject: str) -> None:
    try:
        for row in rows:
            print(f"| {' | '.join(cell.replace('|', '/') for cell in row)} |", flush=True)
    except Lite2OnnxError as error:
        print(f"{subject} is left out: {error}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, help=".tflite models, and .task bundles to track with")
    parser.add_argument("--device", action="append", help="only this one, which may be a plugin; repeatable")
    parser.add_argument("--adapter", type=lambda text: int(text) if text.isdigit() else text)
    parser.add_argument("--picture", type=Path, default=PICTURE, help="what the trackers see")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 2, 8])
    parser.add_argument("--seconds", type=float, default=1.0, help="of timing for each row")
    args = parser.parse_args(arguments)
    files = args.files or [*MODELS, *sorted(FIRST_RUN.glob("*.task"))]
    if missing := [path for path in files if not path.is_file()]:
        parser.error(f"there is no {missing[0]}; models/first_run.py fetches the default models")

    where = DeviceOptions.checked("auto", args.adapter)
    print(f"- {machine()}; CPU threads: {where.threads}")
    print(f"- lite2onnx {__version__}, {build.description()}, LiteRT {litert_gpu.version() or 'is not installed'}")
    names = args.device or [device.name for device in devices.DEVICES]
    if "gpu" in names:
        names = [*names, *(device.name for device in devices.gpus())]
    gpus = working_gpus([name for name in dict.fromkeys(names) if name not in ("cpu", "gpu")], where)
    if models := [path for path in files if path.suffix != ".task"]:
        print_header("One run, from arrays to arrays, as a median:", NETWORK_COLUMNS)
        for path, batch in itertools.product(models, args.batches):
            print_rows(network_rows(path, batch, gpus, where, args.seconds), f"{path.stem} at batch {batch}")
    if tasks := [path for path in files if path.suffix == ".task"]:
        with open_footage(args.picture, None) as footage:
            picture = next(footage.shots_from(0)).pixels
        frame = f"{picture.shape[1]}x{picture.shape[0]}, cropped in {'OpenCV' if crop.opencv() else 'NumPy'}"
        print_header(f"A frame in which one subject is followed, of {frame}:", TRACKER_COLUMNS)
        for task in tasks:
            print_rows(tracker_rows(task, picture, gpus, where, args.seconds), task.stem)


if __name__ == "__main__":
    main()
