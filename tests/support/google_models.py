"""Google's models in the cache, as `lite2onnx fetch` leaves them, but from the shared data."""

import shutil
from pathlib import PurePosixPath

from lite2onnx.runtime import published
from tests.support.environment import shared


def fill_cache():
    for name in published.DIGESTS:
        source = shared(f"corpus/mediapipe/{PurePosixPath(name).name}")
        (published.folder() / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, published.folder() / name)
