"""Programs and command lines that were written for commit a9cba6c keep working."""

import shlex
import threading
from pathlib import Path

import numpy as np
import pytest

import lite2onnx
from tests.released import scenarios, surface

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


def test_names_members_and_base_classes_remain(recorded):
    assert set(recorded["names"]) <= set(lite2onnx.__all__)
    for name, old in recorded["names"].items():
        thing = getattr(lite2onnx, name)
        for member in old.get("members", ()):
            assert hasattr(thing, member) or member in surface.members(thing), f"{name}.{member}"
        for base in old.get("bases", ()):
            assert base in [each.__name__ for each in thing.__mro__], f"{name} is no longer a {base}"


def test_parameters_keep_their_names_places_and_defaults(recorded):
    for name, old in recorded["names"].items():
        for method, parameters in old.get("calls", {}).items():
            thing = getattr(lite2onnx, name)
            function = getattr(thing, method) if method else thing
            assert not breaks(parameters, surface.parameters(function)), f"{name} {method}"


def breaks(old, new):
    """The parameters for which a call that suited `old` does not suit `new`."""
    old, new = ([text.split(" ", 2) for text in side] for side in (old, new))
    kinds = [kind for _, kind, *_ in new]
    defaults = {name: default for name, _, *default in new}
    faults = []
    for position, (name, kind, *default) in enumerate(old):
        if kind.startswith("VAR_"):
            is_kept = kind in kinds
        elif kind.startswith("POSITIONAL"):
            is_kept = [each[:2] for each in new[position : position + 1]] == [[name, kind]]
        else:
            is_kept = name in defaults or "VAR_KEYWORD" in kinds  # the programs below pass these
        if not is_kept or (default and defaults.get(name, default) != default):
            faults.append(name)
    known = [name for name, *_ in old]
    required = [name for name, kind, *default in new if not default and not kind.startswith("VAR_")]
    return faults + [name for name in required if name not in known]


@pytest.mark.parametrize(
    "changed",
    [
        lambda a, b=1: None,
        lambda a, b=1, *, renamed=2: None,
        lambda a, b=5, *, c=2: None,
        lambda a, *, b=1, c=2: None,
        lambda a, x=0, b=1, *, c=2: None,
        lambda a, b=1, *, c: None,
        lambda a, b=1, *, c=2, required: None,
    ],
)
def test_the_comparison_notices_a_break(changed):
    old = surface.parameters(lambda a, b=1, *, c=2: None)
    assert not breaks(old, surface.parameters(lambda a, b=1, added=None, *, c=2, another=3: None))
    assert breaks(old, surface.parameters(changed))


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
def test_command_lines_with_every_flag(command, stored, recorded):
    np.save("sample.npy", scenarios.image(2, 3, 8, 8))
    scenarios.write_clip("frames")
    lines = [shlex.split(line) for line in [*COMMAND_LINES[command], "-h", "--help"]]
    assert set(recorded["flags"][command]) <= {word for line in lines for word in line}
    for line in lines:
        surface.output_of(command, *line)
    if command == "convert":
        assert Path("out.onnx").exists()
        assert Path("folder/hand_detector.onnx").exists()


@pytest.mark.parametrize("name", scenarios.JSON_COMMANDS)
def test_json_keeps_its_keys(name, stored, recorded):
    assert set(recorded["json"][name]) <= set(surface.json_keys(*scenarios.JSON_COMMANDS[name]))
