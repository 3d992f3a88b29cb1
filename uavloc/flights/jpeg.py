"""Decoding JPEG strictly.

Past bad data libjpeg only warns and goes on, with the rest of the picture shifted or grey. Its
warnings tell damage from the liberties that cameras take with the format (ITU-T T.81, annex B).
"""

import re
from collections.abc import Iterator
from io import BytesIO

import numpy as np
import simplejpeg
from PIL.JpegImagePlugin import JpegImageFile

from uavloc.arrays import Image, Size

# A marker that a length follows. Restarts and the image's start and end have none.
_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_START_OF_SCAN = 0xDA
_START_OF_FRAME = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
# Application segments, but for JFIF's and Adobe's, which name the colour model.
_METADATA = frozenset(range(0xE1, 0xF0)) - {0xEE}
_START, _END = b"\xff\xd8", b"\xff\xd9"

# libjpeg's wording, from jerror.h.
_DAMAGE = re.compile(r"Corrupt JPEG data|Premature end|Inconsistent progression")
_LEFT_OVER = re.compile(r"(\d+) extraneous bytes before marker 0x([0-9a-f]{2})")
# Encoders leave a few stray bytes and libjpeg reads 8 ahead; one block of picture takes dozens.
_STRAY_BYTES = 16
# The code lengths of table K.5, which cameras use. With it zeros decode as a pattern that no scene
# makes, and may do so without a warning. With a table fitted to the picture they are plain ground.
_USUAL_CODES = bytes([0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125])
_ZEROED_SECTOR = bytes(512)
_PADDING = re.compile(rb"\0++\xff[^\0]")  # 0xFF and a zero is a byte of the picture, not a marker


class DamagedJpegError(ValueError):
    """The picture's data is not as it was written."""


def decode_jpeg(data: bytes, size: Size, reduction: int, colour: bool) -> Image:
    """RGB or grey pixels of a file of this stored size, smaller by a factor of 1, 2, 4 or 8."""
    width, height = (-(-side // reduction) for side in size)
    # Only the first warning is told, so stray bytes in the header, a faulty colour profile and a
    # missing end must give none. A thumbnail's code tables are not the picture's.
    *header, scans = _START, *(it for it in _segments(data) if it[1] not in _METADATA)
    if scans.endswith(_ZEROED_SECTOR):  # padding, unless the picture ends early without it
        scans = scans.rstrip(b"\0") + bytes(_STRAY_BYTES // 2)
    data = b"".join([*header, scans, _END])
    if any(_USUAL_CODES in segment for segment in header) and _has_zeroed_sector(scans):
        raise DamagedJpegError("Corrupt JPEG data: a stretch is zeroed")
    try:
        image: Image = simplejpeg.decode_jpeg(
            data, "RGB" if colour else "GRAY", min_width=width, min_height=height
        )
    except ValueError as error:
        if _DAMAGE.search(str(error)) and not _is_padding(str(error), data):
            raise DamagedJpegError(str(error)) from error
    else:
        if image.shape[:2] == (height, width):
            return image if colour else image[..., 0]
    # Pillow bears harmless warnings, and sampling factors that TurboJPEG does not know.
    mode = "RGB" if colour else "L"
    with JpegImageFile(BytesIO(data)) as lenient:
        lenient.draft(mode, (size[0] // reduction, size[1] // reduction))
        return np.asarray(lenient.convert(mode))


def _has_zeroed_sector(scans: bytes) -> bool:
    """Whether zeros come within the first picture, and not as padding before a marker."""
    at = scans.find(_ZEROED_SECTOR)
    if at < 0 or scans.find(_END, 0, at) >= 0:
        return False
    return not _PADDING.match(scans, at)


def _is_padding(warning: str, data: bytes) -> bool:
    """Whether the warning is of bytes left over before a marker that are no part of the picture.

    A decoder that has lost step also ends early. Padding is one repeated byte, none of it decoded.
    """
    if not (left_over := _LEFT_OVER.search(warning)):
        return False
    count = int(left_over[1])
    marker = rb"(?<!\xff)\xff+\x" + left_over[2].encode()  # with its fill, which is not counted
    ends = (found.start() for found in re.finditer(marker, data))
    tails = (data[max(end - count - _STRAY_BYTES, 0) : end] for end in ends)
    return count <= _STRAY_BYTES or any(
        0 < len(tail.rstrip(tail[-1:])) <= _STRAY_BYTES for tail in tails
    )


def jpeg_size(data: bytes) -> Size | None:
    """The size that the header states, however large; None if this is no JPEG."""
    for segment in _segments(data):
        if segment[1] in _START_OF_FRAME:
            return int.from_bytes(segment[7:9]), int.from_bytes(segment[5:7])
    return None


def _segments(data: bytes) -> Iterator[bytes]:
    """The header's segments without what lies between them, and lastly all from the first scan."""
    at = 2 if data.startswith(_START) else len(data)
    while found := _SEGMENT.search(data, at):
        start, end = found.span()
        length = int.from_bytes(data[end : end + 2])
        at = len(data) if data[end - 1] == _START_OF_SCAN else end + length
        yield data[start:at]
