"""Small clips in which a disc is a hand, and `lite2onnx track` on them."""

import functools
import json
import math
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose

from lite2onnx.cli import main
from tests.hands import toy
from tests.hands.toy import LEFT, RIGHT, scene

ONE, OTHER = (44, 36, RIGHT), (148, 52, LEFT)
FRAMES = [scene(ONE), scene(ONE, OTHER), scene(), scene(OTHER)]
STARTED = []
"""Processes to end after the test, should it fail."""


@functools.cache
def wandering(count, phase=0):
    """One hand circles, and another comes and goes, so that ids, votes and filters all depend on the past."""
    frames = []
    for step in range(phase, phase + min(count, 120)):
        one = (50 + 15 * math.cos(step * math.tau / 60), 48 + 15 * math.sin(step * math.tau / 60), RIGHT)
        frames.append(scene(one, OTHER) if step % 40 < 15 else scene(one))
    return [frames[index % len(frames)] for index in range(count)]


def write_clip(name, frames, ticks=None, prepare=lambda stream: None):
    with av.open(str(name), "w") as container:
        stream = container.add_stream("png", 25, width=frames[0].shape[1], height=frames[0].shape[0], pix_fmt="rgb24")
        prepare(stream)
        for tick, pixels in zip(ticks or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def encode(name, codec, frames, ticks=None, aspect=None, sound=0, **container_options):
    """A lossy clip at 25 frames a second, with a key frame in every ten, and `sound` seconds of silence."""
    with av.open(name, "w", container_options=container_options) as container:
        options = {"g": "10", "threads": "1", "x265-params": "log-level=none", "deadline": "realtime"}
        stream = container.add_stream(codec, 25, options, width=frames[0].shape[1], height=frames[0].shape[0])
        stream.pix_fmt = {"gif": "rgb8", "mjpeg": "yuvj420p", "apng": "rgb24"}.get(codec, "yuv420p")
        if aspect:
            stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        if sound:
            audio = container.add_stream(container.default_audio_codec, 44_100, bit_rate=64_000)
            silence = av.AudioFrame.from_ndarray(np.zeros((1, int(sound * audio.rate)), np.int16), layout="mono")
            silence.rate, silence.pts = audio.rate, 0
            container.mux([*audio.encode(silence), *audio.encode()])
        for tick, pixels in zip(ticks or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(name).read_bytes()


def read_clip(name):
    with av.open(name) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def track(*arguments, status=0, task="toy.task"):
    with pytest.raises(SystemExit) as stop:
        main(["track", str(task), *map(str, arguments), "--device", "cpu"])
    assert stop.value.code == status


def records_in(name):
    return [json.loads(line) for line in Path(name).read_text("utf-8").splitlines()]


def tracked(*arguments, **how):
    track(*arguments, "-o", "out.jsonl", **how)
    return records_in("out.jsonl")


def assert_upright(record):
    assert (record["width"], record["height"]) == (toy.WIDTH, toy.HEIGHT)
    centre = np.mean(record["hands"][0]["landmarks"], axis=0)[:2] * (toy.WIDTH, toy.HEIGHT)
    assert_allclose(centre, ONE[:2], atol=1)


def visible_files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if not path.name.startswith(".")}


def start(*arguments, **how):
    """`track` in a process of its own."""
    command = [sys.executable, "-m", "lite2onnx", "track", "toy.task", *map(str, arguments), "--device", "cpu"]
    STARTED.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **how))
    return STARTED[-1]


def lines_in(name):
    return Path(name).read_bytes().count(b"\n") if Path(name).exists() else 0


def wait_until(condition, process):
    deadline = time.monotonic() + 180
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.005)
