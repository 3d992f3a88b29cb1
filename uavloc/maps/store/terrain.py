"""Ground elevations kept with a map."""

from dataclasses import dataclass

import numpy as np

from uavloc.arrays import Floats
from uavloc.geometry.georeference import Georeference

TERRAIN = "terrain.npy"


@dataclass(frozen=True)
class Terrain:
    """Metres, NaN where unknown, on the elevation model's own grid."""

    elevation_m: Floats
    georeference: Georeference

    def at(self, pixels: Floats) -> Floats:
        """Bilinear, at (..., 2) of the terrain's pixels; NaN off it and beside its voids."""
        last = np.array(self.elevation_m.shape[::-1]) - 1
        inside = ((pixels >= -0.5) & (pixels <= last + 0.5)).all(axis=-1)
        xy = np.where(inside[..., None], pixels, 0).clip(0, last)
        (x0, y0), (x1, y1) = (np.moveaxis(it(xy).astype(int), -1, 0) for it in (np.floor, np.ceil))
        across, down = xy[..., 0] - x0, xy[..., 1] - y0
        z = np.asarray(self.elevation_m)
        top, bottom = (z[y, x0] * (1 - across) + z[y, x1] * across for y in (y0, y1))
        return np.where(inside, top * (1 - down) + bottom * down, np.nan)
