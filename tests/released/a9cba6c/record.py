"""Records what commit a9cba6c offered and wrote. It runs on that commit alone: see the README beside this folder."""

import contextlib
import json
import pickle
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import lite2onnx
from tests.hands import toy
from tests.released import surface
from tests.released.a9cba6c import scenarios
from tests.support import networks

HERE = Path(__file__).resolve().parent


def write_models():
    Path("detector.tflite").write_bytes(networks.detector())
    Path("quantized.tflite").write_bytes(networks.quantized_network(blocks=1, width=8))
    Path("accumulator.tflite").write_bytes(networks.accumulator())
    Path("toy.task").write_bytes(toy.task())
    for name, (model, options) in scenarios.CONVERSIONS.items():
        lite2onnx.save(lite2onnx.convert(f"{model}.tflite", **options), f"{name}.onnx")


def write_tracks():
    scenarios.write_clip("frames")
    for name, flags in scenarios.TRACKS.items():
        surface.output_of("track", "toy.task", "frames", "--device", "cpu", "-o", name, *flags)


def dump(name, thing):
    Path(f"{name}.pickle").write_bytes(pickle.dumps(thing))


def write_runners():
    runner = lite2onnx.Runner(
        "detector.tflite",
        "cpu",
        1,
        tolerance=0.01,
        samples=[scenarios.image(2, 3, 8, 8)],
        limits=lite2onnx.Limits(nesting=5),
        signature="serving_default",
        shapes={"image": (1, 8, 8, 3)},
        outputs=["scores"],
        batch=2,
        layout="nchw",
    )
    dump("runner", runner)
    np.savez("runner.npz", **runner.run(scenarios.image(2, 3, 8, 8)))
    dump("stateful_runner", lite2onnx.Runner("accumulator.tflite", "cpu"))
    dump("task", lite2onnx.Runner.from_task("toy.task", models=["hand_detector"], device="cpu"))
    results = {
        "limits": lite2onnx.Limits(nesting=5),
        "attempt": runner.attempts[0],
        "info": runner.inputs[0],
        "report": lite2onnx.verify("detector.tflite"),
        "summary": lite2onnx.summarize("detector.tflite"),
    }
    dump("results", results)


def write_tracker():
    tracker = lite2onnx.HandTracker("toy.task", 2, detect_every=2, smoothing=True, mirrored=True, device="cpu")
    later = {}
    for number, frame in enumerate(scenarios.clip()):
        if number == scenarios.CHECKPOINT:
            dump("tracker", tracker)
        hands = tracker.track(frame)
        later |= {f"{number}.{name}": array for name, array in vars(hands).items()}
    dump("hands", hands)
    np.savez("hands.npz", **later)


def interface():
    return {
        "names": {name: surface.describe(name) for name in lite2onnx.__all__},
        "flags": {command: surface.flags(command) for command in surface.COMMANDS},
        "json": {name: surface.json_keys(*arguments) for name, arguments in scenarios.JSON_COMMANDS.items()},
    }


def main():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_models()
        write_tracks()
        write_runners()
        write_tracker()
        (HERE / "interface.json").write_text(json.dumps(interface(), indent=1) + "\n")
        with zipfile.ZipFile(HERE / "stored.zip", "w") as archive:
            for path in sorted(Path().glob("*.*")):
                archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes(), zipfile.ZIP_LZMA)


if __name__ == "__main__":
    main()
