import re
from contextlib import suppress
from io import BytesIO

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.flights.samples import difference
from uavloc.errors import InputError
from uavloc.flights.photos import read_frame

GROUND = cv2.GaussianBlur(
    np.random.default_rng(0).integers(0, 256, (400, 600, 3), np.uint8), (0, 0), 1
)
CODINGS = [{}, {"optimize": True}, {"restart_marker_rows": 1}, {"progressive": True}]


def encoded(image=None, kind="JPEG", **options):
    file = BytesIO()
    (image or Image.fromarray(GROUND)).save(file, kind, quality=92, **options)
    return file.getvalue()


def with_segment(data, marker, payload):
    return data[:2] + bytes([0xFF, marker]) + (len(payload) + 2).to_bytes(2) + payload + data[2:]


def frame_of(folder, data):
    (folder / "a.jpg").write_bytes(data)
    return read_frame(folder / "a.jpg")


HARMS = [
    lambda data, at: data[:at] + bytes(4096) + data[at + 4096 :],
    lambda data, at: data[:at] + data[at + 512 :],
    lambda data, at: data[:at] + data[at - 1024 :],
    lambda data, at: data[:at] + bytes(len(data) - at),
    lambda data, at: data[:at],
    lambda data, at: (data[:at] + data[at + 512 :]).replace(b"\xff\xdb", b"junk\xff\xdb", 1),
]


@pytest.mark.parametrize("coding", CODINGS[:-1])
@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
@pytest.mark.parametrize("harm", HARMS)
def test_damaged_picture_data_is_refused(tmp_path, coding, share, harm):
    data = encoded(**coding)
    frame = frame_of(tmp_path, harm(data, int(share * len(data))))
    for read in (lambda: frame.grey(70), frame.rgb):
        with pytest.raises(InputError, match=r"a\.jpg is cut short or damaged \(Corrupt JPEG"):
            read()


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_progressive_file_is_refused_or_only_less_sharp(tmp_path, harm):
    data = encoded(progressive=True)
    for share in (0.1, 0.2, 0.5, 0.8):
        with suppress(InputError):
            seen = frame_of(tmp_path, harm(data, int(share * len(data)))).grey(75)
            assert difference(seen, read_frame(GROUND).grey(75)) < 2


def test_a_zeroed_sector_is_refused_wherever_it_lies(tmp_path):
    data = encoded()
    before_stuffing = [found.start() - 512 for found in re.finditer(b"\xff\0", data)][20::8]
    for at in [*range(1024, len(data) - 1024, 1536), *before_stuffing]:
        with pytest.raises(InputError, match="damaged"):
            frame_of(tmp_path, data[:at] + bytes(512) + data[at + 512 :]).grey(70)


@pytest.mark.parametrize("thumbnail", [b"", encoded(Image.new("RGB", (16, 12)))], ids=len)
def test_a_blank_stretch_of_the_picture_is_no_damage(tmp_path, thumbnail):
    image = np.vstack([GROUND[:16], np.zeros((4000, 600, 3), np.uint8), GROUND[:16]])
    data = encoded(Image.fromarray(image), optimize=True)
    data = with_segment(data, 0xE1, thumbnail)
    assert bytes(512) in data
    assert difference(frame_of(tmp_path, data).rgb(), image) < 4


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize(
    "quirk",
    [
        lambda data: data + b"maker's trailer \xff\xd8\xff\xda" * 9,
        lambda data: data[:-2],
        lambda data: data[:-2] + bytes(3000) + data[-2:],
        lambda data: data[:-2] + bytes(3000),
        lambda data: data[:-2] + bytes(100) + b"\xff" * 40 + data[-2:],
        lambda data: with_segment(data, 0xE2, b"ICC_PROFILE\0\x01\x02 one part of two"),
        lambda data: data[:-2] + b"stray bytes\x01\x02" + data[-2:],
        lambda data: data[:-2] + b"\xff" * 40 + data[-2:],
        lambda data: data.replace(b"\xff\xd3", bytes(600) + b"\xff\xd3"),
        lambda data: data.replace(b"\xff\xdb", b"junk between segments\xff\xdb", 1),
        lambda data: data.replace(b"JFIF\0\x01", b"JFIF\0\x03", 1),
    ],
)
def test_the_liberties_of_cameras_are_borne(tmp_path, coding, quirk):
    data = encoded(**coding)
    plain = frame_of(tmp_path, data).rgb()
    assert difference(frame_of(tmp_path, quirk(data)).rgb(), plain) < 0.5


def test_the_first_picture_of_several_is_read(tmp_path):
    data = encoded(kind="MPO", save_all=True, append_images=[Image.new("RGB", (60, 40))])
    assert difference(frame_of(tmp_path, data).rgb(), GROUND) < 8


@pytest.mark.parametrize("mode", ["L", "CMYK"])
@pytest.mark.parametrize("size", [(600, 400), (600, 9), (5, 3)])
def test_any_colour_model_and_shape_is_read(tmp_path, mode, size):
    image = Image.linear_gradient("L").rotate(90).resize(size)
    frame = frame_of(tmp_path, encoded(image.convert(mode)))
    for small in (frame.grey(), frame.grey(60), frame.rgb(60)[..., 1]):
        assert difference(small, np.asarray(image.resize(small.shape[::-1]))) < 4
