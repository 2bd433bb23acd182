"""Seeded scenes. Noise holds no hand, so what the networks would say of one is invented."""

from collections.abc import Mapping

import numpy as np

from lite2onnx.model import Array
from lite2onnx.tracking.export.checks.reference import occupied
from lite2onnx.tracking.export.draft import NetworkEdges
from lite2onnx.tracking.export.stages.detection import logit
from lite2onnx.tracking.export.stages.slots import GEOMETRY
from lite2onnx.tracking.export.subjects.base import SubjectStages
from lite2onnx.tracking.vision.detection import anchors

_PRESENCE = 1
"""Its position among the outputs of every landmark network."""


class Scene:
    """A few frames in which subjects come, tremble, jump, run into each other and go.

    `take` changes only the trembling. That settles a tie with a threshold, on which float32 and float64 may differ.
    """

    def __init__(self, subject: SubjectStages, calls: Mapping[str, NetworkEdges], seed: int, take: int) -> None:
        self._subject = subject
        self._calls = calls
        self._rng = np.random.default_rng(seed)
        self._tremor = np.random.default_rng([seed, take, 1])
        self._usual = subject.invent(self._rng, self._side_of(subject.landmark_model))
        self._unrest = 10 ** self._rng.uniform(-3.5, -0.7)
        self._restlessness = self._rng.choice([0.2, 0.9, 0.9])
        self._detections = self._invent_detections()

    def answers(self, network: str) -> list[Array]:
        """A network's outputs in the next frame."""
        shapes = [[size or 0 for size in shape] for shape in self._calls[network].outputs.values()]
        if network == self._subject.detector.model:
            answers = [self._trembling(usual, 1e-3) for usual in self._detections]
        elif network == self._subject.landmark_model:
            slots = [self._landmark_answers() for _ in range(self._subject.settings.count)]
            answers = list(map(np.stack, zip(*slots, strict=True)))
        else:
            answers = [self._rng.random(shape) for shape in shapes]
            for scores in answers:  # a classifier's first label stands for none
                scores[..., 0] *= 2
        return [answer.astype(np.float32).reshape(shape) for answer, shape in zip(answers, shapes, strict=True)]

    def elapsed(self) -> Array:
        return np.array([self._rng.choice([0, 0.01, 0.04, 0.3])], np.float32)

    def moved(self, before: Array, after: Array) -> Array:
        """The rows `after` a step, with each region put back where it was `before`, or else near the first."""
        rows = after.copy()
        geometry = slice(len(GEOMETRY))
        for slot in occupied(after):
            rows[slot, geometry] = before[slot, geometry]
            if self._rng.random() < self._restlessness:
                rows[slot, geometry] = before[occupied(before)[0], geometry]
                shift = self._trembling(self._rng.normal(0, 10 ** self._rng.uniform(-1.6, -0.4), 4), 1e-3)
                rows[slot, :2] += shift[:2] * rows[slot, 2:4]
                rows[slot, 2:4] *= np.exp(shift[2:])
        return rows

    def _side_of(self, network: str) -> int:
        (shape,) = self._calls[network].inputs.values()
        return shape[-1] or 0

    def _trembling(self, usual: Array, share: float) -> Array:
        return np.asarray(usual + share * usual.std() * self._tremor.standard_normal(usual.shape, np.float32))

    def _landmark_answers(self) -> list[Array]:
        answers = [self._trembling(usual, self._unrest) for usual in self._usual]
        if self._rng.random() < self._subject.stray_share:
            strays = self._rng.standard_cauchy(answers[0].shape).clip(-50, 50)
            answers[0] = answers[0] + 0.3 * answers[0].std() * strays
        for position, usual in enumerate(self._usual):
            if not usual.ndim:  # a score, which falls on either side of its threshold, and often close to it
                is_above = self._rng.random() < (0.85 if position == _PRESENCE else 0.5)
                answers[position] = usual + (1 if is_above else -1) * 10 ** self._rng.uniform(-3, -0.4)
        return answers

    def _invent_detections(self) -> list[Array]:
        """A crowd of boxes around each of several subjects, some with too low a score and some inside out."""
        rng = self._rng
        spec = self._subject.detector
        size = self._side_of(spec.model)
        centres = anchors(size, spec.anchors_by_stride)
        regressors = rng.normal(0, 0.1, (len(centres), 2 + spec.keypoints, 2))
        threshold = np.clip(logit(self._subject.settings.min_detection), -10, 10)
        logits = rng.uniform(threshold - 9, threshold - 1, len(centres))
        spread = rng.uniform(0.1, 0.5)
        keypoints = None
        for _ in range(max(self._subject.most_detections + int(rng.integers(-1, 3)), 1)):
            side = rng.uniform(0.1, 0.2)
            middle = rng.normal(0.5, spread / 2, 2)
            if keypoints is None or rng.random() < 0.6:  # or else it is the last subject again, in another box
                keypoints = middle + rng.normal(0, side / 2, (spec.keypoints, 2))
            for anchor in rng.choice(len(centres), rng.integers(1, 7)):
                points = np.vstack([middle, keypoints]) - centres[anchor] + rng.normal(0, side / 6, 2)
                sides = side * rng.uniform(0.8, 1.2, 2) * np.where(rng.random(2) < 0.1, -1, 1)
                regressors[anchor] = np.insert(points, 1, sides, axis=0)
                logits[anchor] = threshold + rng.normal(0.7, 1)
        return [regressors * size, logits]
