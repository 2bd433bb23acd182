"""`export`: build the two graphs, verify them, and write the folder."""

import contextlib
import json
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import onnx
from numpy.typing import ArrayLike

from lite2onnx import targets
from lite2onnx.errors import (
    DeviceError,
    InputError,
    UnsupportedError,
    VerificationError,
    VerificationWarning,
    about,
    warn,
)
from lite2onnx.files.atomic import staged
from lite2onnx.files.saving import stage_model
from lite2onnx.model import Array
from lite2onnx.options import positive
from lite2onnx.runtime.verify import checked_device
from lite2onnx.tracking.export.checks.cuts import session_opener
from lite2onnx.tracking.export.checks.replay import Replay
from lite2onnx.tracking.export.checks.verifier import ExportVerifier
from lite2onnx.tracking.export.description import description, document
from lite2onnx.tracking.export.draft import Draft
from lite2onnx.tracking.export.graphs import FrameSize, detect_graph, track_graph
from lite2onnx.tracking.export.subjects import SUBJECTS
from lite2onnx.tracking.kind import Kind
from lite2onnx.tracking.pipeline import Pipeline
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import NetworkOptions, Networks
from lite2onnx.verification.sessions import Session

DESCRIPTION = "tracker.json"
_MOST_PIXELS = np.iinfo(np.int32).max // 3
_KEPT_OPTIONS = ("threads", "adapter", "report", "tolerance", "limits", "dequantize", "cache")


class Original(NamedTuple):
    """The parts of the tracker that is exported."""

    kind: Kind
    networks: Networks
    pipeline: Pipeline[Any, Any]
    features: Mapping[str, object]

    def on(self, networks: Networks) -> "Original":
        pipeline = self.kind.pipeline(networks, self.pipeline.settings, **self.features)
        return self._replace(networks=networks, pipeline=pipeline)


def check_is_exportable(kind: Kind) -> None:
    if kind.name not in SUBJECTS:
        reason = "which of its seven networks run depends on each frame"
        raise UnsupportedError(f"a {kind.name} tracker cannot be exported: {reason}; export a pose, face or hand one")


def export(
    original: Original,
    folder: Path,
    target: str,
    frame_size: tuple[int, int] | None,
    samples: Iterable[ArrayLike],
    device: str,
) -> dict[str, Any]:
    check_is_exportable(original.kind)
    chosen = targets.named(target)
    size = _checked_size(frame_size)
    device, open_session = session_opener(checked_device(device, None))
    if isinstance(samples, np.ndarray) and samples.ndim < 4:
        raise InputError("samples is a list of images; put a single one in brackets")

    with staged() as stage, contextlib.ExitStack() as cleanup:
        stage.make_folder(folder)  # a folder that cannot be made is told of before the work
        original = _on_the_cpu(original, cleanup)
        networks = original.networks
        replay = Replay(networks)
        subject = SUBJECTS[original.kind.name](original.on(replay).pipeline)
        track, outputs = track_graph(Draft(networks, chosen), subject, size)
        graphs = {"detect": detect_graph(Draft(networks, chosen), subject, size), "track": track}
        document(subject, graphs.values(), outputs)

        def open_until_the_end(graph: onnx.ModelProto) -> Session:
            return cleanup.enter_context(contextlib.closing(open_session(graph)))

        verifier = ExportVerifier(subject, original.pipeline, networks, replay, graphs, outputs, size)
        try:
            verifier.check_scenes(open_until_the_end)
            distances = verifier.check_whole(open_until_the_end, _frames(samples, size))
        except VerificationError as error:
            raise VerificationError(f"the export differs from the tracker on {device}, {error}") from error
        except DeviceError as error:
            if device == "opencv" and not size:
                raise DeviceError(f"{error} (OpenCV 4 needs a fixed frame size: --size, or frame_size=)") from error
            raise

        described = description(original.kind.name, subject, graphs, outputs, target)
        described["verified"] = {"device": device, **_summary(distances, original.kind)}
        for role, graph in graphs.items():
            stage_model(stage, graph.model, folder / described["graphs"][role]["file"])
        with stage.file(folder / DESCRIPTION) as draft:
            draft.write_bytes(f"{json.dumps(described, indent=1)}\n".encode())
    return described


def _checked_size(frame_size: tuple[int, int] | None) -> FrameSize | None:
    if frame_size is None:
        return None
    if np.shape(frame_size) != (2,):
        raise InputError(f"frame_size is (width, height), not {frame_size!r}")
    size = FrameSize(*(positive(side, "each side of frame_size") for side in frame_size))
    if min(size) < 2 or size.width * size.height > _MOST_PIXELS:
        raise InputError(f"a frame has from 2x2 to {_MOST_PIXELS:,} pixels, unlike {size.width}x{size.height}")
    return size


def _on_the_cpu(original: Original, cleanup: contextlib.ExitStack) -> Original:
    """The reference. An export computes in float32, wherever and however the tracker itself runs."""
    own = original.networks
    kept = {name: value for name, value in own.options.items() if name in _KEPT_OPTIONS}
    if own.device == "cpu" and own.options.keys() <= {*kept, "device"}:
        return original
    if own.options.get("precision", "float32") != "float32" or own.options.get("quantize"):
        warn("an export computes in float32, unlike this tracker", VerificationWarning)
    networks = Networks(own.bundle, cast(NetworkOptions, kept | {"device": "cpu"}))
    cleanup.callback(networks.close)
    return original.on(networks)


def _summary(distances: Sequence[Sequence[float]], kind: Kind) -> dict[str, Any]:
    """What the samples showed."""
    found = [distance for sample in distances for distance in sample]
    if distances and not found:
        warn(f"the samples hold no {kind.name}, so they prove no more than noise does", VerificationWarning)
    return {
        "samples": len(distances),
        "subjects": len(found),
        "mean_pixels": statistics.fmean(found) if found else None,
    }


def _frames(samples: Iterable[ArrayLike], size: FrameSize | None) -> Iterator[Array]:
    """The samples as the graphs take them."""
    for number, sample in enumerate(samples):
        with about(f"sample {number}"):
            frame = Frame(sample)
            if frame.stored.dtype != np.uint8:
                raise InputError(f"an export takes uint8 pixels, not {frame.stored.dtype}")
            if size and frame.size != size:
                raise InputError(f"it is {frame.width}x{frame.height}, and the export takes {size.width}x{size.height}")
        yield np.ascontiguousarray(frame.stored[..., list(frame.channels)])
