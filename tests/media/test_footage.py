"""Footage as people have it gives what its plain twin gives, or a message that names the cause."""

import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from lite2onnx.footage.media import pictures
from lite2onnx.footage.media.footage import open_footage
from tests.media.clips import FRAMES, assert_upright, encode, track, tracked, write_clip
from tests.support.environment import shared


def pixels_of(path):
    with open_footage(Path(path), None) as footage:
        return np.array([shot.pixels for shot in footage.shots_from(0)])


def write_frame(name, values, form, codec, pix_fmt, **properties):
    with av.open(name, "w") as container:
        stream = container.add_stream(codec, 25, width=values.shape[1], height=values.shape[0], pix_fmt=pix_fmt)
        frame = av.VideoFrame.from_ndarray(values, format=form).reformat(format=pix_fmt)
        for key, value in properties.items():
            setattr(stream.codec_context, key, value)
        container.mux(stream.encode(frame))
        container.mux(stream.encode())


def test_a_folder_goes_in_natural_order():
    Path("frames").mkdir()
    for name in ("f10.png", "F9.PNG", "f100.bmp", ".hidden.png"):
        Image.fromarray(FRAMES[0]).save(f"frames/{name}")
    Path("frames/notes.txt").touch()
    order = [(record["file"], record["time"]) for record in tracked("frames", "--fps", "10")]
    assert order == [("F9.PNG", 0), ("f10.png", 0.1), ("f100.bmp", 0.2)]


def test_a_photo_is_turned_as_its_exif_says():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(FRAMES[0])).save("phone.jpg", exif=exif, quality=95)
    assert_upright(tracked("phone.jpg")[0])


def test_16_bit_grey_is_scaled_not_clipped():
    Image.fromarray(FRAMES[0][..., 1].astype(np.uint16) * 250 + 200).save("deep.png")
    assert_upright(tracked("deep.png")[0])


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_video_is_turned_as_its_display_matrix_says(quarters, flip):
    stored = np.rot90(FRAMES[0][:, :: -1 if flip else 1], -quarters)
    write_clip("phone.mov", [stored] * 2, prepare=lambda stream: stream.set_display_rotation(90 * quarters, hflip=flip))
    assert_upright(tracked("phone.mov")[1])


def test_tags_that_are_not_utf8_are_no_obstacle():
    write_clip("tagged.avi", FRAMES, prepare=lambda stream: stream.metadata.update(title="caf?!"))
    Path("tagged.avi").write_bytes(Path("tagged.avi").read_bytes().replace(b"caf?!", b"caf\xe9!"))
    assert_upright(tracked("tagged.avi")[0])


def test_bt709_keeps_its_colours():
    colour = (200, 40, 60)
    frame = av.VideoFrame.from_ndarray(np.full((96, 192, 3), colour, np.uint8), format="rgb24")
    with av.open("hd.mkv", "w") as container:
        stream = container.add_stream("libx264", 25, width=192, height=96, pix_fmt="yuv420p")
        stream.codec_context.colorspace = 1
        container.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace="itu709")))
        container.mux(stream.encode())
    with open_footage(Path("hd.mkv"), None) as footage:
        assert_allclose(next(footage.shots_from(0)).pixels[0, 0], colour, atol=3)


def test_avif_is_read():
    Image.fromarray(FRAMES[0]).save("photo.avif", quality=95)
    assert_upright(tracked("photo.avif")[0])


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_grey_of_any_depth_equals_its_8_bit_twin(bits):
    twin = FRAMES[0][..., 1]
    Image.fromarray(twin).save("twin.png")
    Image.fromarray(twin.astype(np.uint16) << (bits - 8)).save("deep.tif")
    assert tracked("deep.tif")[0]["hands"] == tracked("twin.png")[0]["hands"] != []


def test_a_dim_grey_picture_with_a_hot_pixel():
    values = FRAMES[0][..., 1].astype(np.uint16) * 2 + 100
    values[0, 0] = 0xFFFF
    Image.fromarray(values).save("dim.png")
    assert_upright(tracked("dim.png")[0])


def test_12_bits_in_a_colour_picture_and_in_a_grey_video():
    deep = FRAMES[0].astype(np.uint16) << 4
    write_frame("deep.png", deep, "rgb48le", "png", "rgb48be")
    write_frame("deep.mkv", deep[..., 1].copy(), "gray16le", "ffv1", "gray16le")
    assert np.array_equal(pixels_of("deep.png")[0], FRAMES[0])
    assert np.array_equal(pixels_of("deep.mkv")[0], FRAMES[0][..., [1, 1, 1]])


@pytest.mark.parametrize(
    ("transfer", "signals"), [(16, [0, 0.38, 0.58, 0.75]), (18, [0, 0.38, 0.75, 1])], ids=["PQ", "HLG"]
)
def test_hdr_keeps_its_greys_and_highlights(transfer, signals):
    """The signals are those of ITU-R BT.2408 for black, 26 nits, a white card of 203, and 1,000."""
    row = np.repeat(np.array(signals) * 0xFFFF, 16).astype(np.uint16)
    values = np.tile(row[:, None], (16, 1, 3))
    write_frame("hdr.mkv", values, "rgb48le", "ffv1", "yuv444p10le", color_trc=transfer, color_primaries=9)
    assert_allclose(pixels_of("hdr.mkv")[0, 8, 8::16, 1], [0, 100, 243, 254], atol=2)


def test_a_folder_takes_heic_and_jfif_and_names_what_it_leaves(capsys):
    assert pictures.enable_heif()
    Path("frames").mkdir()
    for name in ("1.HEIC", "2.jfif"):
        Image.fromarray(FRAMES[0]).save(f"frames/{name}", quality=95)
    for name in ("3.CR2", "preview.mp4", "notes.txt"):
        Path("frames", name).touch()
    records = tracked("frames")
    assert [record["file"] for record in records] == ["1.HEIC", "2.jfif"]
    for record in records:
        assert_upright(record)
    assert capsys.readouterr().err.strip() == "warning: only the pictures in frames are tracked, not preview.mp4, 3.CR2"


def test_heic_is_turned_once_and_tone_mapped():
    assert pictures.enable_heif()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(FRAMES[0])).save("phone.heic", exif=exif.tobytes(), quality=95)
    assert_upright(tracked("phone.heic")[0])
    white_card = Image.new("RGB", (64, 64), (148, 148, 148))
    white_card.save("hdr.hif", quality=95, transfer_characteristics=16, color_primaries=9, matrix_coefficients=9)
    assert_allclose(pixels_of("hdr.hif"), 243, atol=2)


def test_heic_without_its_reader_says_what_to_install(monkeypatch, capsys):
    Path("phone.heic").write_bytes(b"\0\0\0\x18ftypheic")
    monkeypatch.setattr(pictures, "enable_heif", lambda: False)
    track("phone.heic", status=1)
    assert "pip install pillow-heif" in capsys.readouterr().err


def test_an_animated_webp_is_a_clip():
    first, *rest = map(Image.fromarray, FRAMES)
    first.save("moving.webp", save_all=True, append_images=rest, lossless=True, duration=[40, 160, 40, 40])
    write_clip("twin.mov", FRAMES, ticks=[0, 1, 5, 6])
    for record, twin in zip(tracked("moving.webp"), tracked("twin.mov"), strict=True):
        assert (record["time"], record["hands"]) == (twin["time"], twin["hands"])


def test_a_tiled_heic_is_read_whole_under_any_name():
    shutil.copy(shared("media/tiled.heic"), "IMG_0001")
    twin = pixels_of(shared("media/tiled.jpg"))
    assert np.abs(pixels_of("IMG_0001").astype(int) - twin).mean() < 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "twin", "share"), [("tiled.heic", "tiled.jpg", 0.02), ("clip_pq.mp4", "clip_sdr.mp4", 0.005)]
)
def test_a_real_hand_is_where_it_is_in_the_twin(name, twin, share):
    """The photo's landmarks are touchy: compressing its JPEG again moves them by 0.006 to 0.03 of the frame."""
    task = shared("bundles/hand_landmarker.task")
    ours, theirs = (tracked(shared(f"media/{each}"), "--num-hands", 1, task=task) for each in (name, twin))
    distances = []
    for record, expected in zip(ours, theirs, strict=True):
        (hand,), (expected_hand,) = record["hands"], expected["hands"]
        distances.append(np.subtract(hand["landmarks"], expected_hand["landmarks"])[:, :2])
    assert np.abs(distances).mean() < share


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_a_pixel_aspect_that_changes_in_mid_stream(codec):
    square = encode("square.ts", codec, FRAMES[:1] * 6, aspect=1)
    narrow = encode("narrow.ts", codec, [FRAMES[0][:, ::2]] * 6, ticks=range(6, 12), aspect=2)
    wide = encode("wide.ts", codec, [FRAMES[0].repeat(2, axis=1)] * 6, ticks=range(12, 18), aspect=0.5)
    Path("all.ts").write_bytes(square + narrow + wide)
    widths = [record["width"] for record in tracked("all.ts")]
    assert len(widths) > 15
    assert np.allclose(widths, 192, rtol=0.12 if codec == "mpeg2video" else 0)  # MPEG-2 has only a few aspects


def test_time_counts_on_across_joined_recordings(capsys):
    Path("twice.ts").write_bytes(encode("once.ts", "libx264", FRAMES[:1] * 4) * 2)
    records = tracked("twice.ts")
    assert_allclose([record["time"] for record in records], np.arange(8) / 25)
    assert [record["hands"][0]["id"] for record in records] == [0] * 4 + [1] * 4
    assert "the clock of twice.ts goes back at frame 4" in capsys.readouterr().err


def test_b_frames_in_an_avi_get_their_times_in_order(capsys):
    encode("b_frames.avi", "libx264", FRAMES[:1] * 12)
    assert_allclose([record["time"] for record in tracked("b_frames.avi")], np.arange(12) / 25)
    assert not capsys.readouterr().err


@pytest.mark.parametrize("name", ["take%d.png", "my%20dog.png", "take%d.gif", "100%d/take.png", "%03d.avif", "%d.mov"])
def test_a_percent_sign_in_a_path_is_no_pattern(name):
    plain = Path(f"plain{Path(name).suffix}")
    first, *rest = map(Image.fromarray, FRAMES)
    if plain.suffix == ".mov":
        write_clip(plain, FRAMES)
    else:
        first.save(plain, save_all=True, append_images=rest, duration=40)
        Image.new("RGB", (8, 8)).save(f"take1{plain.suffix}")
    Path(name).parent.mkdir(exist_ok=True)
    shutil.copy(plain, name)
    assert len(pixels_of(name)) == 4
    assert np.array_equal(pixels_of(name), pixels_of(plain))
