"""The Runner as a caller meets it."""

import io
import pickle
import pickletools
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

import lite2onnx
from lite2onnx import CancelledError, DeviceError, InputError, Lite2OnnxError, Reference, Runner
from tests.support.environment import shared
from tests.support.litert import run_litert
from tests.support.networks import accumulator, detector, noise, quantized_network, unary
from tests.support.tflite_writer import Graph, write

IMAGE = noise(1, 12, 10, 3)
EVERY_WAY = pytest.mark.parametrize(
    "load",
    [Reference, lambda data: Runner(data, device="cpu"), lambda data: Runner(data, device="reference")],
    ids=["Reference", "cpu", "reference"],
)


@pytest.fixture(scope="module")
def runner():
    with Runner(detector(), device="cpu") as opened:
        yield opened


def test_outputs_come_by_name_in_the_models_order(runner):
    outputs = runner.run(image=IMAGE)
    assert list(outputs) == ["boxes", "scores"]
    assert_allclose(list(outputs.values()), run_litert(detector(), IMAGE), atol=1e-5)
    assert list(map(str, runner.inputs)) == ["image: float32[1, 12, 10, 3]"]
    assert [info.shape for info in runner.outputs] == [(1, 18, 2)] * 2


def test_scales_and_zero_points_are_exposed():
    runner = Runner(quantized_network(1), device="cpu")
    assert (runner.inputs[0].dtype, runner.inputs[0].scale, runner.inputs[0].zero_point) == (np.int8, 1 / 64, 5)
    assert runner.outputs[0].zero_point == -3
    with pytest.raises(InputError, match=r"quantize it with round\(x / 0.015625\) \+ 5"):
        runner.run(np.zeros((1, 24, 32, 3), np.float32))


@pytest.mark.parametrize(
    ("args", "kwargs", "hint"),
    [
        ([IMAGE.transpose(0, 3, 1, 2)], {}, "looks channel-first"),
        ([IMAGE.astype(np.float64)], {}, r"astype\(np.float32\)"),
        ([IMAGE.astype(">f4")], {}, "astype"),
        ([IMAGE[0]], {}, "add the batch axis"),
        ([np.concatenate([IMAGE, IMAGE])], {}, "batch="),
        ([IMAGE.astype(np.uint8)], {}, "scale pixels"),
        ([[[1], [2, 3]]], {}, "not an array"),
        ([], {}, "'image' is missing"),
        ([IMAGE, IMAGE], {}, "2 arrays"),
        ([IMAGE], {"image": IMAGE}, "given twice"),
        ([], {"picture": IMAGE}, "no input 'picture'"),
    ],
)
def test_a_wrong_call_gets_a_hint(runner, args, kwargs, hint):
    with pytest.raises(InputError, match=hint):
        runner.run(*args, **kwargs)


def test_arrays_need_not_be_contiguous(runner):
    view = noise(1, 3, 24, 10).transpose(0, 2, 3, 1)[:, ::-2]
    assert_equal(runner.run(view), runner.run(view.copy()))


@EVERY_WAY
def test_results_belong_to_the_caller(load):
    g = Graph()
    x = g.input((3,))
    model, given = load(write(g.output(x, g.constant([1.0, 2.0]), g.op("NEG", x)))), np.ones(3, np.float32)
    for output in model.run(given).values():
        output[...] = 7
    assert_equal(list(model.run(given).values()), [[1, 1, 1], [1, 2], [-1, -1, -1]])


def test_threads_do_not_mix_their_results(runner):
    images = [noise(1, 12, 10, 3, seed=seed) for seed in range(200)]
    with ThreadPoolExecutor(8) as pool:
        assert_equal(list(pool.map(runner.run, images)), list(map(runner.run, images)))


@EVERY_WAY
def test_state_starts_clean_carries_over_and_resets(load):
    model, ones = load(accumulator()), np.ones((1, 3), np.float32)

    def step():
        (output,) = model.run(ones).values()
        return output[0, 0]

    assert [step(), step(), step()] == [1, 2, 3]
    model.reset()
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: step(), range(100))) == list(range(1, 101))


def counting_loop():
    main, cond, body = Graph(), Graph(), Graph()
    start = main.input((), "int32")
    main.output(main.op("WHILE", start, cond_subgraph_index=1, body_subgraph_index=2))
    cond.output(cond.op("GREATER", cond.input((), "int32"), -3, dtype="bool"))
    body.output(body.op("SUB", body.input((), "int32"), 1))
    return write(main, cond, body)


@EVERY_WAY
@pytest.mark.filterwarnings("ignore::lite2onnx.VerificationWarning")
def test_cancel_stops_a_run_and_leaves_the_model_usable(load):
    model, cancel = load(counting_loop()), threading.Event()
    threading.Timer(0.05, cancel.set).start()
    with pytest.raises(CancelledError):
        model.run(np.int32(2**31 - 1), cancel=cancel)
    with pytest.raises(CancelledError):
        model.run(np.int32(1), cancel=cancel)
    assert list(model.run(np.int32(5), cancel=threading.Event()).values()) == [-3]


def test_a_failure_in_the_session_is_our_error():
    g = Graph()
    runner = Runner(write(g.output(g.op("GATHER", noise(12, 2), g.input((3,), "int32"), dtype="float32"))), "cpu")
    with pytest.raises(DeviceError, match="out of data bounds"):
        runner.run(np.array([0, 1, 99], np.int32))


def test_a_closed_runner_says_so():
    with Runner(unary("RELU"), device="cpu") as runner:
        pass
    runner.close()
    with pytest.raises(Lite2OnnxError, match="closed"):
        runner.run(noise(2, 5))


def test_the_cache_key_follows_the_model_the_version_the_device_and_the_options(runner):
    assert runner.cache_key == Runner(io.BytesIO(detector()), device="cpu", threads=2).cache_key
    assert runner.cache_key.endswith(f"-{lite2onnx.__version__}-cpu")
    others = [
        Runner(detector((1, 14, 10, 3)), device="cpu"),
        Runner(detector(), device="reference"),
        Runner(detector(), device="cpu", outputs=["boxes"]),
    ]
    assert len({runner.cache_key, *(other.cache_key for other in others)}) == 4


def test_a_pickle_is_rebuilt_and_verified_in_another_process(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(detector())
    runner = Runner(path, device="cpu", outputs=["scores"], samples=[IMAGE], report=lambda attempt: None)
    path.unlink()
    script = """
import pickle, sys
runner, image = pickle.load(sys.stdin.buffer)
pickle.dump((runner.attempts, runner.run(image)), sys.stdout.buffer)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps((runner, IMAGE)))
    attempts, outputs = pickle.loads(printed)
    assert attempts == runner.attempts
    assert_equal(outputs, runner.run(IMAGE))


def test_pickles_name_only_public_classes_and_say_their_version(runner):
    task = lite2onnx.Task({"only": runner}, {"labels.txt": b"hand"})
    data = pickle.dumps((task, runner.attempts))
    assert {word for _, word, _ in pickletools.genops(data) if str(word).startswith("lite2onnx")} == {"lite2onnx"}
    again, attempts = pickle.loads(data)
    assert (again.files, again["only"].attempts) == (task.files, attempts)
    with pytest.raises(InputError, match="pickled by a newer lite2onnx"):
        Runner.__new__(Runner).__setstate__(runner.__getstate__() | {"version": 2})


def zipped(**entries):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in entries.items():
            archive.writestr(f"{name}.tflite", data)
    return file.getvalue()


@pytest.mark.parametrize("form", ["path", "bytes", "file", "ZipFile"])
def test_a_task_opens_from_any_source(tmp_path, form):
    (path := tmp_path / "pair.task").write_bytes(data := zipped(first=detector(), second=unary("NEG")))
    source = {"path": path, "bytes": data, "file": io.BytesIO(data), "ZipFile": zipfile.ZipFile(io.BytesIO(data))}[form]
    with Runner.from_task(source, device="cpu") as task:
        assert list(task) == ["first", "second"]
        assert list(task["first"].run(IMAGE)) == ["boxes", "scores"]
    with pytest.raises(Lite2OnnxError, match="closed"):
        task["second"].run(noise(2, 5))


def test_a_task_can_be_limited_to_some_models():
    data = zipped(outer=zipped(inner=unary("NEG")), odd=unary("Mystery"))
    task = Runner.from_task(data, models=["inner.tflite"], device="cpu")
    assert (list(task), task["inner"], task.get("odd")) == (["outer/inner"], task["outer/inner"], None)
    with pytest.raises(InputError, match="no model called 'hand'; it has outer/inner, odd"):
        Runner.from_task(data, models=["hand"])
    with pytest.raises(lite2onnx.UnsupportedError, match=r"odd: .*Mystery"):
        Runner.from_task(data, device="cpu")


@pytest.mark.parametrize(
    ("bundle", "count"),
    [
        ("dummy_gesture_recognizer", 3),
        ("face_landmarker", 3),
        ("hand_gesture_recognizer_with_custom_classifier", 3),
        ("hand_landmarker", 2),
    ],
)
def test_published_bundles_open(bundle, count):
    with Runner.from_task(shared(f"bundles/{bundle}.task"), device="cpu") as task:
        assert [runner.device for runner in task.values()] == ["cpu"] * count


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:every input tried left 'raw_outputs/lstm")  # traffic_model always gives zeros there
def test_the_tuned_cpu_session_is_adopted_for_every_published_model():
    models = sorted(shared("corpus").rglob("*.tflite"))
    details = {path.name: Runner(path, device="cpu").attempts[0].detail.split(",")[0] for path in models}
    assert details == dict.fromkeys((path.name for path in models), "tuned graph")
    assert len(details) >= 39


@pytest.mark.parametrize("cancel", [True, False, lambda: True])
def test_cancel_must_be_an_event(cancel):
    g = Graph()
    data = write(g.output(g.op("RELU", g.input((1,)))))
    for model in (Runner(data, device="cpu"), Reference(data)):
        with pytest.raises(InputError, match=r"cancel must be a threading\.Event"):
            model.run(np.ones(1, np.float32), cancel=cancel)
