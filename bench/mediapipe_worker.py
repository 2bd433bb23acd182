"""MediaPipe's side of tracking.py and solutions.py. A line in asks for a pass, and gets a line back."""

import json
import operator
import sys
import time
from collections.abc import Callable
from typing import Any

import mediapipe as mp
import numpy as np
from mediapipe.tasks.python.vision import holistic_landmarker

_STEP_MS = 33


def open_landmarker(subject: str, task: str, count: int) -> tuple[Any, Callable[[Any, int], int]]:
    """The landmarker, and a function from an image and its time to the number of subjects in it."""
    vision = mp.tasks.vision
    common = {"base_options": mp.tasks.BaseOptions(task), "running_mode": vision.RunningMode.VIDEO}
    if subject == "holistic":
        options = holistic_landmarker.HolisticLandmarkerOptions(**common, output_face_blendshapes=True)
        landmarker = holistic_landmarker.HolisticLandmarker.create_from_options(options)
        return landmarker, lambda image, ms: run_holistic_graph(landmarker, image, ms)
    common[f"num_{subject}s"] = count
    if subject == "face":
        common.update(output_face_blendshapes=True, output_facial_transformation_matrixes=True)
    name = f"{subject.title()}Landmarker"
    landmarker = getattr(vision, name).create_from_options(getattr(vision, f"{name}Options")(**common))
    return landmarker, lambda image, ms: len(getattr(landmarker.detect_for_video(image, ms), f"{subject}_landmarks"))


def run_holistic_graph(landmarker: Any, image: Any, ms: int) -> int:
    """The graph alone, since its Python wrapper aborts the process when a hand is missing."""
    packets = landmarker._process_video_data({"image_in": mp.packet_creator.create_image(image).at(1000 * ms)})
    return int(not packets["pose_landmarks"].is_empty())


def open_model(request: dict[str, Any]) -> tuple[Any, Callable[[Any, int], int]]:
    """The landmarker or solution, and a function from an array and its time to the number of subjects in it."""
    if "solution" not in request:
        landmarker, track = open_landmarker(request["subject"], request["task"], request["count"])
        return landmarker, lambda frame, ms: track(mp.Image(mp.ImageFormat.SRGB, frame), ms)
    solution = operator.attrgetter(request["solution"])(mp.solutions)(**request["keywords"])
    return solution, lambda frame, ms: int(getattr(solution.process(frame), request["output"]) is not None)


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        clock = getattr(time, request["clock"])
        model, track = open_model(request)
        seconds = []
        counts = []
        with model:
            for index, frame in enumerate(np.load(request["frames"])):
                start = clock()
                counts.append(track(frame, index * _STEP_MS))
                seconds.append(clock() - start)
        print(json.dumps([seconds, counts]), flush=True)


if __name__ == "__main__":
    main()
