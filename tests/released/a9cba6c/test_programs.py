"""Programs and command lines that were written for commit a9cba6c keep working."""

import shlex
import threading
from pathlib import Path

import numpy as np
import pytest

import lite2onnx
from tests.released import surface
from tests.released.a9cba6c import scenarios
from tests.released.recordings import interface_of

RECORDED = interface_of("a9cba6c")
INTERFACE_OPTIONS = {
    "signature": "serving_default",
    "shapes": {"image": (1, 8, 8, 3)},
    "outputs": ["scores"],
    "batch": 2,
    "layout": "nchw",
    "dequantize": True,
}
INTERFACE_FLAGS = (
    "--signature serving_default --shape image=1,8,8,3 --outputs scores --batch 2 --layout NCHW --dequantize "
    "--tolerance 0.01 --samples sample.npy --limit nesting=5"
)
COMMAND_LINES = {
    "convert": [
        f"detector.tflite --output out.onnx --target CPU {INTERFACE_FLAGS}",
        "toy.task -o folder/ --model hand_detector",
    ],
    "verify": [
        f"detector.tflite --device cpu --json {INTERFACE_FLAGS}",
        "toy.task --model hand_detector --adapter low-power",
    ],
    "inspect": [
        "detector.tflite --params --max-lines 2 --signature serving_default --shape image=1,8,8,3 --limit nesting=5",
        "toy.task --model hand_detector --json",
    ],
    "bench": [
        f"detector.tflite --device cpu --runs 1 --threads 1 --json {INTERFACE_FLAGS}",
        "toy.task --model hand_detector --device cpu --runs 1 --adapter low-power",
    ],
    "doctor": ["--json"],
    "track": [
        "toy.task frames --output out.txt --format CSV --num-hands 1 --detect-every 2 --smooth --mirrored --fps 25 "
        "--min-detection 0.4 --min-presence 0.4 --min-tracking 0.4 --device cpu --threads 1 --limit nesting=5",
        "toy.task frames/0.png -o out.jsonl --draw drawn.png --device cpu --adapter low-power",
    ],
}


def test_a_program_with_every_keyword_of_conversion(stored):
    limits = lite2onnx.Limits(unpacked_bytes=1 << 30, nesting=5, tensor_bytes=1 << 30, loop_trips=10)
    x = scenarios.image(2, 3, 8, 8)
    checks = {"adapter": None, "tolerance": 0.01, "samples": [x], "limits": limits}

    model = lite2onnx.convert("detector.tflite", target="cpu", limits=limits, **INTERFACE_OPTIONS)
    assert lite2onnx.verify("detector.tflite", onnx_model=model, device="cpu", **checks, **INTERFACE_OPTIONS).ok
    expected = lite2onnx.Reference("detector.tflite", limits=limits, **INTERFACE_OPTIONS).run(image=x)
    assert expected["scores"].shape == (2, 8, 2)

    attempts = []
    keywords = {"device": "cpu", "threads": 1, "report": attempts.append, **checks, **INTERFACE_OPTIONS}
    with lite2onnx.Runner("detector.tflite", **keywords) as runner:
        outputs = runner.run(image=x, cancel=threading.Event())
        assert list(outputs) == ["scores"]
        np.testing.assert_allclose(outputs["scores"], expected["scores"], atol=1e-4)
        assert (runner.device, list(runner.attempts)) == ("cpu", attempts)


def test_a_program_with_every_keyword_of_bundles(stored):
    attempts = []
    keywords = {"device": "cpu", "threads": 1, "adapter": None, "tolerance": 0.01, "report": attempts.append}
    keywords |= {"limits": lite2onnx.Limits(nesting=5), "dequantize": True}
    with lite2onnx.Runner.from_task("toy.task", models=["hand_detector"], layout="nchw", **keywords) as task:
        assert task["hand_detector"].inputs[0].shape == (1, 3, 192, 192)

    names = ("min_hand_detection_confidence", "min_hand_presence_confidence", "min_tracking_confidence")
    keywords |= dict.fromkeys(names, 0.4) | {"detect_every": 2, "smoothing": (1.0, 0.5), "bgr": True, "mirrored": True}
    frame = scenarios.clip()[0]
    with lite2onnx.HandTracker(task="toy.task", num_hands=2, **keywords) as tracker:
        hands = tracker.detect(image=frame)
        assert len(hands) == 2
        assert len(tracker.track(image=frame, timestamp=0.5, rois=hands.rois[:1])) == 1
    assert {attempt.device for attempt in attempts} == {"cpu"}


@pytest.mark.parametrize("command", surface.COMMANDS)
def test_command_lines_with_every_flag(command, stored):
    np.save("sample.npy", scenarios.image(2, 3, 8, 8))
    scenarios.write_clip("frames")
    lines = [shlex.split(line) for line in [*COMMAND_LINES[command], "-h", "--help"]]
    assert set(RECORDED["flags"][command]) <= {word for line in lines for word in line}
    for line in lines:
        surface.output_of(command, *line)
    if command == "convert":
        assert Path("out.onnx").exists()
        assert Path("folder/hand_detector.onnx").exists()


@pytest.mark.parametrize("name", scenarios.JSON_COMMANDS)
def test_json_keeps_its_keys(name, stored):
    assert set(RECORDED["json"][name]) <= set(surface.json_keys(*scenarios.JSON_COMMANDS[name]))
