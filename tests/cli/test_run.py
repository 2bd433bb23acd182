"""`lite2onnx run`, and pictures as `--samples`."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import lite2onnx
from lite2onnx_reference import Interpreter
from tests.reader.specimens import bundle, dense_object
from tests.runtime.test_noise import noisy
from tests.support.environment import shared
from tests.support.litert import run_litert
from tests.support.metadata import described, image, tensor
from tests.support.networks import accumulator
from tests.support.tflite_writer import Graph, Quantized, pack, write

COLOUR = (200, 40, 120)


@pytest.fixture
def run(cli):
    Image.new("RGB", (30, 20), COLOUR).save("photo.png")
    return lambda *arguments: cli("run", *arguments, "--device", "cpu", "--no-cache")


def answer(result):
    [only] = json.loads(result.assert_ok())["runs"]
    return only


def echo(shape, dtype="float32", inputs=()):
    """A model that gives its input back, in one row."""
    g = Graph()
    x = g.input(shape, dtype)
    size = int(np.prod([size or 1 for size in shape]))
    y = g.op("RESHAPE", x, np.int32([1, -1]), dtype=dtype, shape=(1, None if None in shape else size))
    Path("echo.tflite").write_bytes(described(g.output(y), list(inputs), []))


@pytest.mark.parametrize(
    ("shape", "dtype", "expected"),
    [
        ((1, 2, 2, 3), "float32", [1, -0.6, 0.2] * 4),
        ((1, 3, 2, 2), "float32", np.repeat([1, -0.6, 0.2], 4)),
        ((2, 2, 3), "float32", [1, -0.6, 0.2] * 4),
        ((2, 2, 2, 1), "float32", [-0.03] * 8),
        ((1, 2, 2), "float32", [-0.03] * 4),
        ((1, None, None, 3), "float32", [1, -0.6, 0.2] * 600),
        ((1, 2, 2, 3), Quantized(np.uint8, 1 / 255, 0), COLOUR * 4),
        ((1, 2, 2, 3), Quantized(np.int8, 0.01, 3), [103, -57, 23] * 4),
    ],
)
def test_a_picture_is_prepared_as_the_metadata_says(run, cli, shape, dtype, expected):
    echo(shape, dtype, [image([100], [100])])
    run("echo.tflite", "photo.png", "-o", "out.npy").assert_ok()
    assert_allclose(np.load("out.npy")[0], expected, atol=1e-6)
    cli("verify", "echo.tflite", "--samples", "photo.png").assert_ok()


def test_a_photo_is_turned_upright_and_needs_a_normalization(run):
    echo((1, 2, 2, 1))
    exif = Image.Exif()
    exif[0x0112] = 3
    Image.fromarray(np.uint8([[0, 10], [20, 30]])).save("turned.png", exif=exif)
    run("echo.tflite", "turned.png").assert_fails("give --mean and --std")
    [summary] = answer(run("echo.tflite", "turned.png", "--mean", 0, "--std", 10, "--json"))["outputs"].values()
    assert summary == {"dtype": "float32", "shape": [1, 4], "values": [3, 2, 1, 0]}


def test_a_classifier_shows_its_top_labels_as_text(run):
    g = Graph()
    y = g.op("MEAN", g.input((1, 4, 4, 3)), np.int32([1, 2]), shape=(1, 3))
    files = {"labels.txt": "[bold]red\ngreen\n\x1b[31mblue\n"}
    model = described(g.output(y), [image([0], [200])], [tensor("share", labels=["labels.txt"])], files)
    Path("colours.tflite").write_bytes(model)
    lines = run("colours.tflite", "photo.png", "--top", 2).assert_ok().splitlines()
    assert lines == ["photo.png", "  1.000  [bold]red", r"  0.600  \x1b[31mblue"]


@pytest.mark.parametrize("in_order", [True, False])
def test_a_detector_shows_labelled_boxes_whatever_the_order_of_its_outputs(run, in_order):
    g = Graph()
    mean = g.op("MEAN", g.input((1, 4, 4, 3)), np.int32([1, 2]), shape=(1, 3))
    scores = g.op("RESHAPE", mean, np.int32([1, 1, 3]), shape=(1, 1, 3))
    scales = dict.fromkeys(("y_scale", "x_scale", "h_scale", "w_scale"), 1.0)
    options = {"max_detections": 2, "max_classes_per_detection": 2, "num_classes": 3, **scales}
    options |= {"nms_score_threshold": 0.0, "nms_iou_threshold": 0.5}
    operands = np.zeros((1, 1, 4), np.float32), scores, np.float32([[0.5, 0.4, 0.5, 0.2]])
    results = g.multi("TFLite_Detection_PostProcess", *operands, results=4, **options)
    entries = [tensor("boxes", content=(3, {})), tensor("class", labels=["l"], by_value=True), tensor("p"), tensor("n")]
    graph = g.output(*(results if in_order else results[::-1]))
    Path("boxes.tflite").write_bytes(described(graph, [image([0], [250])], entries, {"l": "red\ngreen\nblue"}))
    assert [line.split() for line in run("boxes.tflite", "photo.png", "--min-score", 0).assert_ok().splitlines()] == [
        ["photo.png"],
        ["score", "label", "left", "top", "right", "bottom"],
        ["0.800", "red", "9", "5", "15", "15"],
        ["0.480", "blue", "9", "5", "15", "15"],
    ]
    assert "nothing has a score of 0.9 or more" in run("boxes.tflite", "photo.png", "--min-score", 0.9).assert_ok()


def test_several_inputs_come_from_one_npz_or_from_files_in_turn(run):
    g = Graph()
    y = g.op("SUB", g.input((1, 9), name="a"), g.input((1, 9), name="b"), shape=(1, 9))
    y.name = "file"
    Path("sub.tflite").write_bytes(write(g.output(y)))
    a, b = np.float32([[*range(8), np.nan]]), np.ones((1, 9), np.float32)
    np.save("a.npy", a)
    np.save("b.npy", b)
    np.savez("both.npz", b=b, a=a)
    lines = run("sub.tflite", "a.npy", "b.npy", "both.npz", "-o", "out/").assert_ok().splitlines()
    summary = "  file  float32[1, 9]  from -1 to 6, mean 2.5, largest at 7, 1 not finite"
    assert lines == ["a.npy, b.npy", summary, "both.npz", summary]
    for name in ("out/a.npz", "out/both.npz"):
        with np.load(name) as saved:
            assert_allclose(saved["file"], a - b)


def test_each_run_starts_from_a_fresh_state(run):
    Path("sum.tflite").write_bytes(accumulator())
    [info] = lite2onnx.summarize("sum.tflite").inputs
    np.save("x.npy", np.ones(info.shape, info.dtype))
    first, second = json.loads(run("sum.tflite", "x.npy", "x.npy", "--json").assert_ok())["runs"]
    assert first == second


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.tflite notes.txt", "notes.txt is not a .npy or .npz file, nor a picture"),
        ("model.tflite cut.png", "cannot read cut.png"),
        ("model.tflite x.npy", "x.npy: input 'image' must be float32[1, 6, 5, 3]"),
        ("model.tflite x.npy --mean 0 --std 1", "are for pictures"),
        ("model.tflite photo.png --mean 0,1 --std 1,1", "need 1 or 3 numbers"),
        ("dense.tflite photo.png", "photo.png: a picture does not fit the input"),
        ("dense.tflite x.npy -o x.npy", "it is an input"),
        ("dense.tflite x.npy -o out.txt", "must end in .npz or .npy"),
        ("dense.tflite x.npy x.npy -o out.npz", "must be a folder"),
        ("model.tflite x.npy -o out.npy", "has 2 outputs"),
        ("two.task photo.png", "say with --model which one to run: picture, dense"),
    ],
)
def test_mistakes_are_named_and_write_nothing(run, listing, arguments, message):
    write_a_bundle()
    Path("notes.txt").write_text("words")
    Path("cut.png").write_bytes(Path("photo.png").read_bytes()[:60])
    np.save("x.npy", np.ones((1, 2), np.float32))
    before = listing()
    run(*arguments.split()).assert_fails(message)
    assert listing() == before


def write_a_bundle():
    Path("dense.tflite").write_bytes(pack(dense_object(np.eye(2, dtype=np.float32))))
    models = {"picture.tflite": Path("model.tflite").read_bytes(), "dense.tflite": Path("dense.tflite").read_bytes()}
    Path("two.task").write_bytes(bundle(models))


@pytest.mark.parametrize("command", ["convert", "verify", "bench --device cpu --runs 1 --no-cache"])
def test_a_picture_is_a_sample_for_each_model_that_takes_one(run, cli, monkeypatch, command):
    write_a_bundle()
    seen = []
    original = Interpreter.run

    def recorded(interpreter, inputs, *more, **keywords):
        seen.append(inputs[0])
        return original(interpreter, inputs, *more, **keywords)

    monkeypatch.setattr(Interpreter, "run", recorded)
    result = cli(*command.split(), "two.task", "--samples", "photo.png")
    assert (result.status, result.err.count("it is verified without it")) == (0, 1)
    assert any(x.shape == (1, 6, 5, 3) and np.allclose(x, np.divide(COLOUR, 255)) for x in seen)
    cli(*command.split(), "dense.tflite", "--samples", "photo.png").assert_fails("a picture does not fit")


def litert_on(model, photo):
    [info] = lite2onnx.Reference(model).inputs
    with Image.open(photo) as picture:
        pixels = np.asarray(picture.resize(info.shape[2:0:-1], Image.Resampling.BILINEAR))[None]
    return run_litert(model.read_bytes(), pixels if info.dtype == np.uint8 else np.float32(pixels / 127.5 - 1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "label"),
    [("automl_labeler", "roses"), ("mobilenet_float", "cheeseburger"), ("mobilenet_uint8", "cheeseburger")],
)
def test_published_classifiers_give_the_top_label_of_litert(run, name, label):
    model = shared(f"metadata/{name}.tflite")
    photos = [shared(f"metadata/{photo}.jpg") for photo in ("burger", "cats_and_dogs")]
    runs = json.loads(run(model, *photos, "--json").assert_ok())["runs"]
    best = [summary["top"][0] for each in runs for summary in each["outputs"].values()]
    assert [each["index"] for each in best] == [litert_on(model, photo)[0].argmax() for photo in photos]
    assert best[0]["label"] == label


@pytest.mark.slow
def test_a_published_detector_gives_the_boxes_of_litert(run):
    model, photo = shared("metadata/ssd_detector.tflite"), shared("metadata/cats_and_dogs.jpg")
    found = answer(run(model, photo, "--json", "--min-score", 0.4))["detections"]
    boxes, classes, scores, _ = (output[0] for output in litert_on(model, photo))
    assert (len(found), found[0]["label"]) == ((scores >= 0.4).sum(), "cat")
    for each in found:
        ours = [each["box"][side] for side in ("top", "left", "bottom", "right")]
        row = np.abs(boxes - ours).max(axis=1).argmin()
        assert each["index"] == classes[row]
        assert_allclose([*ours, each["score"]], [*boxes[row], scores[row]], atol=0.025)


def test_noise_is_no_input_of_the_users_and_a_seed_repeats_it(run, cli):
    Path("noisy.tflite").write_bytes(noisy())
    np.save("x.npy", np.zeros((1, 4), np.float32))
    first, second = json.loads(run("noisy.tflite", "x.npy", "x.npy", "--seed", "1", "--json").assert_ok())["runs"]
    assert first == second != answer(run("noisy.tflite", "x.npy", "--json"))
    cli("bench", "noisy.tflite", "--device", "cpu", "--runs", "1").assert_ok()


def test_strings_are_saved_as_text(run):
    g = Graph()
    words = g.op("RESHAPE", g.input((2,), "string"), np.int32([1, 2]), dtype="string", shape=(1, 2))
    Path("words.tflite").write_bytes(write(g.output(words)))
    np.save("x.npy", ["crème", "brûlée"])
    run("words.tflite", "x.npy", "-o", "y.npy").assert_ok()
    assert np.load("y.npy").tolist() == [["crème", "brûlée"]]
