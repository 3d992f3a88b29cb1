"""A photo's header: its size, and what EXIF and XMP say of its camera and position."""

import html
import math
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from PIL import Image as Pillow
from PIL.ExifTags import GPS, IFD, Base
from PIL.JpegImagePlugin import JpegImageFile

from uavloc.arrays import Size
from uavloc.errors import InputError, LimitError
from uavloc.flights.jpeg import jpeg_size
from uavloc.flights.pixels import MAX_FRAME_PIXELS, check_size
from uavloc.flights.readings import BODY_YAW, FIXED, GIMBAL
from uavloc.geometry.camera import Camera
from uavloc.io.tables.times import epoch_s

PILLOW_ERRORS = (OSError, SyntaxError, ValueError, EOFError, LookupError, TypeError, struct.error)
"""What Pillow's parsers raise on a damaged file."""

# Namespace prefix and tag, in lower case. Of two tags for one reading the later wins.
_XMP_TAGS = {
    "drone-dji:gpslatitude": "gnss_lat",
    "drone-dji:gpslongtitude": "gnss_lon",
    "drone-dji:gpslongitude": "gnss_lon",
    "drone-dji:relativealtitude": "height_m",
    "drone-dji:absolutealtitude": "altitude_m",
    "drone-dji:gimbalyawdegree": GIMBAL[0],
    "drone-dji:gimbalpitchdegree": GIMBAL[1],
    "drone-dji:gimbalrolldegree": GIMBAL[2],
    "drone-dji:flightyawdegree": BODY_YAW,
    "drone-parrot:camerayawdegree": GIMBAL[0],
    "drone-parrot:camerapitchdegree": GIMBAL[1],
    "drone-parrot:camerarolldegree": GIMBAL[2],
    "drone-parrot:droneyawdegree": BODY_YAW,
    "sensefly:latitude": "gnss_lat",
    "sensefly:longitude": "gnss_lon",
    "sensefly:height": "height_m",
    "sensefly:altitudewgs84": "altitude_m",
    "sensefly:heading": BODY_YAW,
    "sensefly:pitchangle": FIXED[1],
    "sensefly:rollangle": FIXED[2],
    "camera:abovegroundaltitude": "height_m",
    "camera:yaw": FIXED[0],
    "camera:pitch": FIXED[1],
    "camera:roll": FIXED[2],
}
# A simple property is an attribute or an element. Matching them, rather than parsing the XML,
# survives the padded and broken packets that cameras write, and expands no entities.
_XMP_PROPERTY = re.compile(r"""[<\s]([\w-]{1,20}:\w+)(?:\s*=\s*["']|>)([^<>"']{1,64})["'<]""")
_MM_PER_RESOLUTION_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 1e-3}  # TIFF/EP's; EXIF has 2 and 3
_SAME_SHAPE = 0.02


@dataclass(frozen=True, slots=True)
class Header:
    """`size` is as stored. `clock_s` counts from 1970, as UTC unless the photo names its zone."""

    size: Size
    format: str = ""
    orientation: int = 1
    clock_s: float | None = None
    readings: dict[str, float] = field(default_factory=dict)
    note: str = ""


def read_header(path: Path) -> Header:
    """Everything but the pixels. Damaged metadata is noted; a damaged image is an error."""
    try:
        with _open(path) as image:
            size = _stored_size(image)
            check_size(size, path)
            try:
                return _described(image, size)
            except PILLOW_ERRORS:
                return Header(
                    size, str(image.format), note="its metadata is damaged and was not used"
                )
    except InputError:
        raise
    except Pillow.DecompressionBombError as error:
        # Pillow's own limit lies just above ours, and it refuses before it tells the size.
        check_size(jpeg_size(path.read_bytes()) or (0, 0), path)
        raise LimitError(
            f"{path} is over the limit of {MAX_FRAME_PIXELS // 10**6} million pixels: shrink it"
        ) from error
    except PILLOW_ERRORS as error:
        cause = getattr(error, "strerror", None) or "not a JPEG, PNG, TIFF, WebP or BMP image"
        raise InputError(f"{path} cannot be read ({cause}): copy or export it again") from error


def _open(path: Path) -> Pillow.Image:
    # Going straight to the JPEG reader saves loading every plugin and parsing DJI's previews.
    with suppress(SyntaxError):
        return JpegImageFile(path)
    return Pillow.open(path, formats=["PNG", "TIFF", "BMP", "WEBP"])


def _stored_size(image: Pillow.Image) -> Size:
    tags = getattr(image, "tag_v2", None)  # a TIFF's `size` is already upright
    return (tags[Base.ImageWidth], tags[Base.ImageLength]) if tags else image.size


def _described(image: Pillow.Image, size: Size) -> Header:
    # The PNG reader's own getexif decodes the whole image, to look for tags after it.
    exif = Pillow.Image.getexif(image)
    photo, gps = exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)
    xmp = _xmp(image.info.get("xmp") or b"")
    readings = {name: _number(xmp[tag]) for tag, name in _XMP_TAGS.items() if tag in xmp}
    # Geotagging tools correct the position in EXIF and leave XMP's as it was.
    readings |= {name: value for name, value in _position(gps).items() if math.isfinite(value)}
    readings.setdefault("altitude_m", _altitude_m(gps))
    if gps.get(GPS.GPSStatus) == "V":  # void: the receiver's last position, not this photo's
        readings["gnss_lat"] = math.nan
    readings["focal35_mm"], note = _focal35_mm(photo, size)
    orientation = exif.get(Base.Orientation)
    return Header(
        size,
        str(image.format),
        orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1,
        _clock_s(photo),
        {name: value for name, value in readings.items() if math.isfinite(value)},
        note,
    )


def _xmp(packet: bytes | str) -> dict[str, str]:
    text = packet if isinstance(packet, str) else packet.decode(errors="replace")
    return {tag.lower(): html.unescape(value) for tag, value in _XMP_PROPERTY.findall(text)}


def _number(value: Any) -> float:
    """A number, a rational or XMP's `1234/10`; NaN for anything else."""
    try:
        if isinstance(value, str) and "/" in value:
            top, bottom = value.split("/")
            return float(top) / float(bottom)
        return float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan


def _position(gps: Mapping[int, Any]) -> dict[str, float]:
    def degrees(tag: int, reference: int, negative: str) -> float:
        parts = gps.get(tag)
        parts = parts if isinstance(parts, tuple) else (parts,)
        value = sum(_number(part) / 60.0**place for place, part in enumerate(parts))
        return -abs(value) if str(gps.get(reference)).upper().startswith(negative) else value

    return {
        "gnss_lat": degrees(GPS.GPSLatitude, GPS.GPSLatitudeRef, "S"),
        "gnss_lon": degrees(GPS.GPSLongitude, GPS.GPSLongitudeRef, "W"),
    }


def _altitude_m(gps: Mapping[int, Any]) -> float:
    altitude_m = _number(gps.get(GPS.GPSAltitude))
    below = gps.get(GPS.GPSAltitudeRef) in (1, b"\x01", 3, b"\x03")
    return -abs(altitude_m) if below else altitude_m


def _focal35_mm(photo: Mapping[int, Any], size: Size) -> tuple[float, str]:
    """The equivalent focal length, which resizing leaves true, or NaN and why it is not used."""
    taken = [_number(photo.get(tag)) for tag in (Base.ExifImageWidth, Base.ExifImageHeight)]
    width, height = taken if taken[0] > 0 and taken[1] > 0 else size
    long, short = max(width, height), min(width, height)
    focal35_mm = _number(photo.get(Base.FocalLengthIn35mmFilm))
    if not focal35_mm > 0:
        # The focal plane's resolution counts the pixels as they were taken.
        unit_mm = _MM_PER_RESOLUTION_UNIT.get(photo.get(Base.FocalPlaneResolutionUnit, 2), math.nan)
        pixels_per_mm = _number(photo.get(Base.FocalPlaneXResolution)) / unit_mm
        focal_px = _number(photo.get(Base.FocalLength)) * pixels_per_mm
        focal35_mm = focal_px / Camera.from_focal35(1, (int(long), int(short))).fx
    if not focal35_mm > 0:
        return math.nan, ""
    if _number(photo.get(Base.DigitalZoomRatio)) > 1:
        # Makers disagree on whether the equivalent includes the zoom.
        return math.nan, "it is digitally zoomed, so its focal length was not used"
    if max(size) != long and abs(min(size) / max(size) * long / short - 1) > _SAME_SHAPE:
        return math.nan, "it has been cropped, so its focal length was not used"
    return focal35_mm, ""


def _clock_s(photo: Mapping[int, Any]) -> float | None:
    stamp, fraction, zone = (
        str(photo.get(tag, "")).strip("\0 :")
        for tag in (Base.DateTimeOriginal, Base.SubsecTimeOriginal, Base.OffsetTimeOriginal)
    )
    try:
        return epoch_s(stamp + (f".{fraction}" if fraction.isdigit() else "") + zone)
    except ValueError:
        return None
