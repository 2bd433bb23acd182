"""MediaPipe's side of hands.py, in an environment of its own. Each line in asks for a pass, and gets a line back."""

import itertools
import json
import sys
import time

import mediapipe as mp
import numpy as np


def main() -> None:
    vision, clock = mp.tasks.vision, itertools.count(0, 33)
    for line in sys.stdin:
        task, frames_file, num_hands, warm_up = json.loads(line)
        options = vision.HandLandmarkerOptions(
            mp.tasks.BaseOptions(task), running_mode=vision.RunningMode.VIDEO, num_hands=num_hands
        )
        seconds, counts = [], []
        with vision.HandLandmarker.create_from_options(options) as landmarker:
            frames = np.load(frames_file)
            for frame in (*[frames[0]] * warm_up, *frames):
                start = time.perf_counter()
                result = landmarker.detect_for_video(mp.Image(mp.ImageFormat.SRGB, frame), next(clock))
                seconds.append(time.perf_counter() - start)
                counts.append(len(result.hand_landmarks))
        print(json.dumps([seconds[warm_up:], counts[warm_up:]]), flush=True)


if __name__ == "__main__":
    main()
