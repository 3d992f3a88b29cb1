"""Decoding image files by the cheapest route."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from uavloc.arrays import Image, Size
from uavloc.errors import InputError
from uavloc.flights.frame import Picture
from uavloc.flights.jpeg import DamagedJpegError, decode_jpeg
from uavloc.flights.metadata import PILLOW_ERRORS, Header
from uavloc.flights.pixels import shrink, to_8_bit, upright, with_channels

# A large JPEG costs nearly the same at any reduction, because all of its entropy code is read.
# So it is decoded once, in colour and at least this long, and its smaller views come from that.
_SHARED_SIDE = 960
_SHARED_PHOTOS = 8
_UNDOING = {6: 8, 8: 6}  # every other EXIF orientation undoes itself


def picture_of(path: Path, header: Header) -> Picture:
    return (
        JpegPicture(path, header.size) if header.format == "JPEG" else RasterPicture(path, header)
    )


@dataclass(frozen=True, slots=True, eq=False)
class JpegPicture:
    path: Path
    size: Size

    def render(self, size: Size, colour: bool) -> Image:
        reduction = self._reduction(max(size))
        shared = self._reduction(_SHARED_SIDE)
        if reduction >= shared > 1:
            reduction, image = shared, _shared_jpeg(self, shared)
            image = image if colour else with_channels(image, colour)
        else:
            image = _decode_jpeg(self, reduction, colour)
        extent = self.size[0] / reduction, self.size[1] / reduction
        return with_channels(shrink(image, size, extent), colour)

    def _reduction(self, long_side: int) -> int:
        """The largest of libjpeg's factors that leaves this many pixels."""
        most = min(max(self.size) / long_side, min(self.size))
        return next((factor for factor in (8, 4, 2) if factor <= most), 1)


@lru_cache(_SHARED_PHOTOS)
def _shared_jpeg(picture: JpegPicture, reduction: int) -> Image:
    return _decode_jpeg(picture, reduction, colour=True)


def _decode_jpeg(picture: JpegPicture, reduction: int, colour: bool) -> Image:
    try:
        return decode_jpeg(picture.path.read_bytes(), picture.size, reduction, colour)
    except DamagedJpegError as error:
        raise InputError(
            f"{picture.path} is cut short or damaged ({error}): copy or export it again"
        ) from error
    except PILLOW_ERRORS as error:
        raise _broken(picture.path) from error


@dataclass(frozen=True, slots=True, eq=False)
class RasterPicture:
    """PNG, TIFF and the like, through OpenCV: Pillow drops the low byte of 16-bit colour."""

    path: Path
    header: Header

    def render(self, size: Size, colour: bool) -> Image:
        flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
        try:
            image = cv2.imdecode(np.fromfile(self.path, np.uint8), flags)
        except (OSError, cv2.error) as error:
            raise _broken(self.path) from error
        if image is None:
            raise _broken(self.path)
        if self.header.format == "TIFF":  # which OpenCV turns upright whatever it is told
            image = upright(image, _UNDOING.get(self.header.orientation, self.header.orientation))
        image = shrink(to_8_bit(image), size)
        return with_channels(image[..., 2::-1] if image.ndim == 3 else image, colour)


def _broken(path: Path) -> InputError:
    return InputError(f"{path} is cut short or damaged: copy or export it again")
