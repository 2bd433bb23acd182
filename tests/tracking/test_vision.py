"""The steps that are not particular to any subject."""

import itertools
import math
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lite2onnx import InputError
from lite2onnx.tracking.vision import crop as crops
from lite2onnx.tracking.vision import networks
from lite2onnx.tracking.vision.crop import crop, paste
from lite2onnx.tracking.vision.detection import anchors, decode, weighted_nms
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.regions import Region, enclosing
from lite2onnx.tracking.vision.smoothing import OneEuro
from tests.hands import toy
from tests.support.environment import require

IMAGE = np.random.default_rng(0).integers(0, 256, (23, 31, 3), np.uint8)
TILTED = Region(14.2, 9.7, 47, 41, 0.6)


@pytest.fixture(params=["OpenCV", "NumPy"])
def both_paths(request, monkeypatch):
    if request.param == "NumPy":
        monkeypatch.setattr(crops, "opencv", lambda: None)
    else:
        require(crops.opencv(), "needs OpenCV")


def cropped(image, region=TILTED, border="replicate", **options):
    out = np.empty((3, 12, 16), np.float32)
    crop(Frame(image, **options), region, border, out)
    return np.rint(out.transpose(1, 2, 0) * 255)


def cropped_pixel_by_pixel(image, region, border):
    height, width, _ = image.shape
    out = np.zeros((12, 16, 3))
    for v, u in np.ndindex(12, 16):
        offset = complex((u / 16 - 0.5) * region.width, (v / 12 - 0.5) * region.height) * np.exp(1j * region.angle)
        x, y = round((region.x + offset.real) * 32) / 32, round((region.y + offset.imag) * 32) / 32
        for row, column in itertools.product(math.floor(y) + np.arange(2), math.floor(x) + np.arange(2)):
            if border == "replicate" or (0 <= row < height and 0 <= column < width):
                pixel = image[np.clip(row, 0, height - 1), np.clip(column, 0, width - 1)]
                out[v, u] += (1 - abs(x - column)) * (1 - abs(y - row)) * pixel
    return np.floor(out + 0.5)


@pytest.mark.parametrize("border", ["zero", "replicate"])
@pytest.mark.parametrize("image", [IMAGE, IMAGE[:2, :2]], ids=["usual", "tiny"])
@pytest.mark.parametrize("region", [TILTED, Region(1, 1, 5, 4, -2), Region(30, 22, 4, 4), Region(-9e5, 9e5, 8, 8)])
def test_crop_follows_the_formula(both_paths, image, region, border):
    assert_array_equal(cropped(image, region, border), cropped_pixel_by_pixel(image, region, border))


@pytest.mark.parametrize("border", ["zero", "replicate"])
@pytest.mark.parametrize("flip", [False, True])
def test_both_paths_give_the_same_bits(monkeypatch, border, flip):
    require(crops.opencv(), "needs OpenCV")
    rng = np.random.default_rng(1)
    frame = Frame(rng.integers(0, 256, (90, 1500, 3), np.uint8), flip=flip)
    regions = [Region(*row) for row in rng.uniform([-50, -50, 2, 2, -4], [1550, 140, 300, 300, 4], (20, 5))]
    with_opencv, with_numpy = np.empty((2, len(regions), 3, 64, 64), np.float32)
    with monkeypatch.context() as patch:
        patch.setattr(crops, "_crop_with_numpy", None)
        for region, out in zip(regions, with_opencv, strict=True):
            crop(frame, region, border, out)
    monkeypatch.setattr(crops, "opencv", lambda: None)
    for region, out in zip(regions, with_numpy, strict=True):
        crop(frame, region, border, out)
    assert_array_equal(with_opencv, with_numpy)


@pytest.mark.parametrize("channel_last", [False, True])
@pytest.mark.parametrize("bgr", [False, True])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_crop_of_bytes_holds_the_same_grey_levels(both_paths, channels, bgr, channel_last):
    image = np.random.default_rng(2).integers(0, 256, (20, 30, channels), np.uint8)
    out = np.zeros((12, 16, 3), np.uint8).transpose(2, 0, 1) if channel_last else np.zeros((3, 12, 16), np.uint8)
    crop(Frame(image, bgr=bgr), TILTED, "zero", out)
    assert_array_equal(out.transpose(1, 2, 0), cropped(image, border="zero", bgr=bgr))


def test_a_frame_too_wide_for_opencv(both_paths):
    wide = np.pad(IMAGE, [(0, 0), (40_000, 0), (0, 0)])
    shifted = cropped(wide, Region(40_014, 9, 16, 12))
    assert_array_equal(shifted, cropped(IMAGE, Region(14, 9, 16, 12)))


@pytest.mark.parametrize("region", [Region(14.2, 9.7, 13, 13, 0.6), Region(2, 20, 70, 70, -2), Region(-99, 5, 9, 9)])
def test_paste_follows_the_formula(both_paths, region):
    patch = np.random.default_rng(2).random((8, 8), np.float32)
    expected = np.zeros((23, 31))
    for y, x in np.ndindex(23, 31):
        place = complex(x - region.x, y - region.y) * np.exp(-1j * region.angle) / region.width + 0.5 + 0.5j
        column, row = np.round(np.array([place.real, place.imag]) * 8 * 32) / 32
        across = np.maximum(1 - abs(np.arange(8) - column), 0)
        down = np.maximum(1 - abs(np.arange(8) - row), 0)
        expected[y, x] = down @ patch @ across
    assert_allclose(paste(patch, region, 31, 23), expected, atol=1e-6)


def _unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "image",
    [
        pytest.param(np.flip(np.flip(IMAGE).copy()), id="backwards"),
        pytest.param(np.asfortranarray(IMAGE), id="planar"),
        pytest.param(np.rot90(np.rot90(IMAGE, -1).copy()), id="turned"),
        pytest.param(IMAGE.repeat(2, axis=0).repeat(3, axis=1)[1::2, 2::3], id="strided"),
        pytest.param(np.pad(IMAGE, [(1, 2), (3, 4), (0, 0)])[1:-2, 3:-4], id="window"),
        pytest.param(np.flipud(np.flipud(IMAGE).copy()), id="bottom-up"),
        pytest.param(np.dstack([IMAGE, IMAGE[..., 0]]), id="RGBA"),
        pytest.param(IMAGE / 255, id="float64"),
        pytest.param((IMAGE / 255).astype(np.float16), id="float16"),
        pytest.param((IMAGE / 255).astype(">f4"), id="big-endian"),
        pytest.param(_unaligned(IMAGE / 255), id="unaligned"),
    ],
)
def test_storage_makes_no_difference(both_paths, image):
    assert_array_equal(cropped(image), cropped(IMAGE))


def test_grey_bgra_and_flipped_frames(both_paths):
    for grey in (IMAGE[..., 0], IMAGE[..., :1]):
        assert_array_equal(cropped(grey), cropped(IMAGE[..., [0, 0, 0]]))
    assert_array_equal(cropped(IMAGE[:, ::-1, [2, 1, 0, 0]].copy(), bgr=True, flip=True), cropped(IMAGE))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_large_frame_is_never_copied(both_paths, dtype):
    image = np.zeros((2160, 3840, 3), dtype)[10:, 10:]
    tracemalloc.start()
    try:
        cropped(image, Region(1900, 1000, 3840, 3840, 1), bgr=True, flip=True)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (None, "array of pixels, not NoneType"),
        ("photo.jpg", "array of pixels, not str"),
        ([[1, 2], [3]], "not an array"),
        (IMAGE.astype(np.uint16), "not uint16"),
        (IMAGE.astype(np.float32), "from 0 to 1, but this one holds 2"),
        (IMAGE / 127.5 - 1, "from 0 to 1, but this one holds -"),
        (IMAGE * np.nan, "holds nan"),
        (IMAGE.transpose(2, 0, 1), "channel-first"),
        (IMAGE[None], r"not \(1, 23, 31, 3\)"),
        (IMAGE[:1], "at least 2x2 pixels, not 31x1"),
        (IMAGE[:, :0], "at least 2x2 pixels, not 0x23"),
    ],
)
def test_bad_frames(image, message):
    with pytest.raises(InputError, match=message):
        cropped(image)


def test_anchors_go_by_grid_row_column_and_repeat():
    assert (4 * anchors(16, {8: 2, 16: 1})).tolist() == [[1, 1]] * 2 + [[3, 1]] * 2 + [[1, 3]] * 2 + [[3, 3]] * 2 + [
        [2, 2]
    ]
    assert [len(anchors(192, {8: 2, 16: 6})), len(anchors(224, {8: 2, 16: 2, 32: 6}))] == [2016, 2254]


def test_decoding_drops_low_scores_and_negative_sizes():
    regressors = np.array([[1, 2, 4, 6, -1, 0], [1, 2, 4, 6, 0, 0], [0, 0, -1, 1, 0, 0]], np.float32)
    scores, points = decode(regressors, np.array([0, -1e9, 1e9]), np.full((3, 2), 0.5), 10, min_score=0.5)
    assert scores.tolist() == [0.5]
    assert_allclose(points, [[[0.4, 0.4], [0.8, 1.0], [0.4, 0.5]]], atol=1e-6)


def test_nms_averages_what_overlaps_the_best_box_itself():
    boxes = np.array([[[left, 0], [left + 10, 10]] for left in (8, 0, 4)] + [[[5, 5], [5, 5]]], float)
    merged = list(weighted_nms(np.array([0.2, 0.9, 0.3, 0.1]), boxes, max_overlap=0.3))
    assert [score for score, _ in merged] == [0.9, 0.2]
    assert_allclose([box for _, box in merged], [[[1, 0], [11, 10]], boxes[0]])


def test_a_region_encloses_its_own_corners():
    corners = TILTED.to_frame(np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]]))
    assert_allclose(enclosing(corners, TILTED.angle), TILTED)


def test_one_euro_follows_the_paper():
    def weight(cutoff):
        return 1 / (1 + 1 / (2 * math.pi * cutoff) / 0.1)

    smoother = OneEuro(min_cutoff=2, beta=0.5)
    state = smoother.step(smoother.step(None, np.array([1.0]), 0, 4), np.array([3.0]), 0.1, 4)
    assert_allclose(state.values, 1 + 2 * weight(2 + 0.5 * weight(1) * 2 / 0.1 / 4))


@pytest.mark.parametrize(
    ("device", "threads", "pair_ms", "is_paired"),
    [("reference", 1, 1.9, True), ("reference", 1, 2.1, False), ("cpu", 2, 2.1, True), ("cpu", 1, 1.9, False)],
)
def test_crops_go_in_pairs_where_that_is_faster(monkeypatch, device, threads, pair_ms, is_paired):
    monkeypatch.setattr(networks, "_ms_per_run", lambda runner: pair_ms ** (runner.inputs[0].shape[0] - 1))
    crops = np.random.default_rng(0).random((3, 3, 32, 32), np.float32)
    opened = networks.Networks(toy.task(), {"device": device, "threads": threads})
    network = networks.ImageNetwork(opened, "hand_landmarks_detector", most_crops=2)
    one_by_one = network.run(crops)
    assert list(network.runners) == [1]
    in_pairs = network.run(crops, in_batches=True)
    assert (2 in network.runners) == is_paired
    assert_allclose(list(map(np.concatenate, in_pairs)), list(map(np.concatenate, one_by_one)), atol=1e-3)


def test_any_number_of_crops_is_split_among_the_batches():
    crops = np.random.default_rng(0).random((7, 3, 32, 32), np.float32)
    opened = networks.Networks(toy.task(), {"device": "cpu", "threads": 2})
    network = networks.ImageNetwork(opened, "hand_landmarks_detector", most_crops=7)
    in_batches = network.run(crops, in_batches=True)
    assert sorted(network.runners) == [1, 2, 4]
    assert_allclose(list(map(np.concatenate, in_batches)), list(map(np.concatenate, network.run(crops))), atol=1e-3)


def test_an_opencv_that_does_not_load_leaves_the_search_path_alone(tmp_path):
    (tmp_path / "cv2.py").write_text("import sys\nsys.path.insert(1, 'its folder')\nraise ImportError('no libGL')\n")
    program = (
        "import sys; from lite2onnx.tracking.vision.crop import opencv; "
        f"sys.path.insert(0, {str(tmp_path)!r}); print(opencv(), 'its folder' in sys.path)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["None", "False"]
