"""The homographies of many placed frames, applied all at once."""

from collections.abc import Sequence

import numpy as np

from uavloc.arrays import Floats, Indices
from uavloc.track.fix import Fix


class Placements:
    """Placed frames of one track. One call here costs less than five calls on single fixes."""

    def __init__(self, fixes: Sequence[Fix]) -> None:
        assert fixes[0].georeference is not None
        self._georeference = fixes[0].georeference
        self.homographies = np.array([fix.homography for fix in fixes])
        self.sizes = np.array([fix.size for fix in fixes], float)
        self.middles = (self.sizes - 1) / 2

    def to_lat_lon(self, pixels: Floats, owners: Indices | slice = slice(None)) -> Floats:
        """Undistorted pixels (N, 2), one of each frame or of the frames numbered in `owners`."""
        matrices = self.homographies[owners]
        mapped = np.einsum("nij,nj->ni", matrices[:, :, :2], pixels) + matrices[:, :, 2]
        return self._georeference.to_lat_lon(mapped[:, :2] / mapped[:, 2:])

    def beside_middle(self, x: float, y: float) -> Floats:
        """The latitude and longitude of the pixel this far from each frame's centre."""
        return self.to_lat_lon(np.add(self.middles, (x, y)))
