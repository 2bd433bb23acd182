"""A host for an export, which knows nothing but ONNX Runtime and `tracker.json`."""

import json
from types import SimpleNamespace

import numpy as np
import onnxruntime as ort


class Found(SimpleNamespace):
    """The rows of the occupied slots, with labels in place of their numbers."""

    def __len__(self):
        return len(self.ids)


def on_the_cpu(path):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


class Host:
    """It has a tracker's `detect`, `track` and `reset`. `open_graph` makes a function of named arrays from a path."""

    def __init__(self, folder, open_graph=on_the_cpu):
        self.description = json.loads((folder / "tracker.json").read_text())
        graphs = self.description["graphs"]
        self._edges = graphs["track"]
        self._detect, self._track = (open_graph(folder / graphs[role]["file"]) for role in ("detect", "track"))
        self.reset()

    def reset(self):
        inputs = self._edges["inputs"]
        self.state = {name: np.zeros(edge["shape"], edge["type"]) for name, edge in inputs.items() if name != "frame"}
        self._time = 0

    def detect(self, frame):
        self.reset()
        return self.track(frame)

    def track(self, frame, seconds=0):
        state = self.state
        if not state["regions"].any(axis=1).all():
            state["regions"] = self._detect({"frame": frame, "regions": state["regions"]})["next_regions"]
        if "elapsed" in state:
            state["elapsed"][0] = self._time and seconds - self._time  # MediaPipe takes a time of 0 for none
            self._time = seconds
        outputs = self._track({"frame": frame, **state})
        state.update({name: outputs[f"next_{name}"] for name in state if name != "elapsed"})

        is_occupied = state["regions"].any(axis=1)
        found = {name: array[is_occupied] for name, array in outputs.items()}
        for name, edge in self._edges["outputs"].items():
            if "labels" in edge:
                found[name] = np.array(edge["labels"])[found[name]]
        return Found(**found)
