"""MediaPipe's landmarkers, on `Runner`.

`tracker.py` is the one loop. `hands/`, `pose/`, `face/` and `holistic/` each give it a `Pipeline`, made of the stages
in `vision/`, and declare themselves as a `Kind`.
"""
