"""Records what commit e09de7b offered and wrote. It runs on that commit alone: see the README beside this folder."""

import contextlib
import io
import json
import pickle
import signal
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

import lite2onnx
from lite2onnx.cli import main as command_line
from tests.hands import toy
from tests.media.clips import write_clip
from tests.released import surface
from tests.released.e09de7b import scenarios, stateful
from tests.support import graphs, networks
from tests.support.environment import SHARED
from tests.tracking import toys

HERE = Path(__file__).resolve().parent


def write_models():
    Path("detector.tflite").write_bytes(networks.detector())
    Path("quantized.tflite").write_bytes(networks.quantized_network(blocks=1, width=8))
    Path("accumulator.tflite").write_bytes(networks.accumulator())
    for subject, bundle in {"hand": toy.task, "pose": toys.pose, "face": toys.face, "holistic": toys.holistic}.items():
        Path(f"{subject}.task").write_bytes(bundle())
    for name, (model, options) in scenarios.CONVERSIONS.items():
        lite2onnx.save(lite2onnx.convert(f"{model}.tflite", **options), f"{name}.onnx")


def clip():
    """Two discs drift. The left one is hidden in the third frame."""
    frames = []
    for step in range(6):
        right = (44 + 2 * step, 36, toy.RIGHT)
        left = (148, 52 - step, toy.LEFT)
        frames.append(toy.scene(right) if step == 2 else toy.scene(right, left))
    return frames


def write_tracks():
    write_clip("clip.mov", clip())
    Path("finished").mkdir()
    Path("interrupted").mkdir()
    for name in scenarios.TRACKS:
        surface.output_of(*scenarios.track_command("finished", name))
        with interrupted_at(scenarios.CHECKPOINT + 1), contextlib.suppress(SystemExit):
            command_line(scenarios.track_command("interrupted", name))


@contextlib.contextmanager
def interrupted_at(frame):
    """The records then go a frame beyond their checkpoint."""
    from lite2onnx.vision.tracker import Tracker

    def interrupting(tracker, image, timestamp):
        if round(timestamp * 25) == frame:
            signal.raise_signal(signal.SIGTERM)
        return track(tracker, image, timestamp)

    track = Tracker.track
    intervals = {"_CHECKPOINT_FRAMES": scenarios.CHECKPOINT, "_CHECKPOINT_SECONDS": 1000}
    with mock.patch.object(Tracker, "track", interrupting), mock.patch.multiple("lite2onnx.shoot.output", **intervals):
        yield


def dump(name, thing):
    Path(f"{name}.pickle").write_bytes(pickle.dumps(thing))


def write_runners():
    pixels = np.arange(360).astype(np.uint8).reshape(1, 12, 10, 3)
    keywords = {"io": "pixels", "mean": 127.5, "std": (127.5, 64, 32), "opset": 18, "compact": True}
    limits = lite2onnx.Limits(nesting=5)
    runner = lite2onnx.Runner("detector.tflite", "cpu", 1, samples=[pixels], limits=limits, cache=False, **keywords)
    dump("runner", runner)
    np.savez("runner.npz", image=pixels, **runner.run(pixels))
    dump("stateful_runner", lite2onnx.Runner("accumulator.tflite", "cpu"))
    dump("task", lite2onnx.Runner.from_task("face.task", models=["face_blendshapes"], device="cpu"))


def write_results():
    """Each result, and beside it what it held as plain data."""
    runner = lite2onnx.Runner("quantized.tflite", "cpu")
    broken = lite2onnx.convert("detector.tflite")
    graphs.change_constant(broken, graphs.nodes(broken, "Conv")[0], 1, lambda weights: -weights)
    failed = lite2onnx.verify("detector.tflite", broken)
    results = {
        "limits": lite2onnx.Limits(nesting=5),
        "attempt": runner.attempts[0],
        "quantized_info": runner.inputs[0],
        "info": lite2onnx.Reference("detector.tflite", batch="dynamic").inputs[0],
        "report": lite2onnx.verify("quantized.tflite", dequantize=True),
        "failed_report": failed,
        "divergence": failed.divergence,
        "summary": lite2onnx.summarize("detector.tflite"),
        "quantized_summary": lite2onnx.summarize("quantized.tflite"),
        "stateful_summary": lite2onnx.summarize("accumulator.tflite"),
        "clip_report": lite2onnx.track_clip("hand.task", "clip.mov", "report.jsonl", device="cpu"),
    }
    for name in lite2onnx.__all__:
        if name.endswith(("Error", "Warning")):
            results[name] = getattr(lite2onnx, name)("the message")
    results["Malformed"] = lite2onnx.errors.Malformed("the message")
    dump("results", results)
    contents = {name: surface.contents(result) for name, result in results.items()}
    Path("results.json").write_text(json.dumps(contents))
    dump("functions", {name: getattr(lite2onnx, name) for name in lite2onnx.__all__})


def write_trackers():
    for subject, (name, keywords) in scenarios.TRACKERS.items():
        tracker = getattr(lite2onnx, name)(f"{subject}.task", **keywords, **scenarios.TRACKER_KEYWORDS)
        arrays = {}
        for number, frame in enumerate(scenarios.frames()):
            if number == scenarios.CHECKPOINT:
                dump(f"{subject}_tracker", tracker)
            result = tracker.track(frame)
            if number >= scenarios.CHECKPOINT:
                arrays |= scenarios.arrays_of(result, f"{number}.")
        dump(f"{subject}_result", result)
        np.savez(f"{subject}_results.npz", **arrays)


def interface():
    return {
        "names": {name: surface.describe(name) for name in lite2onnx.__all__},
        "flags": {command: surface.flags(command) for command in surface.COMMANDS},
        "json": {name: surface.json_keys(*arguments) for name, arguments in scenarios.JSON_COMMANDS.items()},
    }


def write_archive():
    """Compressed as a whole, since the pickles repeat the bundles."""
    with tarfile.open(HERE / "stored.tar.xz", "w:xz", preset=9) as archive:
        for path in sorted(filter(Path.is_file, Path().rglob("*"))):
            member = tarfile.TarInfo(path.as_posix())
            member.size = path.stat().st_size
            archive.addfile(member, io.BytesIO(path.read_bytes()))


def stateful_in_the_test_set():
    from lite2onnx.reader import read_model

    for path in sorted(SHARED.rglob("*.tflite")):
        with contextlib.suppress(lite2onnx.Lite2OnnxError):
            subgraphs = read_model(path.read_bytes(), lite2onnx.Limits()).subgraphs
            has_variables = any(tensor.is_variable for graph in subgraphs for tensor in graph.tensors)
            if has_variables or any(op.name == "VAR_HANDLE" for graph in subgraphs for op in graph.ops):
                lite2onnx.convert(path)
                yield path.relative_to(SHARED).as_posix()


def write_state_names():
    models = stateful.toys() | {name: (SHARED / name).read_bytes() for name in stateful_in_the_test_set()}
    lines = [f"{json.dumps(name)}: {json.dumps(stateful.names_of(model))}" for name, model in models.items()]
    (HERE / "state_names.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_models()
        write_tracks()
        write_runners()
        write_results()
        write_trackers()
        (HERE / "interface.json").write_text(json.dumps(interface(), indent=1) + "\n")
        write_archive()
    write_state_names()


if __name__ == "__main__":
    main()
