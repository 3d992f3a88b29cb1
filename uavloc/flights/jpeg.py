"""The structure of a JPEG file (ITU-T T.81, annex B)."""

import re
from collections.abc import Iterator

from uavloc.arrays import Size

# A marker that a length follows. Restarts and the image's start and end have none.
_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_START_OF_SCAN = 0xDA
_START_OF_FRAME = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def jpeg_size(data: bytes) -> Size | None:
    """The size that the header states, however large; None if this is no JPEG."""
    for segment in _segments(data):
        if segment[1] in _START_OF_FRAME:
            return int.from_bytes(segment[7:9]), int.from_bytes(segment[5:7])
    return None


def _segments(data: bytes) -> Iterator[bytes]:
    """The header's segments without what lies between them, and lastly all from the first scan."""
    at = 2 if data.startswith(b"\xff\xd8") else len(data)
    while found := _SEGMENT.search(data, at):
        start, end = found.span()
        length = int.from_bytes(data[end : end + 2])
        at = len(data) if data[end - 1] == _START_OF_SCAN else end + length
        yield data[start:at]
