"""The directories that make a file of encoded blocks a GeoTIFF, which any GIS opens.

GDAL cannot be handed blocks that are already encoded, and encoding them side by side is what
makes a build quick. Tags are those of TIFF 6.0, in the BigTIFF layout.
"""

import io
import struct
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
from affine import Affine
from numpy.typing import NDArray
from PIL import TiffImagePlugin as tiff
from rasterio.io import MemoryFile

from uavloc.arrays import Indices, Size
from uavloc.geometry.georeference import Georeference
from uavloc.maps.windows import divided, whole

HEADER_BYTES = 16
_SUBFILE_TYPE, _REDUCED, _MASK = 254, 1, 4
_JPEG, _DEFLATE = 7, 8
_GREY, _TRANSPARENCY, _YCBCR = 1, 4, 6
# Pixel scale, tie point, transformation, the key directory and its numbers. The last is its text.
_GEO_TAGS = {33550: "<f8", 33922: "<f8", 34264: "<f8", 34735: "<u2", 34736: "<f8"}
_GEO_TEXT = 34737
_TYPES = {"|u1": 2, "<u2": 3, "<u4": 4, "<f8": 12, "<u8": 16}

Tags = dict[int, NDArray[Any]]


def write_directories(
    file: BinaryIO,
    table: Indices,
    sizes: Sequence[Size],
    block_px: int,
    georeference: Georeference,
    colour: bool,
) -> None:
    """Append a directory for each level and its mask, and fill in the header."""
    directories = list(_directories(table, sizes, block_px, colour))
    directories[0] |= _geo_tags(georeference)
    following = 0
    for tags in reversed(directories):
        entries = []
        for tag, values in sorted(tags.items()):
            data = values.tobytes()
            field = data if len(data) <= 8 else struct.pack("<Q", _append(file, data))
            entries.append(struct.pack("<HHQ8s", tag, _TYPES[values.dtype.str], values.size, field))
        count, link = struct.pack("<Q", len(entries)), struct.pack("<Q", following)
        following = _append(file, b"".join([count, *entries, link]))
    file.seek(0)
    file.write(struct.pack("<2sHHHQ", b"II", 43, 8, 0, following))


def _append(file: BinaryIO, data: bytes) -> int:
    file.write(bytes(file.tell() % 2))  # TIFF wants even offsets
    start = file.tell()
    file.write(data)
    return start


def _directories(table: Indices, sizes: Sequence[Size], side: int, colour: bool) -> Iterator[Tags]:
    stops = np.cumsum([whole(divided(size, side)).area for size in sizes])
    for size, rows in zip(sizes, np.split(table, stops[:-1]), strict=True):
        start, jpeg_length, mask_length = rows.T
        picture = (0, [8] * (3 if colour else 1), _JPEG, _YCBCR if colour else _GREY)
        for (kind, bits, compression, photometric), offsets, lengths in (
            (picture, start, jpeg_length),
            ((_MASK, [1], _DEFLATE, _TRANSPARENCY), start + jpeg_length, mask_length),
        ):
            yield {
                _SUBFILE_TYPE: np.array(kind | (_REDUCED if size != sizes[0] else 0), "<u4"),
                tiff.IMAGEWIDTH: np.array(size[0], "<u4"),
                tiff.IMAGELENGTH: np.array(size[1], "<u4"),
                tiff.BITSPERSAMPLE: np.array(bits, "<u2"),
                tiff.COMPRESSION: np.array(compression, "<u2"),
                tiff.PHOTOMETRIC_INTERPRETATION: np.array(photometric, "<u2"),
                tiff.SAMPLESPERPIXEL: np.array(len(bits), "<u2"),
                tiff.TILEWIDTH: np.array(side, "<u2"),
                tiff.TILELENGTH: np.array(side, "<u2"),
                tiff.TILEOFFSETS: np.where(lengths, offsets, 0).astype("<u8"),
                tiff.TILEBYTECOUNTS: lengths.astype("<u8"),
            }


def _geo_tags(georeference: Georeference) -> Tags:
    """Taken from a file of one pixel that GDAL writes."""
    with MemoryFile() as memory:
        place = {"crs": georeference.crs, "transform": Affine(*georeference.affine[:6])}
        memory.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8", **place).close()
        given = tiff.TiffImageFile(io.BytesIO(memory.read())).tag_v2
    tags = {tag: np.array(given[tag], dtype) for tag, dtype in _GEO_TAGS.items() if tag in given}
    if _GEO_TEXT in given:
        tags[_GEO_TEXT] = np.frombuffer(given[_GEO_TEXT].encode("latin-1") + b"\0", np.uint8)
    return tags
