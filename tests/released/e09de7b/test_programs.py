"""Programs and command lines that were written for commit e09de7b keep working.

They pass what that commit added. What it took over from a9cba6c is passed by that release's programs.
"""

import concurrent.futures
import shlex
from pathlib import Path

import numpy as np
import pytest

import lite2onnx
from tests.released import surface
from tests.released.e09de7b import scenarios
from tests.released.recordings import interface_of
from tests.support.networks import unary

pytestmark = pytest.mark.usefixtures("stored")

RECORDED = interface_of("e09de7b")
INTERFACE_OPTIONS = {
    "io": "pixels",
    "mean": 127.5,
    "std": (1, 2, 3),
    "precision": "float32",
    "opset": 18,
    "compact": True,
}
INTERFACE_FLAGS = "--io pixels --mean 127.5 --std 1,2,3 --precision float32 --opset 18 --compact"
COMMAND_LINES = {
    "convert": [
        f"detector.tflite -o out.onnx --target gpu --device cpu --adapter low-power {INTERFACE_FLAGS}",
        "detector.tflite -o folder/ --all-signatures --target portable",
    ],
    "verify": [f"detector.tflite --target cpu {INTERFACE_FLAGS}"],
    "inspect": [],
    "bench": [f"detector.tflite --device cpu --runs 1 --no-cache {INTERFACE_FLAGS}"],
    "doctor": [],
    "track": [
        "pose.task clip.mov -o pose.npz --format npz --num-poses 2 --resume --jobs 1 --no-cache --device cpu",
        "face.task clip.mov -o folder/ --num-faces 2 -j 1 --device cpu",
        "pose.task clip.mov -o joined.jsonl --with face.task --with hand.task --device cpu",
    ],
}
NEEDS_A_CLUSTER = {"--scheduler"}

NETWORK_KEYWORDS = {
    "device": "cpu",
    "threads": 1,
    "adapter": None,
    "tolerance": 0.01,
    "report": None,
    "limits": lite2onnx.Limits(nesting=5),
    "dequantize": False,
    "precision": "float32",
    "cache": "cache",
}


def test_a_program_with_every_keyword_of_conversion():
    pixels = np.arange(360).astype(np.uint8).reshape(1, 12, 10, 3)
    expected = lite2onnx.Reference("detector.tflite", **INTERFACE_OPTIONS).run(pixels)
    lite2onnx.save(lite2onnx.convert("detector.tflite", target="gpu", **INTERFACE_OPTIONS), "out.onnx")
    assert lite2onnx.verify("detector.tflite", target="gpu", **INTERFACE_OPTIONS)
    with lite2onnx.Runner("detector.tflite", "cpu", cache="cache", **INTERFACE_OPTIONS) as runner:
        assert runner.signatures == ("serving_default",)
        scores = runner.signature(key="serving_default").run(pixels)["scores"]
        np.testing.assert_allclose(scores, expected["scores"], atol=1e-2)


def test_a_program_with_an_operator_of_its_own():
    def translator(g, x, *, gain):
        return g.map("Neg", x) * gain

    lite2onnx.register_operator(
        name="ReleasedNegate",
        translator=translator,
        kernel=lambda x, *, gain: -x * np.float32(gain),
        elementwise=True,
        decides=False,
    )
    with lite2onnx.Runner(unary("ReleasedNegate", (1, 2), gain=2.0), "cpu", batch=2) as runner:
        (y,) = runner.run(np.ones((2, 2), np.float32)).values()
    assert y.tolist() == [[-2, -2], [-2, -2]]


@pytest.mark.parametrize(
    "subject", ["pose", *(pytest.param(each, marks=pytest.mark.slow) for each in ("hand", "face", "holistic"))]
)
def test_a_program_with_every_keyword_of_a_tracker(subject):
    name, keywords = scenarios.TRACKERS[subject]
    parameters = [text.split()[0] for text in RECORDED["names"][name]["calls"][""]]
    thresholds = {each: 0.4 for each in parameters if each.endswith("_confidence")}
    with getattr(lite2onnx, name)(task=f"{subject}.task", **keywords, **thresholds, **NETWORK_KEYWORDS) as tracker:
        frame = scenarios.frames()[0]
        found = tracker.detect(image=frame)
        assert len(tracker.track(image=frame, timestamp=0.5, rois=found.rois[:1])) == 1


def test_a_program_with_every_keyword_of_clips():
    keywords = {name: NETWORK_KEYWORDS[name] for name in ("device", "threads", "adapter", "limits", "cache")}
    keywords |= dict.fromkeys(["min_detection", "min_presence", "min_tracking"], 0.4)
    keywords |= {"detect_every": 2, "smoothing": (1.0, 0.5), "mirrored": True, "fps": 25, "resume": True}
    report = lite2onnx.track_clip(
        task="pose.task", clip="clip.mov", output="out.txt", format="csv", draw="drawn.mp4", num_poses=2, **keywords
    )
    assert (report.frames, report.subjects, report.output) == (6, "poses", Path("out.txt"))

    ended = []
    with concurrent.futures.ThreadPoolExecutor(1) as executor:
        keywords |= {"executor": executor, "progress": ended.append, "format": "npz", "draw": None, "num_faces": 1}
        reports = lite2onnx.track_clips(task="face.task", clips=["clip.mov"], folder="out", **keywords)
    assert reports == ended
    assert (reports[0].error, reports[0].subjects) == (None, "faces")
    assert lite2onnx.track_clip("hand.task", "clip.mov", "out.jsonl", num_hands=1, device="cpu").found == 6


@pytest.mark.parametrize("command", surface.COMMANDS)
def test_the_command_lines_pass_every_flag(command):
    added = set(RECORDED["flags"][command]) - set(interface_of("a9cba6c")["flags"][command])
    assert added - NEEDS_A_CLUSTER <= {word for line in COMMAND_LINES[command] for word in line.split()}


@pytest.mark.slow
@pytest.mark.parametrize("command", [command for command, lines in COMMAND_LINES.items() if lines])
def test_command_lines(command):
    for line in COMMAND_LINES[command]:
        assert surface.output_of(command, *shlex.split(line))


@pytest.mark.slow
@pytest.mark.parametrize("name", scenarios.JSON_COMMANDS)
def test_json_keeps_its_keys(name):
    assert set(RECORDED["json"][name]) <= set(surface.json_keys(*scenarios.JSON_COMMANDS[name]))
