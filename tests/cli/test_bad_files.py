"""Each bad file gets one line that names the cause, a non-zero exit, no traceback and no output."""

import errno
import gzip
import os
import signal
import struct
import sys
import zipfile
import zlib
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import lite2onnx
from tests.reader import specimens
from tests.reader.specimens import bundle, conv_graph, conv_model, custom_model, floats, zipped
from tests.support.tflite_writer import Graph, model_object, pack, write

CAPS = {"RLIMIT_AS": 1500 << 20, "RLIMIT_CPU": 30}


def tampered(change):
    model = model_object(conv_graph())
    change(model, model.subgraphs[0])
    return pack(model)


def calls_itself():
    g = Graph()
    return write(g.output(g.op("STABLEHLO_COMPOSITE", g.input((1,)), decomposition_subgraph_index=0)))


def larger_model():
    return pack(specimens.dense_object(np.random.default_rng(0).integers(-128, 128, (1000, 1000), np.int8)))


BAD_FILES = {
    "empty": (lambda: b"", "the file is empty"),
    "web page": (lambda: b"\n\n<!DOCTYPE html>\r\n<html>", "saved web page"),
    "LFS pointer": (lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
    "ONNX": (lambda: lite2onnx.convert(conv_model()).SerializeToString(), "already an ONNX model"),
    "Keras HDF5": (lambda: b"\x89HDF\r\n\x1a\n" + bytes(99), "Keras"),
    "Keras zip": (lambda: zipped({"config.json": b"{}", "model.weights.h5": b"\x89HDF"}), "Keras"),
    "tar.gz": (lambda: gzip.compress(conv_model()), "unpack it"),
    "noise": (lambda: floats(99).tobytes(), "not a TFLite model"),
    "zip with no model": (lambda: zipped({"notes.txt": b"hello"}), "holds no TFLite model"),
    "truncated model": (lambda: conv_model()[:700], "truncated"),
    "truncated bundle": (lambda: bundle({"a.tflite": conv_model()})[:700], "truncated"),
    "truncated model in a bundle": (
        lambda: bundle({"a.tflite": conv_model(), "b.tflite": conv_model()[:700]}),
        "b: the model is truncated",
    ),
    "LF to CRLF": (lambda: larger_model().replace(b"\n", b"\r\n"), "line-ending"),
    "CRLF to LF": (lambda: larger_model().replace(b"\r\n", b"\n"), "line-ending"),
    "tensor index": (lambda: tampered(lambda _, g: setattr(g.operators[1], "inputs", [99])), "99 is out of range"),
    "buffer index": (lambda: tampered(lambda _, g: setattr(g.tensors[1], "buffer", 99)), "99 is out of range"),
    "code index": (lambda: tampered(lambda _, g: setattr(g.operators[0], "opcodeIndex", 99)), "99 is out of range"),
    "cycle": (lambda: tampered(lambda _, g: setattr(g.operators[0], "inputs", g.outputs[1:])), "cycle"),
    "recursion": (calls_itself, "cycle"),
    "short buffer": (lambda: tampered(lambda m, _: setattr(m.buffers[1], "data", np.uint8([1, 2]))), "too short"),
}
UNSUPPORTED = {
    "edgetpu-custom-op": "compiled for the Edge TPU; use the .tflite file from before",
    "ethos-u": "compiled for an accelerator",
    "FlexRGBToHSV": "such as a batch size of 1",
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_bad_file(cli, listing, kind):
    make, cause = BAD_FILES[kind]
    Path("bad.tflite").write_bytes(make())
    for command in ("convert", "inspect", "verify"):
        cli(command, "bad.tflite").assert_fails(cause)
    cli("bench", "bad.tflite", "--device", "cpu", "--runs", "1").assert_fails(cause)
    assert listing() == ["bad.tflite", "model.tflite"]
    with pytest.raises(lite2onnx.InvalidModelError):
        lite2onnx.convert("bad.tflite")


@pytest.mark.parametrize("operator", UNSUPPORTED)
def test_models_for_other_runtimes(cli, listing, operator):
    Path("bad.tflite").write_bytes(custom_model(operator, raw_options=b"\x01\x02"))
    for command in ("convert", "verify", "bench"):
        cli(command, "bad.tflite").assert_fails(UNSUPPORTED[operator])
    assert listing() == ["bad.tflite", "model.tflite"]


def test_what_is_not_a_file(cli, process):
    Path("saved_model").mkdir()
    process("convert", "saved_model").assert_fails("is a folder")
    cli("convert", "missing.tflite").assert_fails("cannot read missing.tflite")
    cli("convert", "n" * 5000).assert_fails("cannot read")


def test_outputs_that_cannot_be_written(cli, listing):
    Path("out/model.onnx").mkdir(parents=True)
    cli("convert", "model.tflite", "-o", "out").assert_fails("it is a folder")
    cli("convert", "model.tflite", "-o", "missing/x.onnx").assert_fails("there is no folder missing")
    cli("convert", "model.tflite", "-o", "model.tflite/").assert_fails("it is a file, not a folder")
    cli("convert", "model.tflite", "-o", "n" * 300).assert_fails("cannot write")
    assert listing() == ["model.tflite", "out", "out/model.onnx"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs named pipes in the file system")
def test_a_special_file_is_not_replaced(cli):
    os.mkfifo("pipe")
    cli("convert", "model.tflite", "-o", "pipe").assert_fails("not a regular file")
    assert Path("pipe").is_fifo()


def test_a_write_that_runs_out_of_room(process, listing):
    Path("model.onnx").write_bytes(b"earlier")
    process("convert", "model.tflite", caps={"RLIMIT_FSIZE": 500}).assert_fails("cannot write model.onnx")
    assert (Path("model.onnx").read_bytes(), listing()) == (b"earlier", ["model.onnx", "model.tflite"])


def full_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("accident", "status"),
    [
        (full_disk, 1),
        (lambda: signal.raise_signal(signal.SIGINT), 130),
        (lambda: signal.raise_signal(signal.SIGTERM), 130),
    ],
    ids=["full disk", "Ctrl-C", "terminated"],
)
@pytest.mark.parametrize(("owner", "step"), [(os, "fsync"), (Path, "replace")])
def test_earlier_outputs_stay_whole(cli, listing, monkeypatch, accident, status, owner, step):
    Path("three.task").write_bytes(bundle({f"{name}.tflite": conv_model() for name in "abc"}))
    for name in "ac":
        Path(f"{name}.onnx").write_bytes(b"earlier")
    before, real, calls = listing(), getattr(owner, step), []

    def third_call_fails(*arguments):
        calls.append(arguments)
        return accident() if len(calls) == 3 else real(*arguments)

    monkeypatch.setattr(owner, step, third_call_fails)
    result = cli("convert", "three.task")
    assert (result.status, listing()) == (status, before)
    assert status != 1 or result.err == "error: three.task: cannot write c.onnx: No space left on device\n"
    assert Path("a.onnx").read_bytes() == Path("c.onnx").read_bytes() == b"earlier"


HOSTILE = "[red]\x1b]0;title\x07\x9b2J\r\u202e:smile:模型[/nothing]"
SPELLED_OUT = r"[red]\x1b]0;title\x07\x9b2J\r\u202e:smile:模型[/nothing]"


@pytest.fixture
def hostile(folder):
    g = conv_graph(HOSTILE)
    g.outputs[0].name, g.tensors[1].name = HOSTILE + "1", HOSTILE + "2"
    model = specimens.with_metadata(model_object(g, signatures={HOSTILE: g}), HOSTILE.encode(), name=HOSTILE)
    Path("names.task").write_bytes(bundle({f"{HOSTILE.replace('/', '')}.tflite": model}))
    Path("operator.tflite").write_bytes(custom_model(HOSTILE))
    bench = ["bench", "names.task", "--runs", "1", "--device", "cpu"]
    return [["convert", "names.task"], ["inspect", "--params", "names.task"], ["verify", "names.task"], bench]


def test_names_stay_text(cli, hostile):
    for arguments in [*hostile, ["inspect", "operator.tflite"], ["convert", "operator.tflite"]]:
        result = cli(*arguments)
        text = (result.out + result.err).replace("\r\n", "").replace("\n", "")
        assert text.isprintable()
        assert SPELLED_OUT[:-10] in text


def test_a_console_without_unicode(process, hostile):
    for arguments in hostile[:2]:
        assert r"\u6a21\u578b" in process(*arguments, PYTHONIOENCODING="cp1252").assert_ok()
    process("convert", "operator.tflite", PYTHONIOENCODING="cp1252").assert_fails(r"\u6a21\u578b")


def with_declared_size(archive, size):
    """The last entry claims `size` bytes in the table of contents."""
    at = archive.rindex(b"PK\x01\x02") + 24
    return archive[:at] + struct.pack("<I", size) + archive[at + 4 :]


def zip_bomb():
    """2 GiB of zeros behind a model's signature, made of one compressed block repeated."""
    packer = zlib.compressobj(wbits=-15)
    head, block = (packer.compress(part) + packer.flush(zlib.Z_FULL_FLUSH) for part in (conv_model(), bytes(1 << 24)))
    stored = bytearray(zipped({"a.tflite": head + block * 128 + packer.flush()}))
    stored[8] = stored[stored.rindex(b"PK\x01\x02") + 10] = zipfile.ZIP_DEFLATED
    return bytes(stored)


def nested(depth):
    return bundle({"inner.task": nested(depth - 1)}) if depth else bundle({"a.tflite": conv_model()})


def nested_subgraphs():
    graphs = [Graph() for _ in range(2000)]
    for index, g in enumerate(graphs[:-1], 1):
        g.output(g.op("STABLEHLO_COMPOSITE", g.input((1,)), decomposition_subgraph_index=index))
    graphs[-1].output(graphs[-1].input((1,)))
    return write(*graphs)


def huge(operator, *operands):
    g = Graph()
    return write(g.output(g.op(operator, g.input((1, 1)), *operands)))


def sparse_bomb():
    model = specimens.block_sparse(np.zeros((1, 4), np.float32), (1, 4))
    tensors = model.subgraphs[0].tensors
    sparse = next(tensor for tensor in tensors if tensor.sparsity)
    sparse.shape = [1, 1 << 29]
    tensors += [sparse] * 3
    return pack(model)


def tables_that_share():
    """Ten thousand subgraphs, which are all one, with ten thousand tensors, which are all one."""
    b = flatbuffers.Builder(0)

    def repeated(table):
        b.StartVector(4, 10_000, 4)
        for _ in range(10_000):
            b.PrependUOffsetTRelative(table)
        return b.EndVector()

    table = schema.TensorT().Pack(b)
    for slot in (0, 2):
        vector = repeated(table)
        b.StartObject(3)
        b.PrependUOffsetTRelativeSlot(slot, vector, 0)
        table = b.EndObject()
    b.Finish(table, b"TFL3")
    return bytes(b.Output())


BOMBS = {
    "declared size": (lambda: with_declared_size(zip_bomb(), 2**32 - 2), "--limit unpacked_bytes="),
    "lying size": (lambda: with_declared_size(zip_bomb(), 5000), "Bad CRC"),
    "nested bundles": (lambda: nested(40), "--limit nesting="),
    "nested subgraphs": (nested_subgraphs, "--limit nesting="),
    "declared tensor": (lambda: tampered(lambda _, g: setattr(g.tensors[0], "shape", [2**20] * 4)), "tensor_bytes="),
    "computed tensor": (lambda: huge("TILE", [2**20, 2**20]), "--limit tensor_bytes="),
    "sparse weights": (sparse_bomb, "--limit unpacked_bytes="),
    "shared tables": (tables_that_share, "the same data over and over"),
    "endless loop": (specimens.endless_loop, "--limit loop_trips="),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", BOMBS)
def test_limits_hold_under_a_cap_on_memory_and_time(process, listing, kind):
    make, cause = BOMBS[kind]
    Path("bomb").write_bytes(make())
    process("convert", "bomb", caps=CAPS).assert_fails(cause)
    assert listing() == ["bomb", "model.tflite"]


def test_running_out_of_memory_within_the_limits(process):
    Path("bomb").write_bytes(with_declared_size(zip_bomb(), 2**31))
    process("convert", "bomb", caps={"RLIMIT_AS": 500 << 20}).assert_fails("not enough memory")


def test_limits_can_be_changed(cli):
    Path("deep.task").write_bytes(nested(20))
    cli("convert", "deep.task", "--limit", "nesting=21", "--limit", "tensor-bytes=1K").assert_ok()
    cli("convert", "model.tflite", "--limit", "tensor_bytes=400").assert_fails("above the limit of 400")
