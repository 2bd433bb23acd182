"""A damaged file is refused, or read exactly as the sound one is. It never yields other weights."""

import re
import zipfile

import numpy as np
import pytest

from lite2onnx import InvalidModelError, LimitError, Limits
from lite2onnx.reader import read_bundle, read_model
from tests.reader import specimens
from tests.reader.specimens import bundle, conv_graph, conv_model, dense_object, floats, zipped
from tests.support.environment import shared
from tests.support.tflite_writer import Graph, model_object, pack

LAYOUTS = {
    "weights first": pack,
    "weights last": specimens.weights_last,
    "weights after the flatbuffer": specimens.detached,
    "weights after it, unpadded": lambda model: specimens.detached(model, padded=False),
    "labels last": specimens.with_metadata,
    "weights, then labels": lambda model: zipped({"labels.txt": b"a"}, prefix=specimens.weights_last(model)),
}
TO_CRLF = {"every LF": lambda d: d.replace(b"\n", b"\r\n"), "bare LFs": lambda d: re.sub(rb"\r?\n", b"\r\n", d)}


def content(data):
    graph = read_model(data).subgraphs[0]
    tensors = [(t.name, t.shape, t.dtype, None if t.data is None else t.data.tobytes()) for t in graph.tensors]
    return tensors, [(op.name, op.inputs, op.outputs, dict(op.options)) for op in graph.ops]


def weights_with(line_ends, count):
    """Random weights with no other CR or LF in them."""
    raw = floats(3, 43).tobytes().replace(b"\r", b"\x01").replace(b"\n", b"\x01")
    raw = raw[:40] + (line_ends + b"\x01\x3f\x01")[:4] * count + raw[40 + 4 * count :]
    return np.frombuffer(raw, np.float32).reshape(3, 43)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_truncation_anywhere(layout):
    data = LAYOUTS[layout](dense_object(floats(3, 5)))
    whole, harmless = content(data), 0
    for length in range(len(data)):
        try:
            assert content(data[:length]) == whole, length
            harmless += 1
        except InvalidModelError as error:
            assert re.search("truncated|empty", str(error)), length
    assert harmless <= 32, "only padding can be missed"


def test_a_bundle_truncated_anywhere_does_not_pass_for_a_zip_inside_it():
    labelled = specimens.with_metadata(model_object(conv_graph()))
    data = bundle({"inner.task": bundle({"a.tflite": conv_model()}), "b.tflite": labelled})
    for length in range(8, len(data)):
        with pytest.raises(InvalidModelError, match=r"truncated|line-ending"):
            read_bundle(data[:length])


@pytest.mark.parametrize("count", [1, 2, 3, 4, 16])
@pytest.mark.parametrize("convert", TO_CRLF)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_conversion_to_crlf(layout, convert, count):
    with pytest.raises(InvalidModelError, match="line-ending"):
        read_model(TO_CRLF[convert](LAYOUTS[layout](dense_object(weights_with(b"\n", count)))))


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 8, 12, 13, 20])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_conversion_to_lf(layout, count):
    weights = weights_with(b"\r\n", count).copy()
    weights.view(np.uint8)[0, 0] = ord("\n")
    data = LAYOUTS[layout](dense_object(weights))
    assert weights.tobytes() in [tensor[3] for tensor in content(data)[0]]
    with pytest.raises(InvalidModelError, match="line-ending"):
        read_model(data.replace(b"\r\n", b"\n"))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("line_end", [b"\n", b"\r", b"\r\n"])
def test_weights_that_look_like_converted_text_are_sound(layout, line_end):
    row = bytes([9, 11, 12, 14, 15, 17, 19]) + line_end
    weights = np.frombuffer(row * 2000, np.int8).reshape(2000, -1)
    assert weights.tobytes() in [tensor[3] for tensor in content(LAYOUTS[layout](dense_object(weights)))[0]]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sound_files_are_not_suspected(layout):
    for seed in range(100):
        weights = np.random.default_rng(seed).choice(np.int8([0, 9, 10, 13, 14, 77]), (1, seed % 23 + 1))
        assert weights.tobytes() in [tensor[3] for tensor in content(LAYOUTS[layout](dense_object(weights)))[0]]


@pytest.mark.parametrize("convert", [*TO_CRLF.values(), lambda data: data.replace(b"\r\n", b"\n")])
def test_line_ending_damage_to_published_files(convert):
    task = shared("bundles/hand_landmarker.task").read_bytes()
    for read, data in [(read_bundle, task), *((read_model, model) for model in read_bundle(task).values())]:
        with pytest.raises(InvalidModelError, match="line-ending"):
            read(convert(data))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"b.tflite": b"version https://git-lfs.github.com/spec/v1"}, "b.tflite: this is a Git LFS pointer"),
        ({"b.tflite": b""}, "b.tflite: the file is empty"),
        ({"b.tflite": conv_model().replace(b"TFL3", b"TFL?")}, "b.tflite: this is not a TFLite model"),
        ({"b.task": bundle({"c.tflite": conv_model()})[:-30]}, "b.task: the zip is truncated"),
    ],
)
def test_a_damaged_entry_is_not_skipped(entry, message):
    with pytest.raises(InvalidModelError, match=message):
        read_bundle(bundle({"a.tflite": conv_model()} | entry))


def test_a_flipped_bit_in_a_bundle():
    data = bytearray(bundle({"a.tflite": conv_model()}))
    data[400] ^= 1
    with pytest.raises(InvalidModelError, match="CRC"):
        read_bundle(data)


def test_compression_without_a_bound_is_refused():
    with pytest.raises(InvalidModelError, match="neither stored nor deflated"):
        read_bundle(zipped({"a.tflite": conv_model()}, zipfile.ZIP_BZIP2))


def test_shared_weights_are_unpacked_once():
    g, mask = Graph(), np.ones(1000, bool)
    model = model_object(g.output(*(g.constant(mask) for _ in range(10))))
    for tensor in model.subgraphs[0].tensors:
        tensor.buffer = 1
    first, *others = read_model(pack(model)).subgraphs[0].tensors
    assert all(np.shares_memory(first.data, other.data) for other in others)


def test_labels_count_towards_the_unpacked_size():
    data = specimens.with_metadata(model_object(conv_graph()), b"\n" * 100_000)
    with pytest.raises(LimitError, match="unpacked_bytes"):
        read_model(data, Limits(unpacked_bytes=1 << 20))
