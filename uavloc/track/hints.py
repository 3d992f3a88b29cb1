"""Where to look first. A hint orders a search; it never scores a place or lowers a threshold."""

import numpy as np

from uavloc.arrays import Floats
from uavloc.features.view import View
from uavloc.geometry.homography import centre, scale_at, transform
from uavloc.maps.store.map import Map
from uavloc.search.region import Hint
from uavloc.track.picture import Picture
from uavloc.track.rectification import NADIR_DEG, ground_from_frame


def hint_for(view: View, picture: Picture, site: Map, last: Floats | None) -> Hint:
    """From the recorded position, height and heading, or else from where the flight last was."""
    recorded, middle, scale, angle = picture.recorded, None, None, None
    if last is not None:
        before = last @ np.linalg.inv(view.from_frame)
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
