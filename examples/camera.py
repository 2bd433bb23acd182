"""Track a camera's newest frame, and show it with its skeletons until Esc. It needs opencv-python and Pillow.

A camera keeps frames until they are read, so a loop that reads one for each that it tracks falls behind for good
whenever it is slow. Here a thread reads them all, and the tracker gets only the newest.

python examples/camera.py hand_landmarker.task clip.mp4 --no-window

Without a video, which is played at its own speed, it opens the first camera.
"""

import argparse
import contextlib
import queue
import threading
import time

import cv2

import lite2onnx

ESCAPE = 27

parser = argparse.ArgumentParser()
parser.add_argument("task", help="a hand landmarker or gesture recognizer")
parser.add_argument("source", nargs="?", default="0", help="a camera's number, or a video")
parser.add_argument("--no-window", action="store_true")
arguments = parser.parse_args()

is_camera = arguments.source.isdigit()
capture = cv2.VideoCapture(int(arguments.source) if is_camera else arguments.source)
if not capture.isOpened():
    raise SystemExit(f"cannot open {arguments.source}")
frames = queue.SimpleQueue()
stop = threading.Event()


def read_frames() -> None:
    pause = 0 if is_camera else 1 / capture.get(cv2.CAP_PROP_FPS)
    while not stop.wait(pause) and (frame := capture.read()[1]) is not None:
        with contextlib.suppress(queue.Empty):
            frames.get_nowait()  # the tracker has not come for the last one
        frames.put((frame, time.perf_counter()))
    frames.put(None)


with lite2onnx.HandTracker(arguments.task, num_hands=2, detect_every=5, smoothing=True, bgr=True) as tracker:
    reader = threading.Thread(target=read_frames)
    reader.start()
    try:
        for frame, seconds in iter(frames.get, None):
            hands = tracker.track(frame, timestamp=seconds)
            tips = [f"{hand.side} fingertip at {hand.pixels[8, :2].round()}" for hand in hands]
            print(f"{1000 * (time.perf_counter() - seconds):3.0f} ms old: {', '.join(tips) or 'no hands'}")
            if not arguments.no_window:
                cv2.imshow("lite2onnx", hands.draw(frame, bgr=True))
                if cv2.waitKey(1) == ESCAPE:
                    break
    finally:
        stop.set()
        reader.join()
        capture.release()
