"""A fault that is planted in any stage stops the export, with no sample to help."""

import functools

import numpy as np
import pytest

from lite2onnx import VerificationError
from lite2onnx.tracking.choosing import open_tracker
from lite2onnx.tracking.export import graphs
from lite2onnx.tracking.export.draft import Draft
from lite2onnx.tracking.export.stages import regions, slots
from lite2onnx.tracking.export.stages.crop import GraphFrame
from lite2onnx.tracking.export.stages.smoothing import Filters
from lite2onnx.tracking.export.subjects import face, hands, pose
from lite2onnx.tracking.vision.smoothing import OneEuro
from tests.hands import toy
from tests.tracking import people, toys

slow = pytest.mark.slow
TASKS = {"hand": toy.task, "pose": toys.pose, "face": toys.face, "gesture": lambda: people.task("gesture")}


@functools.cache
def tracker(kind):
    masks = {"masks": True} if kind == "pose" else {}
    return open_tracker(TASKS[kind](), count=2, smoothing=True, device="cpu", threads=1, cache=True, **masks)


def result(change):
    return lambda stage: lambda *arguments, **keywords: change(stage(*arguments, **keywords))


def argument(position, change):
    def planted(stage):
        def faulty(*arguments, **keywords):
            return stage(*arguments[:position], change(arguments[position]), *arguments[position + 1 :], **keywords)

        return faulty

    return planted


def shifted(found):
    return found._replace(centre=found.centre + 0.05)


def never(stage):
    return lambda flags, *_: flags


FAULTS = {
    "the letterbox's levels": ("hand", GraphFrame, "letterbox", result(lambda x: x * (255 / 256)), "another crop"),
    "the crop's place": ("hand", GraphFrame, "crop", argument(1, shifted), "track.onnx: .* is another crop"),
    "the least score": ("hand", graphs, "detections", argument(5, lambda p: p + 0.03), "detect.onnx"),
    "the palm's region": ("hand", hands.HandStages, "detected_regions", result(shifted), "detect.onnx: output"),
    "the association": ("hand", slots, "_overlaps", argument(1, lambda overlap: overlap + 0.1), "detect.onnx"),
    "the projection": ("hand", regions.Regions, "to_frame", result(lambda x: x + 0.05), "track.onnx: output"),
    "the next region": ("hand", hands, "_hand_regions", result(shifted), "track.onnx: output 'next_regions'"),
    "duplicates": ("hand", hands, "_without_duplicates", never, "it fills 2 of its slots, and the tracker 1"),
    "ids": ("hand", slots.Slots, "numbered", result(lambda s: s._replace(last_number=s.number)), "'ids'"),
    "the filter": ("hand", Filters, "one_euro", argument(1, lambda _: OneEuro(0.06, 80)), "output '(landmarks|world)'"),
    "a network": ("hand", Draft, "_inlined", result(lambda ys: [y * 1.01 for y in ys]), "on noise: .* hand_detector"),
    "a network's slots": ("hand", Draft, "_all_at_once", argument(2, lambda xs: [reversed_slots(*xs)]), "on noise"),
    "the heatmaps": ("pose", pose, "_refined", never, "track.onnx: output"),
    "eviction": ("pose", slots, "first_best", argument(0, lambda keys: -keys), "seeded scene"),
    "visibility": ("pose", Filters, "average", argument(2, lambda rate: 1.1 * rate), "'visibility'"),
    "the mask's place": ("pose", pose.PoseStages, "_crop_to_frame", result(lambda x: x * 1.001), "'mask_to_frame'"),
    "the face's region": ("face", face, "_level_boxes", result(shifted), "detect.onnx: output"),
    "the blendshapes' landmarks": ("face", face, "picked", argument(2, np.flip), "the input of face_blendshapes"),
    "the transform": ("face", face, "head_transform", result(lambda x: x * 1.001), "'transform'"),
    "the gesture's landmarks": ("gesture", hands, "_normalized", result(lambda x: x * 1.001), "of gesture_embedder"),
    "the gesture's label": ("gesture", hands, "first_best", argument(0, lambda scores: -scores), "'gesture'"),
}
IN_EVERY_RUN = ("the crop's place", "the least score", "the heatmaps", "the transform")


def reversed_slots(x):
    return hands.picked(x, 0, np.arange(x.shape[0])[::-1])


@pytest.mark.parametrize("name", [name if name in IN_EVERY_RUN else pytest.param(name, marks=slow) for name in FAULTS])
def test_a_fault_in(name, monkeypatch, tmp_path, request):
    kind, owner, stage, plant, message = FAULTS[name]
    if "on noise" in message:
        request.getfixturevalue("few_scenes")
    monkeypatch.setattr(owner, stage, plant(getattr(owner, stage)))
    with pytest.raises(VerificationError, match=f"the export differs from the tracker on cpu, .*{message}"):
        tracker(kind).export(tmp_path / "out", target="gpu")
    assert not list(tmp_path.iterdir())


def test_a_fault_that_only_the_callers_pictures_reach(monkeypatch, tmp_path, few_scenes):
    def blind_beyond_500_pixels(stage):
        return lambda frame, *arguments: stage(frame, *arguments) * hands.flag(frame.width < 500)

    monkeypatch.setattr(GraphFrame, "letterbox", blind_beyond_500_pixels(GraphFrame.letterbox))
    samples = [toy.scene((40, 50, toy.RIGHT), scale=scale) for scale in (1, 3)]
    with pytest.raises(VerificationError, match=r"on sample 1: detect\.onnx: the input of hand_detector"):
        tracker("hand").export(tmp_path, samples=samples)
