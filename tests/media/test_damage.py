"""Damaged footage gives every frame that FFmpeg can decode, and says what was lost. Sound footage gets no warning."""

import contextlib
import functools
import json
import re
import struct
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from lite2onnx import InputError, track_clip
from lite2onnx.footage.media.footage import open_footage
from lite2onnx.footage.shoot import output
from tests.media.clips import FRAMES, encode, records_in, track, tracked

KINDS = {
    "a.apng": ("apng", {}),
    "a.avi": ("mpeg4", {}),
    "a.flv": ("flv", {}),
    "a.gif": ("gif", {}),
    "a.m2ts": ("libx264", {}),
    "a.mjpeg": ("mjpeg", {}),
    "a.mkv": ("libx264", {}),
    "live.mkv": ("libx264", {"live": "1"}),
    "a.mp4": ("libx264", {"movflags": "faststart"}),
    "fragments.mov": ("libx264", {"movflags": "frag_keyframe+empty_moov"}),
    "a.mpg": ("mpeg2video", {}),
    "a.mxf": ("mpeg2video", {}),
    "a.ogv": ("libvpx", {}),
    "a.ts": ("libx264", {}),
    "a.webm": ("libvpx", {}),
    "a.wmv": ("wmv2", {}),
    "a.y4m": ("rawvideo", {}),
}
DAMAGE = {
    "cut": lambda data, tenth: data[: 6 * tenth + 1],
    "zeros at the end": lambda data, tenth: data[: 6 * tenth].ljust(len(data), b"\0"),
    "zeros inside": lambda data, tenth: data[: 4 * tenth] + bytes(2 * tenth) + data[6 * tenth :],
    "hole": lambda data, tenth: data[: 4 * tenth] + data[6 * tenth + 1 :],
}
UNNOTICED = {("a.gif", "hole"), ("a.mjpeg", "hole"), ("a.mjpeg", "zeros inside")}
"""What remains is a sound, shorter file: these have neither times nor a count."""
NOISE = list(np.random.default_rng(0).integers(0, 256, (40, 12, 16, 3), np.uint8).repeat(4, 1).repeat(4, 2))


@functools.cache
def sound_file(name):
    codec, options = KINDS[name]
    return encode(name, codec, NOISE, **options)


def read(name, *, frame_threads=False):
    """The frames, and what was said about them."""
    shots = []
    try:
        with open_footage(Path(name), None, frame_threads=frame_threads) as footage:
            shots.extend(footage.shots_from(0))
            return [shot.pixels for shot in shots], footage.damage()
    except InputError as error:
        return [shot.pixels for shot in shots], str(error)


def decodable(name):
    count = 0
    with av.open(name) as container:
        codec = container.streams.video[0].codec_context
        packets = []
        with contextlib.suppress(av.FFmpegError):
            packets.extend(packet for packet in container.demux(video=0) if packet.size)
        for packet in (*packets, None):
            with contextlib.suppress(av.FFmpegError):
                count += len(codec.decode(packet))
    return count


@pytest.mark.parametrize("name", KINDS)
def test_each_container_with_each_damage(name):
    data = sound_file(name)
    Path(name).write_bytes(data)
    frames, said = read(name, frame_threads=True)
    assert (len(frames), said) == (len(NOISE), None)
    for damage, spoil in DAMAGE.items():
        Path(name).write_bytes(spoil(data, len(data) // 10))
        frames, said = read(name)
        assert len(frames) == decodable(name) > 0, damage
        assert (name, damage) in UNNOTICED or name in (said or ""), damage
        threaded_frames, threaded_said = read(name, frame_threads=True)
        assert np.array_equal(threaded_frames, frames), damage
        assert threaded_said == said, damage


def test_damage_is_painted_over_alike_each_time():
    """Threads that share the slices of a damaged frame finish in any order."""
    data = sound_file("a.mpg")
    Path("a.mpg").write_bytes(DAMAGE["hole"](data, len(data) // 10))
    assert len({np.array(read("a.mpg")[0]).tobytes() for _ in range(30)}) == 1


@pytest.mark.parametrize("name", ["a.avi", "a.flv", "a.mkv", "live.mkv", "a.mp4", "fragments.mov", "a.ts", "a.wmv"])
def test_pauses_and_longer_sound_are_no_damage(name):
    codec, options = KINDS[name]
    encode(name, codec, NOISE[:12], ticks=[*range(6), *range(50, 56)], sound=4, **options)
    frames, said = read(name)
    assert (len(frames), said) == (12, None)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.gif", "a.wmv"])
def test_bytes_after_the_end_are_no_damage(name):
    Path(name).write_bytes(sound_file(name) + b"a phone's own trailer" * 20)
    assert read(name)[1] is None


def test_a_dv_tape_with_sound():
    with av.open("tape.dv", "w") as container:
        video = container.add_stream("dvvideo", 25, width=720, height=576, pix_fmt="yuv420p")
        audio = container.add_stream("pcm_s16le", 48_000, layout="stereo")
        for tick in range(3):
            picture = av.VideoFrame.from_ndarray(NOISE[tick], format="rgb24")
            sound = av.AudioFrame.from_ndarray(np.zeros((1, 2 * 1920), np.int16), layout="stereo")
            picture.pts, sound.pts, sound.rate = tick, tick * 1920, 48_000
            container.mux([*video.encode(picture), *audio.encode(sound)])
    assert read("tape.dv")[1] is None
    Path("tape.dv").write_bytes(Path("tape.dv").read_bytes()[:-1000])
    assert "cut short" in read("tape.dv")[1]


def test_an_unknown_codec_is_named_as_such():
    data = encode("a.avi", "mjpeg", NOISE[:2])
    Path("a.avi").write_bytes(data.replace(b"MJPG", b"QQQQ").replace(b"\xff\xd8", b"??"))
    assert read("a.avi", frame_threads=True) == ([], "a.avi holds video in a codec that this FFmpeg cannot decode")


def test_an_mp4_that_its_edit_list_trims():
    data = bytearray(sound_file("a.mp4"))
    duration_at = data.index(b"elst") + 12
    struct.pack_into(">I", data, duration_at, struct.unpack_from(">I", data, duration_at)[0] // 4)
    Path("trimmed.mp4").write_bytes(data)
    frames, said = read("trimmed.mp4", frame_threads=True)
    assert (len(frames), said) == (10, None)


def with_a_bad_packet(number):
    data = bytearray(encode("bad.mp4", "libx264", NOISE[:20]))
    with av.open("bad.mp4") as container:
        at = [packet.pos for packet in container.demux(video=0)][number]
    data[at : at + 4] = b"\x7f\xff\xff\xff"
    Path("bad.mp4").write_bytes(data)


@pytest.mark.parametrize("number", range(16, 20))
def test_frame_threads_lose_nothing_behind_a_late_bad_packet(number):
    with_a_bad_packet(number)
    frames, said = read("bad.mp4", frame_threads=True)
    assert len(frames) == decodable("bad.mp4")
    assert re.search(f"{20 - len(frames)} frames? could not be decoded", said)


@pytest.mark.parametrize("number", range(13))
def test_frames_stay_in_order_whichever_packet_is_bad(caplog, number):
    with_a_bad_packet(number)
    with open_footage(Path("bad.mp4"), None, frame_threads=True) as footage:
        times = [shot.start.seconds + shot.seconds for shot in footage.shots_from(0)]
    assert len(times) == decodable("bad.mp4")
    assert np.diff(times).min() > 0.039
    assert times[-1] == pytest.approx(19 / 25)
    assert not caplog.text


def test_a_bad_packet_is_passed_over_and_remembered(capsys):
    with_a_bad_packet(2)
    times = [record["time"] for record in tracked("bad.mp4")]
    [missing] = {round(frame / 25, 2) for frame in range(20)} - set(times)
    gap = f"from {missing - 0.04:.2f} to {missing + 0.04:.2f} s"
    warning = f"bad.mp4 is damaged: 1 frame could not be decoded; it has no frames {gap}"
    assert capsys.readouterr().err == f"warning: {warning}\n"
    report = track_clip("toy.task", "bad.mp4", "out.jsonl", resume=True)
    assert (report.reused, report.damage) == (19, warning)


@pytest.mark.parametrize("name", ["a.mkv", "a.webm", "a.ts", "fragments.mov"])
def test_a_cut_clip_keeps_its_frames_and_is_not_finished(capsys, name):
    data = sound_file(name)
    Path(name).write_bytes(DAMAGE["cut"](data, len(data) // 10))
    count = len(tracked(name, status=1))
    assert count == decodable(name)
    assert f"{name} is damaged or cut short after {count} frames" in capsys.readouterr().err
    assert not json.loads(Path(".out.jsonl.checkpoint").read_text())["is_finished"]


@pytest.mark.parametrize("name", ["a.webp", "a.avif", "a.png"])
@pytest.mark.parametrize("damage", ["cut", "hole"])
def test_a_damaged_animation_gives_its_first_frames(name, damage):
    first, *rest = map(Image.fromarray, NOISE[:12])
    first.save(name, save_all=True, append_images=rest, speed=10)
    whole, _ = read(name)
    data = Path(name).read_bytes()
    Path(name).write_bytes(DAMAGE[damage](data, len(data) // 10))
    frames, said = read(name)
    assert np.array_equal(frames[:2], whole[:2])
    assert f"{name} is damaged or cut short after {len(frames)} frames" in said


def test_an_mp4_that_has_lost_its_index():
    data = encode("a.mp4", "libx264", NOISE[:5])
    Path("a.mp4").write_bytes(data[: len(data) // 2])
    assert read("a.mp4") == ([], "a.mp4 is damaged or cut short, and has no index of its frames")


def test_a_folder_goes_on_past_a_bad_picture_and_resumes(capsys, ctrl_c_at, monkeypatch):
    monkeypatch.setattr(output, "_CHECKPOINT_FRAMES", 1)
    Path("frames").mkdir()
    for number, pixels in enumerate(FRAMES):
        Image.fromarray(pixels).save(f"frames/{number}.png")
    Path("frames/1.png").write_bytes(Path("frames/1.png").read_bytes()[:100])
    ctrl_c_at(3)
    track("frames", "--fps", 25, "-o", "out.jsonl", status=130)
    track("frames", "--fps", 25, "-o", "out.jsonl", "--resume")
    found = [(record["frame"], record["file"], record["time"]) for record in records_in("out.jsonl")]
    assert found == [(0, "0.png", 0), (1, "2.png", 0.08), (2, "3.png", 0.12)]
    out, err = capsys.readouterr()
    assert "resumed at frame 2, with damage" in out
    assert f"cannot read {Path('frames/1.png')}" in err
    assert "1 of 4 pictures were passed over" in err
