from functools import cache

import av
import cv2
import numpy as np
import pytest

from tests.flights.samples import write_video
from uavloc.flights.flight import open_flight

X265 = "scenecut=0:crf=16:log-level=none:pools=none:frame-threads=1"
REFRESH = "keyint=20:bframes=0:intra-refresh=1:constrained-intra=1"
CODINGS = {
    "h264": ("libx264", {"x264-params": "keyint=20:scenecut=0:bframes=2:b-adapt=0:open-gop=1"}),
    "h264-refresh": ("libx264", {"x264-params": "keyint=20:scenecut=0:bframes=0:intra-refresh=1"}),
    "hevc": ("libx265", {"preset": "superfast", "x265-params": f"keyint=20:{X265}"}),
    "hevc-refresh": (
        "libx265",
        {"preset": "superfast", "x265-params": f"{REFRESH}:{X265}"},
    ),
}


@cache
def panning(count, size=(192, 128)):
    noise = np.random.default_rng(0).integers(0, 256, (size[1], size[0] + 8 * count, 3), np.uint8)
    ground = cv2.GaussianBlur(noise, (0, 0), 0.8)
    return [ground[:, 8 * index :][:, : size[0]].copy() for index in range(count)]


def flown(path, coding, count=100, size=(192, 128)):
    codec, options = CODINGS[coding]
    return write_video(path, panning(count, size), codec=codec, coding=options)


def pictures(frames):
    """The sound frames by their time in tenths of a second."""
    return {round(frame.time_s * 10): frame.grey() for frame in frames if not frame.error}


def spoil(path, number, length, zeroed=True):
    """From a third into this packet of the file."""
    with av.open(str(path)) as container:
        packet = list(container.demux())[number]
    data, at = path.read_bytes(), packet.pos + packet.size // 3
    path.write_bytes(data[:at] + bytes(length * zeroed) + data[at + length :])


def assert_only_sound(found, whole, lost_at, back_at):
    assert all((picture == whole[index]).all() for index, picture in found.items())
    assert set(range(lost_at)) | set(range(back_at, len(whole))) <= set(found) < set(whole)


@pytest.mark.parametrize("coding", ["h264", "h264-refresh", "hevc"])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_no_frame_that_damage_has_reached_is_given(tmp_path, coding, suffix):
    path = flown(tmp_path / f"a.{suffix}", coding)
    intact, whole = path.read_bytes(), pictures(open_flight(path).frames())
    assert len(whole) == 100
    harms = [(64, True), (4096, True)] + [(564, False), (2000, False)] * (suffix != "mp4")
    for number in (16, 19, 20, 25):
        for length, zeroed in harms:
            if suffix == "ts" and length == 64:
                continue  # a packet's header may split so short a run
            path.write_bytes(intact)
            spoil(path, number, length, zeroed)
            assert_only_sound(pictures(open_flight(path).frames()), whole, 8, 65)


@pytest.mark.parametrize("coding", ["h264", "hevc"])
def test_bytes_missing_from_an_mp4_lose_all_that_follows(tmp_path, coding):
    codec, options = CODINGS[coding]
    muxing = {"movflags": "faststart"}
    path = write_video(tmp_path / "a.mp4", panning(100), codec=codec, coding=options, muxing=muxing)
    whole = pictures(open_flight(path).frames())
    spoil(path, 30, 100, zeroed=False)
    assert_only_sound(pictures(open_flight(path).frames()), whole, 22, 100)


@pytest.mark.parametrize("coding", ["h264", "hevc"])
def test_damage_is_told_on_several_threads_and_after_a_seek(tmp_path, coding):
    path = flown(tmp_path / "a.mp4", coding, 70, (1280, 720))
    wanted = [str(index) for index in (3, 55, 58, 69)]
    whole = pictures(open_flight(path).select(wanted))
    spoil(path, 45, 4096)
    flight = open_flight(path)
    found = pictures(flight.select(wanted))
    assert set(found) == {3, 69}
    assert all((picture == whole[index]).all() for index, picture in found.items())
    assert "damaged" in flight.notes[0]


def test_laced_sound_in_matroska_is_no_gap(tmp_path):
    """mkvmerge stores eight frames of sound in a block, and FFmpeg gives them all one position."""
    path = tmp_path / "a.mkv"
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", 10, {"g": "20", "preset": "ultrafast"})
        video.codec_context.width, video.codec_context.height = 192, 128
        sound = container.add_stream("pcm_u8", 8010, layout="mono")
        for index, image in enumerate(panning(100)):
            samples = av.AudioFrame.from_ndarray(np.full((1, 801), 7, np.uint8), "u8", "mono")
            samples.sample_rate, samples.pts = 8010, 801 * index
            container.mux(video.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
            container.mux(sound.encode(samples))
        container.mux(video.encode())
    data = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        for packet in container.demux(audio=0):
            if packet.size:
                data[packet.pos + 3] |= 0x04  # laces of equal size; the first sample counts them
    path.write_bytes(data)
    with av.open(str(path)) as container:
        assert next(container.demux(audio=0)).size == 100

    flight = open_flight(path)
    assert len(pictures(flight.frames())) == 100
    assert set(pictures(flight.select(["65", "99"]))) == {65, 99}
    assert not flight.notes
    spoil(path, 300, 4096)
    assert 50 < len(pictures(open_flight(path).frames())) < 100


def test_a_stream_with_one_key_frame_comes_back(tmp_path):
    path = flown(tmp_path / "a.mp4", "hevc-refresh", 560, (128, 64))
    whole = pictures(open_flight(path).frames())
    spoil(path, 20, 2000)
    assert_only_sound(pictures(open_flight(path).frames()), whole, 15, 540)


def test_a_bare_stream_keeps_its_count_past_damage(tmp_path):
    path = flown(tmp_path / "a.h264", "h264-refresh")
    whole = {int(frame.name): frame.grey() for frame in open_flight(path).frames()}
    spoil(path, 25, 64)
    found = {int(it.name): it.grey() for it in open_flight(path).frames() if not it.error}
    assert_only_sound(found, whole, 20, 65)


def test_an_encoder_that_breaks_the_rules_throughout_is_borne(tmp_path):
    path = flown(tmp_path / "a.h264", "h264", 120)
    start = b"\0\0\0\x01\x67"  # of the parameter set before each key frame
    unescaped = b"\0\0\0\x01\x06\x05\x50" + b"maker's own data" + bytes(64) + b"\x80"
    path.write_bytes(path.read_bytes().replace(start, unescaped + start))
    flight = open_flight(path)
    assert not any(frame.error for frame in flight.frames())
    assert "cannot be told" in flight.notes[0]
