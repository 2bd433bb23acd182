"""`io=` keeps its promises. The reference shares its operators with the graph, so LiteRT is the judge here."""

import json

import numpy as np
import pytest
from PIL import Image

import lite2onnx
from lite2onnx.cli import main
from lite2onnx.model import Normalization, edges
from lite2onnx.reader import read_models
from tests.reader.specimens import bundle, with_metadata
from tests.support.environment import shared
from tests.support.graphs import run_onnx
from tests.support.litert import run_litert
from tests.support.networks import unary
from tests.support.tflite_writer import Graph, Quantized, model_object

PIXELS = np.arange(256, dtype=np.uint8).reshape(1, 16, 16, 1)
MEAN, STD = 127.5, 64
"""What `with_metadata` writes."""


def copy_of_image(dtype):
    g = Graph()
    x = g.input(PIXELS.shape, dtype, "image")
    return with_metadata(model_object(g.output(g.op("RESHAPE", x, [1, 256], shape=(1, 256)))))


def only(outputs):
    (array,) = outputs.values()
    return array.ravel()


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize(("scale", "zero_point"), [(1 / 255, 0), (1 / 128, 128), (0.0213, 114)])
def test_a_uint8_image_takes_pixels_as_they_are(scale, zero_point, device):
    model = copy_of_image(Quantized("uint8", scale, zero_point))
    real = only(lite2onnx.Runner(model, device, io="pixels").run(PIXELS))
    np.testing.assert_array_equal(np.rint(real / scale + zero_point), PIXELS.ravel())


def test_so_does_one_without_a_scale():
    model = copy_of_image("uint8")
    np.testing.assert_array_equal(only(lite2onnx.Runner(model, "cpu", io="pixels").run(PIXELS)), PIXELS.ravel())
    with pytest.raises(lite2onnx.InputError, match="plain uint8 pixels"):
        lite2onnx.convert(model, io="pixels", mean=1, std=2)


@pytest.mark.parametrize("dtype", ["float32", "float16", Quantized("int8", 1 / 60, 3)])
def test_any_other_image_is_normalised(dtype):
    model = copy_of_image(dtype)
    real = only(lite2onnx.Runner(model, "cpu", io="pixels").run(PIXELS))
    np.testing.assert_allclose(real, (PIXELS.ravel() - MEAN) / STD, atol=0.01)
    assert lite2onnx.verify(model, io="pixels", layout="nchw", batch=2).ok


@pytest.mark.parametrize("options", [{"io": "float"}, {"target": "portable"}])
def test_a_file_with_a_float_image_says_how_to_get_it_from_pixels(options):
    converted = lite2onnx.convert(copy_of_image(Quantized("uint8", 1 / 256, 10)), **options)
    (stated,) = (entry.value for entry in converted.metadata_props if entry.key == "lite2onnx.normalization")
    assert json.loads(stated) == {"image": {"mean": [10], "std": [256]}}


@pytest.mark.parametrize("dtype", ["float32", Quantized("uint8", 1 / 255), Quantized("int8", 1 / 60, 3)])
def test_verify_sees_a_wrong_normalization_that_the_reference_shares(dtype, monkeypatch):
    monkeypatch.setattr(edges, "_required_normalization", lambda *_: Normalization((100,), (127.5,)))
    report = lite2onnx.verify(copy_of_image(dtype), io="pixels")
    assert not report.ok
    assert "the model's own input 'image'" in report.reason


def test_verify_sees_outputs_that_changed_places(monkeypatch):
    g = Graph()
    x = g.input((8,), Quantized("int8", 0.1))
    model = with_metadata(model_object(g.output(g.op("RELU", x, shape=(8,)), g.op("RESHAPE", x, [8], shape=(8,)))))
    first, second = (tensor.index for tensor in g.outputs)
    real_output = edges._EdgeEditor.real_output
    monkeypatch.setattr(edges._EdgeEditor, "real_output", lambda self, i: real_output(self, first + second - i))
    assert "beside the real value" in lite2onnx.verify(model, io="float").reason


def test_a_bundles_model_without_an_image_gets_real_numbers(tmp_path, capsys):
    task = tmp_path / "mixed.task"
    points = unary("RELU", dtype=Quantized("int8", 0.1))
    task.write_bytes(bundle({"image.tflite": copy_of_image("float32"), "points.tflite": points}))
    with lite2onnx.Runner.from_task(task, device="cpu", io="pixels", mean=0, std=255) as runners:
        assert [runner.inputs[0].dtype for runner in runners.values()] == [np.uint8, np.float32]
    for command in (["convert", "-o", f"{tmp_path}/out/"], ["verify"], ["bench", "--device", "cpu", "--runs", "1"]):
        with pytest.raises(SystemExit) as stop:
            main([*command, str(task), "--io", "pixels"])
        assert not stop.value.code, capsys.readouterr()
    with pytest.raises(lite2onnx.InputError, match="needs an input"):
        lite2onnx.Runner.from_task(bundle({"a.tflite": points, "b.tflite": points}), io="pixels")


def real(array, info):
    return array if info.scale is None else (array.astype(np.float32) - info.zero_point) * info.scale


def stored_for(pixels, image, summary):
    """What MediaPipe hands to LiteRT."""
    if image.dtype == np.uint8:
        return pixels
    stated = summary.normalization[image.name]
    return np.float32((pixels - np.array(stated.mean)) / stated.std)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "photo"),
    [
        ("metadata/automl_labeler.tflite", "metadata/burger.jpg"),
        ("metadata/mobilenet_float.tflite", "metadata/burger.jpg"),
        ("metadata/mobilenet_uint8.tflite", "metadata/burger.jpg"),
        ("metadata/ssd_detector.tflite", "metadata/cats_and_dogs.jpg"),
        ("bundles/hand_landmarker.task", "photos/hand_thumb_up.jpg"),
        ("bundles/face_landmarker.task", "people/photos/portrait.jpg"),
    ],
)
def test_published_models_answer_as_in_litert(path, photo):
    for model in read_models(shared(path)).values():
        summary = lite2onnx.summarize(model)
        (image,) = summary.inputs
        if not summary.normalization:
            continue
        pixels = np.asarray(Image.open(shared(photo)).resize(image.shape[2:0:-1]))[None]
        stored = stored_for(pixels, image, summary)
        expected = list(map(real, run_litert(model, stored), summary.outputs))
        for given, options in (
            (pixels, {"io": "pixels"}),
            (pixels.transpose(0, 3, 1, 2), {"io": "pixels", "layout": "nchw", "target": "cpu"}),
            (real(stored, image), {"io": "float"}),
        ):
            for ours, theirs in zip(run_onnx(lite2onnx.convert(model, **options), given), expected, strict=True):
                if options.get("layout") and ours.ndim == 4:
                    ours = ours.transpose(0, 2, 3, 1)
                best = np.s_[:, :2] if "ssd" in path and ours.ndim > 1 else ...  # the others are near ties
                atol = 0.05 if image.scale else 1e-4 * max(np.abs(theirs).max(), 1)
                np.testing.assert_allclose(ours[best], theirs[best], atol=atol)
