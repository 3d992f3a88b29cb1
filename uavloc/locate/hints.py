"""Where to look first. A hint orders a search; it never scores a place or lowers a threshold."""

from dataclasses import dataclass

import numpy as np

from uavloc.geometry.homography import centre, scale_at, transform
from uavloc.locate.picture import Picture
from uavloc.locate.placement import Placement
from uavloc.locate.view import NADIR_DEG, View, ground_from_frame
from uavloc.maps.store import Map


@dataclass(frozen=True)
class Hint:
    middle: tuple[float, float] | None = None
    """In grid pixels."""
    scale: float | None = None
    """Grid pixels per pixel of the view."""
    angle: float | None = None
    """The turn from the view to the grid, in radians."""


def hint_for(view: View, picture: Picture, site: Map, last_fix: Placement | None) -> Hint:
    """From the recorded position, height and heading, or else from where the flight last was."""
    recorded, middle, scale, angle = picture.recorded, None, None, None
    if last_fix is not None:
        before = last_fix.grid_from_frame @ np.linalg.inv(view.from_frame)
        x, y = transform(before, view.anchor).tolist()
        middle, scale = (x, y), scale_at(before, view.anchor)
    if recorded.gnss_lat is not None and recorded.gnss_lon is not None:
        x, y = site.grid.to_pixels((recorded.gnss_lat, recorded.gnss_lon)).tolist()
        if (abs(np.subtract((x, y), centre(site.size))) < site.size).all():
            middle = x, y
    if recorded.height_m is not None and recorded.height_m > 0:
        pitch_deg = NADIR_DEG if recorded.pitch_deg is None else recorded.pitch_deg
        to_ground = ground_from_frame(picture.lens, pitch_deg) @ np.linalg.inv(view.from_frame)
        scale = scale_at(to_ground, centre(view.size)) * recorded.height_m / site.gsd_m
    if recorded.heading_deg is not None:
        angle = float(np.radians(recorded.heading_deg))
    return Hint(middle, scale, angle)
