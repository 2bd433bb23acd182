"""A program for MediaPipe that prints, as JSON, what `drop_in.py` does not compare. It runs on either package."""

import dataclasses
import hashlib
import importlib
import inspect
import json
import sys
from pathlib import Path

import mediapipe as mp
import numpy as np
from google.protobuf.json_format import MessageToDict
from mediapipe import solutions
from mediapipe.framework.formats import detection_pb2, landmark_pb2
from mediapipe.python.solutions import drawing_styles, drawing_utils
from mediapipe.tasks import python
from mediapipe.tasks.python import vision
from mediapipe.tasks.python.components.processors import ClassifierOptions
from mediapipe.tasks.python.vision.face_landmarker import Blendshapes
from PIL import Image

SHARED = Path(sys.argv[1])


def photo(name):
    return np.array(Image.open(SHARED / name).convert("RGB"))


def constants(owner):
    found = {name: getattr(owner, name) for name in dir(owner) if name.isupper() and name[0] != "_"}
    return {name: sorted(value) if isinstance(value, frozenset) else value for name, value in found.items()}


def defaults(call):
    parameters = inspect.signature(call).parameters.values()
    return [(each.name, repr(each.default)) for each in parameters if each.kind != each.VAR_KEYWORD]


def tables():
    classes = dict(hands="Hands", pose="Pose", face_mesh="FaceMesh", holistic="Holistic")  # noqa: C408
    classes.update(face_detection="FaceDetection", selfie_segmentation="SelfieSegmentation")
    found = {name: constants(getattr(solutions, name)) for name in classes}
    found |= {name: defaults(getattr(getattr(solutions, module), name)) for module, name in classes.items()}
    for name in ("HandLandmarker", "GestureRecognizer", "PoseLandmarker", "FaceLandmarker", "HolisticLandmarker"):
        found[name] = defaults(getattr(vision, f"{name}Options")), defaults(getattr(vision, f"{name}Result"))
    for part in ("Hand", "Pose", "Face"):
        found[f"{part} connections"] = constants(getattr(vision, f"{part}LandmarksConnections"))
    for enum in (solutions.hands.HandLandmark, solutions.pose.PoseLandmark, Blendshapes, mp.ImageFormat):
        found[enum.__name__] = {name: int(member) for name, member in enum.__members__.items()}
    for name in ("hands", "pose", "face_mesh"):
        module = importlib.import_module(f"mediapipe.python.solutions.{name}_connections")
        found[f"{name} table"] = constants(module)
    return found


def drawings():
    random = np.random.default_rng(0)

    def points(count):
        rows = random.uniform(-0.1, 1.1, (count, 3)).tolist()
        landmarks = [landmark_pb2.NormalizedLandmark(x=x, y=y, visibility=2 * seen) for x, y, seen in rows]
        return landmark_pb2.NormalizedLandmarkList(landmark=landmarks)

    def style(name, *arguments):
        return getattr(drawing_styles, f"get_default_{name}_style")(*arguments)

    box = {"xmin": 0.2, "ymin": 0.3, "width": 0.5, "height": 0.4}
    place = {"format": 2, "relative_bounding_box": box, "relative_keypoints": [{"x": 0.3, "y": 0.5}]}
    detection = detection_pb2.Detection(label_id=[0], score=[0.5], location_data=place)
    mesh = solutions.face_mesh
    landmarks = drawing_utils.draw_landmarks
    calls = [
        (landmarks, points(21), sorted(solutions.hands.HAND_CONNECTIONS)),
        (
            landmarks,
            points(21),
            sorted(solutions.hands.HAND_CONNECTIONS),
            *map(style, ("hand_landmarks", "hand_connections")),
        ),
        (landmarks, points(33), solutions.pose.POSE_CONNECTIONS, style("pose_landmarks")),
        (landmarks, points(478), mesh.FACEMESH_TESSELATION, None, style("face_mesh_tesselation")),
        (landmarks, points(478), sorted(mesh.FACEMESH_CONTOURS), None, style("face_mesh_contours")),
        (
            landmarks,
            points(478),
            sorted(mesh.FACEMESH_CONTOURS | mesh.FACEMESH_NOSE),
            None,
            style("face_mesh_contours", 1),
        ),
        (landmarks, points(478), sorted(mesh.FACEMESH_IRISES), None, style("face_mesh_iris_connections")),
        (drawing_utils.draw_detection, detection),
        (drawing_utils.draw_axis, np.linalg.qr(random.normal(size=(3, 3)))[0], np.array([0.1, 0, -0.4])),
    ]
    return [detection.SerializeToString().hex(), *(strokes(*call) for call in calls)]


def strokes(draw, *arguments):
    """A digest of the calls that reach OpenCV, since its releases do not paint the same pixels."""
    import cv2

    calls = []
    for name in ("line", "circle", "rectangle", "arrowedLine"):
        setattr(
            cv2, name, lambda image, *rest, name=name: calls.append([name, *(np.ravel(each).tolist() for each in rest)])
        )
    draw(np.zeros((240, 320, 3), np.uint8), *arguments)
    return len(calls), hashlib.sha256(repr(sorted(calls)).encode()).hexdigest()


def run(name, model, pixels, degrees=0, **keywords):
    base = python.BaseOptions(model_asset_path=str(SHARED / model))
    turn = [vision.ImageProcessingOptions(rotation_degrees=degrees)] if degrees else []
    image = mp.Image(image_format=mp.ImageFormat.SRGB, data=np.rot90(pixels, degrees // 90).copy())
    with getattr(vision, name).create_from_options(getattr(vision, f"{name}Options")(base, **keywords)) as task:
        return getattr(task, "recognize" if name == "GestureRecognizer" else "detect")(image, *turn)


def results():
    portrait, hand = photo("people/photos/portrait.jpg"), photo("photos/hand_thumb_up.jpg")
    detector = "corpus/mediapipe/face_detection_short_range.tflite"

    def gesture(**options):
        only = {"canned_gesture_classifier_options": ClassifierOptions(**options)}
        return run("GestureRecognizer", "bundles/gesture_recognizer.task", hand, **only)

    with solutions.hands.Hands(True) as hands, solutions.face_detection.FaceDetection() as faces:
        sides, detections = hands.process(hand).multi_handedness, faces.process(portrait).detections
    with_matrix = {"output_facial_transformation_matrixes": True, "output_face_blendshapes": True}
    return {
        "messages": [MessageToDict(message) for message in sides + detections],
        "detector": run("FaceDetector", detector, photo("people/photos/face_at_edge.jpg")),
        "detector, turned": run("FaceDetector", detector, portrait, 90, min_suppression_threshold=0.6),
        "hand, turned": run("HandLandmarker", "bundles/hand_landmarker.task", hand, 270),
        "face, turned": run("FaceLandmarker", "bundles/face_landmarker.task", portrait, 90, **with_matrix),
        "gesture, denied": gesture(category_denylist=["Thumb_Up"]),
        "gesture, allowed": gesture(category_allowlist=["Victory"]),
        "gesture, doubtful": gesture(score_threshold=0.99),
        "holistic": run("HolisticLandmarker", "bundles/holistic_standin.task", photo("people/squats/000.jpg")),
    }


def plain(value):
    if dataclasses.is_dataclass(value):
        return vars(value)
    return value.tolist() if isinstance(value, np.ndarray) else repr(value)


print(json.dumps({"tables": tables(), "drawings": drawings(), "results": results()}, default=plain))
