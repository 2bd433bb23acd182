import os
from pathlib import Path

import numpy as np
import onnx
import pytest

import lite2onnx
from lite2onnx.verification.graphs import shape_of
from tests.reader.specimens import bundle, conv_graph, conv_model, custom_model, floats
from tests.support.environment import shared
from tests.support.networks import accumulator
from tests.support.tflite_writer import Graph, Quantized, write


def interface(path):
    graph = onnx.load(path).graph
    return {value.name: shape_of(value) for value in (*graph.input, *graph.output)}


def quantized_model():
    g = Graph()
    x, weights = g.input((1, 8), Quantized("int8", 0.5, 3), "x"), np.arange(-12, 12).reshape(3, 8)
    for _ in range(2):
        x = g.op("ADD", x, x, dtype=Quantized("int8", 1.3), shape=(1, 8))
    y = g.op("FULLY_CONNECTED", x, g.constant(weights, Quantized("int8", 0.01)), None, shape=(1, 3))
    return write(g.output(y))


def test_version(cli):
    assert cli("--version").assert_ok() == f"lite2onnx {lite2onnx.__version__}\n"


def test_writes_beside_the_model(process, listing):
    out = process("convert", "model.tflite").assert_ok()
    assert listing() == ["model.onnx", "model.tflite"]
    assert Path("model.onnx").read_bytes() == lite2onnx.convert("model.tflite").SerializeToString(deterministic=True)
    assert all(part in out for part in ("model.onnx", "image", "float32[1, 6, 5, 3]", "scores", "max |diff|"))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--layout", "nchw", "--outputs", "scores"], {"image": (1, 3, 6, 5), "scores": (1, 4, 6, 5)}),
        (["--shape", "image=1,9,-1,3", "--outputs", "logits"], {"image": (1, 9, None, 3), "logits": (1, 9, None, 4)}),
        (["--batch", "3", "--outputs", "logits", "--target", "cpu"], {"image": (3, 6, 5, 3), "logits": (3, 6, 5, 4)}),
        (["--batch", "dynamic", "--outputs", "logits"], {"image": (None, 6, 5, 3), "logits": (None, 6, 5, 4)}),
    ],
)
def test_interface_options(cli, flags, expected):
    out = cli("convert", "model.tflite", "-o", "other.onnx", *flags).assert_ok()
    assert interface("other.onnx") == expected
    assert str(list(expected["image"])).replace("None", "?") in out
    cli("verify", "model.tflite", "other.onnx").assert_ok()


def test_outputs_come_in_the_order_given(cli):
    cli("convert", "model.tflite", "--outputs", "scores,logits").assert_ok()
    assert list(interface("model.onnx")) == ["image", "scores", "logits"]


@pytest.mark.parametrize(
    "flags", [["--shape", "1,2"], ["--shape", "image=a"], ["--batch", "0"], ["--limit", "size=1"], ["--layout", "hwc"]]
)
def test_a_mistake_in_a_flag(cli, listing, flags):
    result = cli("convert", "model.tflite", *flags)
    assert (result.status, listing()) == (2, ["model.tflite"])
    assert flags[0] in result.err


def test_other_signatures_are_mentioned(cli):
    first, second = conv_graph(), conv_graph("other")
    Path("two.tflite").write_bytes(write(first, second, signatures={"encode": first, "decode": second}))
    assert "other signatures, 'decode'" in cli("convert", "two.tflite").assert_ok()
    assert "other signatures" not in cli("convert", "two.tflite", "--signature", "decode").assert_ok()
    assert "other" in interface("two.onnx")
    cli("convert", "two.tflite", "--signature", "x").assert_fails("it has 'encode', 'decode'")


def write_signatures(name, *keys):
    graphs = [conv_graph(f"input{number}") for number in range(len(keys))]
    Path(name).write_bytes(write(*graphs, signatures=dict(zip(keys, graphs, strict=True))))


@pytest.mark.parametrize("flags", [["--all-signatures"], ["--signature", "../b", "--signature", "a"]])
def test_a_file_for_each_signature(cli, listing, flags):
    write_signatures("two.tflite", "a", "../b")
    out = cli("convert", "two.tflite", *flags).assert_ok()
    assert listing() == ["model.tflite", "two._._b.onnx", "two.a.onnx", "two.tflite"]
    assert "input0" in interface("two.a.onnx")
    assert "input1" in interface("two._._b.onnx")
    assert "two.tflite, signature 'a' -> two.a.onnx" in out
    assert "other signatures" not in out
    cli("verify", "two.tflite", "two._._b.onnx").assert_ok()


def test_signatures_are_written_together_or_not_at_all(cli, listing):
    write_signatures("two.tflite", "a", "b")
    cli("convert", "two.tflite", "--all-signatures", "-o", "x.onnx").assert_fails("must be a folder")
    cli("convert", "two.tflite", "--signature", "a", "--signature", "c").assert_fails("no signature 'c'")
    cli("convert", "two.tflite", "--all-signatures", "--shape", "input0=1,4,4,3").assert_fails("signature 'b': ")
    assert cli("convert", "two.tflite", "--all-signatures", "--signature", "a").status == 2
    assert listing() == ["model.tflite", "two.tflite"]


def test_all_signatures_of_a_bundle(cli):
    write_signatures("two.tflite", "a", "A")
    Path("b.task").write_bytes(bundle({"two.tflite": Path("two.tflite").read_bytes(), "none.tflite": conv_model()}))
    cli("convert", "b.task", "--all-signatures", "-o", "out").assert_ok()
    assert {path.name for path in Path("out").iterdir()} == {"none.onnx", "two.a.onnx", "two.A_2.onnx"}


def test_state_is_shown(cli):
    Path("rnn.tflite").write_bytes(accumulator())
    out = cli("convert", "rnn.tflite").assert_ok()
    _, before, _, after = interface("rnn.onnx")
    assert f"state {before} float32[1, 3] from output {after}" in " ".join(out.split())


def test_a_portable_file_shows_its_own_types(cli):
    Path("q.tflite").write_bytes(quantized_model())
    for command in ("convert", "verify"):
        out = cli(command, "q.tflite", "--target", "portable").assert_ok()
        assert " from quantized" in out
        assert not any(word in out for word in ("int8", "scale", "step"))
    assert "quantized" not in cli("convert", "model.tflite", "--target", "portable").assert_ok()


def dense_model(weights_type):
    g = Graph()
    weights = g.constant(np.random.default_rng(0).integers(-127, 128, (512, 512)), weights_type)
    if weights_type == "float16":
        weights = g.op("DEQUANTIZE", weights, dtype="float32")
    return write(g.output(g.op("FULLY_CONNECTED", g.input((1, 512)), weights, None, dtype="float32")))


@pytest.mark.parametrize(
    ("weights_type", "flags", "advice"),
    [
        ("float32", [], []),
        ("float16", [], ["--compact"]),
        ("float16", ["--compact"], []),
        (Quantized("int8", 0.01), [], ["--compact", "--precision"]),
        (Quantized("int8", 0.01), ["--target", "portable"], ["--compact"]),
        (Quantized("int8", 0.01), ["--target", "cpu", "--precision", "int8"], []),
    ],
)
def test_flags_are_suggested_where_they_pay(cli, weights_type, flags, advice):
    Path("m.tflite").write_bytes(dense_model(weights_type))
    out = cli("convert", "m.tflite", *flags).assert_ok()
    assert [flag for flag in ("--compact", "--precision") if flag in out] == advice


def test_an_unknown_device_lists_the_other_runtimes_too(cli, listing):
    cli("convert", "model.tflite", "--device", "abacus").assert_fails("opencv, openvino, tract")
    assert listing() == ["model.tflite"]


def test_quantized_models_say_how_they_were_judged(cli):
    Path("q.tflite").write_bytes(quantized_model())
    out = cli("convert", "q.tflite").assert_ok()
    assert all(part in out for part in ("scale 0.5, zero point 3", "operator by operator", "step"))
    assert " from quantized" in cli("convert", "q.tflite", "--dequantize").assert_ok()


def test_blank_outputs_are_mentioned_and_samples_mend_them(cli):
    g = Graph()
    Path("rare.tflite").write_bytes(write(g.output(g.op("EQUAL", g.input((2,)), np.float32(42.5), dtype="bool"))))
    assert "proves little" in cli("convert", "rare.tflite").assert_ok()
    np.save("x.npy", np.float32([42.5, 1]))
    assert "proves little" not in cli("convert", "rare.tflite", "--samples", "x.npy").assert_ok()


def test_nothing_is_written_when_verification_fails(cli, listing, monkeypatch):
    wrong = lite2onnx.convert(conv_model(seed=1))
    monkeypatch.setattr("lite2onnx.conversion.translate", lambda *_: wrong)
    cli("convert", "model.tflite", "-o", "new/").assert_fails("fails verification")
    assert listing() == ["model.tflite"]


def test_a_bundle_is_written_whole_or_not_at_all(cli, listing):
    Path("bad.task").write_bytes(bundle({"a.tflite": conv_model(), "b.tflite": custom_model("Mine")}))
    cli("convert", "bad.task", "-o", "out").assert_fails("bad.task: b: unsupported: Mine")
    assert listing() == ["bad.task", "model.tflite"]
    cli("convert", "bad.task", "--model", "a", "-o", "one.onnx").assert_ok()
    assert Path("one.onnx").is_file()


def test_several_models_need_a_folder(cli):
    Path("two.task").write_bytes(bundle({"a.tflite": conv_model(), "b.tflite": conv_model()}))
    cli("convert", "two.task", "-o", "x.onnx").assert_fails("must be a folder")
    cli("convert", "two.task", "model.tflite", "-o", "x.onnx").assert_fails("must be a folder")


def test_several_files_go_on_past_a_failure(cli):
    Path("empty.tflite").touch()
    Path("b").mkdir()
    Path("b/MODEL.TFLITE").write_bytes(conv_model("second"))
    result = cli("convert", "empty.tflite", "model.tflite", "missing", "b/MODEL.TFLITE", "-o", "out/deep")
    assert (result.status, result.out.splitlines()[-1]) == (1, "2 of 4 files converted")
    assert [line.split(":")[1] for line in result.err.splitlines()] == [" empty.tflite", " cannot read missing"]
    assert ("image" in interface("out/deep/model.onnx"), "second" in interface("out/deep/MODEL_2.onnx")) == (True, True)


def test_a_terminal_gets_a_progress_bar(process):
    Path("b.tflite").write_bytes(conv_model())
    result = process("convert", "model.tflite", "b.tflite", TTY_COMPATIBLE="1", FORCE_COLOR="1", TERM="xterm")
    assert result.status == 0
    assert "converting" in result.err
    assert "b.onnx" in result.out


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("net_0.25_128", "net_0.25_128.onnx"),
        ("Modèle [final] 模型.LITE", "Modèle [final] 模型.onnx"),
        ("model.task", "model.onnx"),
        ("disguised.ONNX", "disguised_2.onnx"),
    ],
)
def test_any_file_name(cli, name, written):
    Path(name).write_bytes(conv_model())
    cli("convert", name).assert_ok()
    assert "image" in interface(written)
    assert Path(name).read_bytes() == conv_model()


def test_no_input_is_overwritten(cli):
    Path("model.onnx").write_bytes(conv_model(seed=1))
    cli("convert", "model.tflite", "model.onnx").assert_ok()
    os.link("model.tflite", "link.onnx")
    for output in ("model.tflite", "./model.tflite", "link.onnx"):
        cli("convert", "model.tflite", "-o", output).assert_fails("it is the input")
    assert (Path("model.tflite").read_bytes(), Path("model.onnx").read_bytes()) == (conv_model(), conv_model(seed=1))


def test_entry_names_stay_inside_the_folder_and_apart(cli, listing):
    names = ["../../up", "/abs/root", "C:\\win", "a/same", "b/same", "SAME", "nul", "x:y", "\x1b[2J", "..", "n" * 300]
    entries = {f"{name}.tflite": conv_model(f"input{k}") for k, name in enumerate(names)}
    Path("b.task").write_bytes(bundle(entries | {"in.task": bundle({"up.tflite": conv_model("nested")})}))
    cli("convert", "b.task", "-o", "out").assert_ok()
    written = list(Path("out").iterdir())
    assert len(listing()) == 3 + len(written)
    assert len({path.name.casefold() for path in written}) == len(names) + 1
    assert {next(iter(interface(path))) for path in written} == {"nested", *(f"input{k}" for k in range(len(names)))}
    assert {"_nul.onnx", "x_y.onnx", "in_up.onnx"} <= {path.name for path in written}


@pytest.mark.parametrize("form", ["npy", "big-endian", "unnamed", "named"])
def test_samples(cli, form):
    g = Graph()
    operands = [g.input((2,), name=name) for name in ("ab" if form.endswith("named") else "a")]
    Path("m.tflite").write_bytes(write(g.output(g.op("ADD_N", *operands, operands[0]))))
    with Path("x").open("wb") as file:
        match form:
            case "npy" | "big-endian":
                np.save(file, floats(2).astype("f4" if form == "npy" else ">f4"))
            case "unnamed":
                np.savez(file, floats(2), floats(2))
            case "named":
                np.savez_compressed(file, b=floats(2), a=floats(2))
    cli("convert", "m.tflite", "--samples", "x").assert_ok()
    cli("convert", "model.tflite", "--samples", "x").assert_fails("image")


def test_samples_are_never_unpickled(cli):
    np.save("x.npy", np.array([{}], object))
    cli("convert", "model.tflite", "--samples", "x.npy").assert_fails("allow_pickle=False")
    cli("convert", "model.tflite", "--samples", "model.tflite").assert_fails("not a .npy or .npz file")


def test_the_hand_bundle(cli, listing):
    cli("convert", shared("bundles/hand_landmarker.task"), "-o", ".").assert_ok()
    assert listing() == ["hand_detector.onnx", "hand_landmarks_detector.onnx", "model.tflite"]
