"""What the aircraft wrote down for a frame. It may be jammed, spoofed or wrong."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Recorded:
    """Each value is None where nothing was recorded.

    `height_m` is above the take-off point and `altitude_m` above the recorder's own datum. The
    angles are the camera's: heading clockwise from north, pitch -90 straight down.
    """

    gnss_lat: float | None = None
    gnss_lon: float | None = None
    height_m: float | None = None
    altitude_m: float | None = None
    heading_deg: float | None = None
    pitch_deg: float | None = None
    roll_deg: float | None = None
    focal35_mm: float | None = None
