"""The code in the docs, and the files that it and the examples name."""

import re
import shutil

from lite2onnx.reader import read_bundle
from tests.passes.language_model import language_model
from tests.support.environment import SHARED, shared
from tests.support.google_models import fill_cache
from tests.support.networks import unary

_SHARED_FILES = {
    "photo.jpg": "photos/hand_thumb_up.jpg",
    "person.jpg": "people/photos/yoga.jpg",
    "portrait.jpg": "people/photos/portrait.jpg",
    "burger.jpg": "metadata/burger.jpg",
    "cats_and_dogs.jpg": "metadata/cats_and_dogs.jpg",
    "clip.mp4": "hands/hand.mp4",
    "pose_landmarker.task": "bundles/pose_landmarker_full.task",
    "holistic_landmarker.task": "bundles/holistic_standin.task",
}
"""Any other model or bundle of the shared data goes by its own name."""


def blocks(page, languages):
    """The page's code in these languages. A block after `<!-- not run -->` is left out."""
    found = re.findall(r"(?ms)^(<!-- not run -->\n)?```(\w+)\n(.*?)^```", page.read_text("utf-8"))
    return [code for skipped, language, code in found if language in languages and not skipped]


def provide(folder, text):
    """Put the files that `text` names into `folder`. Names that are not known are taken for outputs."""
    if "mp.solutions" in text:
        fill_cache()
    for name in set(re.findall(r"[\w-]+\.(?:tflite|task|jpg|mp4)\b", text)):
        if name == "swish.tflite":
            (folder / name).write_bytes(unary("Swish", beta=1.5))
        elif name == "language_model.tflite":
            (folder / name).write_bytes(language_model())
        elif name in ("hand_detector.tflite", "hand_landmarks_detector.tflite"):
            models = read_bundle(shared("bundles/hand_landmarker.task"))
            (folder / name).write_bytes(models[name.removesuffix(".tflite")])
        elif name in _SHARED_FILES:
            shutil.copyfile(shared(_SHARED_FILES[name]), folder / name)
        elif name.endswith((".tflite", ".task")):
            shared("bundles")
            if found := next(SHARED.rglob(name), None):
                shutil.copyfile(found, folder / name)
    for name in set(
        re.findall(r"\bmodels/([\w-]+\.(?:tflite|task))\b", text)
    ):  # where the README's first run puts them
        (folder / "models").mkdir(exist_ok=True)
        shutil.copyfile(folder / name, folder / "models" / name)
