"""The checks that an export must pass: seeded scenes, the networks on noise, and the caller's own frames."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lite2onnx.errors import VerificationError, about
from lite2onnx.model import Array
from lite2onnx.tracking.export.checks.cuts import OpenSession, Run, WithNetworks, WithoutNetworks
from lite2onnx.tracking.export.checks.reference import ReferenceLoop, occupied, regions_in
from lite2onnx.tracking.export.checks.replay import Exchange, Replay
from lite2onnx.tracking.export.checks.scenes import Scene
from lite2onnx.tracking.export.draft import TrackerGraph
from lite2onnx.tracking.export.graphs import FrameSize
from lite2onnx.tracking.export.stages.slots import GEOMETRY
from lite2onnx.tracking.export.subjects.base import ResultArray, SubjectStages
from lite2onnx.tracking.pipeline import Pipeline
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import Networks
from lite2onnx.verification.agreement import FLOOR, TOLERANCE, Bound, compare
from lite2onnx.verification.graphs import dtype_of, shape_of
from lite2onnx.verification.sessions import Arrays

SCENES = 24
_SCENE_FRAMES = 8
_SEEDED_SIZES = (FrameSize(320, 240), FrameSize(203, 333))


@dataclass
class ExportVerifier:
    """Each check raises `VerificationError`, with the graph and the place at which it first departs."""

    subject: SubjectStages
    real: Pipeline[Any, Any]
    networks: Networks
    """The networks of the real pipeline."""
    replay: Replay
    """The networks of the subject's pipeline."""
    graphs: Mapping[str, TrackerGraph]
    outputs: Mapping[str, ResultArray]
    frame_size: FrameSize | None

    def check_scenes(self, open_session: OpenSession) -> None:
        graphs = {name: WithoutNetworks(graph, open_session) for name, graph in self.graphs.items()}
        frames = self._noise()
        for seed in range(SCENES):
            with about(f"on seeded scene {seed}"):
                try:
                    self._play(graphs, frames[seed % len(frames)], seed, take=0)
                except VerificationError:  # a fault outlasts a tie
                    self._play(graphs, frames[seed % len(frames)], seed, take=1)

    def check_whole(self, open_session: OpenSession, samples: Iterable[Array]) -> list[list[float]]:
        """Samples of one size in a row are taken for a clip. Returns the distances of each one's subjects."""
        graphs = {name: WithNetworks(graph, open_session) for name, graph in self.graphs.items()}

        def run(name: str, inputs: Arrays) -> Run:
            exchanges, outputs = graphs[name].run(inputs)
            self._check_networks(exchanges, [0] if name == "detect" else occupied(inputs["regions"]))
            return exchanges, outputs

        with about("on noise"):
            self._check_noise(run)
        distances = []
        clip = None
        for number, frame in enumerate(samples):
            if clip is None or frame.shape != clip.state["frame"].shape:
                clip = self._clip(run, frame)
            clip.state["frame"] = frame
            with about(f"on sample {number}"):
                was_tracking = clip.state["regions"].any()
                found = self._take_sample(clip)
                if was_tracking and not found:  # it may be another picture of the same size
                    found = self._take_sample(clip)
            distances.append(found)
        return distances

    def _play(self, graphs: Mapping[str, WithoutNetworks], frame: Array, seed: int, take: int) -> None:
        scene = Scene(self.subject, {**self.graphs["detect"].calls, **self.graphs["track"].calls}, seed, take)
        clip = self._clip(lambda name, inputs: graphs[name].run(inputs, scene.answers), frame)
        state = clip.state
        for number in range(_SCENE_FRAMES):
            if number % 4 != 3:  # as with `detect_every`
                clip.detect()
            if "elapsed" in state:
                state["elapsed"] = scene.elapsed()
            before = state["regions"]
            clip.track()
            state["regions"] = scene.moved(before, state["regions"])

    def _check_noise(self, run: Callable[[str, Arrays], Run]) -> None:
        """Every network in every slot, and then with the first slot empty."""
        frame = self._noise()[0]
        height, width, _ = frame.shape
        side = max(height, width) / 3
        clip = self._clip(run, frame)
        clip.detect()
        for empty in range(min(self.subject.settings.count, 2)):
            clip = self._clip(run, frame)
            rows = clip.state["regions"]
            for slot in range(empty, len(rows)):
                rows[slot, : len(GEOMETRY)] = width / 2, height / 2, side, 0.9 * side, np.cos(slot), np.sin(slot)
            clip.reference.start_from(rows)
            clip.track()

    def _take_sample(self, clip: "_HostLoop") -> list[float]:
        """For each subject, the mean distance in pixels from what the tracker's own networks find in its region."""
        clip.detect()
        rows = clip.state["regions"]
        outputs = clip.track()
        settings = self.subject.settings
        frame = Frame(clip.state["frame"], bgr=settings.bgr, flip=settings.mirrored)
        slots = occupied(outputs["next_regions"])
        landmarks = outputs.get("raw_pixels", outputs["pixels"])[slots, :, :2]
        if settings.mirrored:
            landmarks = landmarks * (-1, 1) + (frame.width, 0)
        pairs = zip(landmarks, self.real.measure(frame, regions_in(rows[slots])), strict=True)
        return [float(np.linalg.norm(found - own.pixels[:, :2], axis=1).mean()) for found, own in pairs if own]

    def _check_networks(self, exchanges: Mapping[str, Exchange], slots: Iterable[int]) -> None:
        bound = Bound(self.networks.options.get("tolerance", TOLERANCE), FLOOR)
        for slot in slots:
            for name, (inputs, outputs) in exchanges.items():
                runner = self.networks.opened[name].runner
                arguments = [
                    np.ones([size or 1 for size in info.shape], np.float32) if x is None else x[slot, None]
                    for x, info in zip(inputs, runner.inputs, strict=True)
                ]
                expected = runner.run(*arguments)
                for actual, (output, wanted) in zip(outputs, expected.items(), strict=True):
                    if fault := compare(actual[slot].reshape(wanted.shape), wanted, bound).fault:
                        raise VerificationError(f"{name}: output {output!r} {fault}")

    def _noise(self) -> list[Array]:
        rng = np.random.default_rng(0)
        sizes = [self.frame_size] if self.frame_size else _SEEDED_SIZES
        return [rng.integers(0, 256, (height, width, 3), np.uint8) for width, height in sizes]

    def _clip(self, run: Callable[[str, Arrays], Run], frame: Array) -> "_HostLoop":
        _, *others = self.graphs["track"].model.graph.input
        state = {value.name: np.zeros([size or 0 for size in shape_of(value)], dtype_of(value)) for value in others}
        return _HostLoop(run, ReferenceLoop(self.subject, self.replay, self.outputs), {"frame": frame, **state})


@dataclass
class _HostLoop:
    """The host's loop, with the reference beside it."""

    run: Callable[[str, Arrays], Run]
    reference: ReferenceLoop
    state: Arrays
    """The inputs of `track.onnx`."""

    def detect(self) -> None:
        self._step("detect", {name: self.state[name] for name in ("frame", "regions")}, self.reference.detect)

    def track(self) -> Arrays:
        return self._step("track", dict(self.state), self.reference.track)

    def _step(self, name: str, inputs: Arrays, check: Callable[..., None]) -> Arrays:
        with about(f"{name}.onnx"):
            exchanges, outputs = self.run(name, inputs)
            check(inputs, exchanges, outputs)
        self.state.update({each: outputs[f"next_{each}"] for each in inputs if f"next_{each}" in outputs})
        return outputs
