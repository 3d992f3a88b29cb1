"""A frame's place on the built map's grid, before it is put into latitude and longitude."""

from dataclasses import dataclass
from typing import NamedTuple

from uavloc.arrays import Floats

RADIUS_95 = 2.45
"""Standard errors along an axis to the radius that holds 95% of a round normal distribution."""


class Plane(NamedTuple):
    """The ground under a frame: its elevation at the image centre, and its rise per metre along
    the grid's x and against its y (east and north, on a north-up map)."""

    elevation_m: float
    east: float
    north: float


@dataclass(frozen=True, slots=True, eq=False)
class Placement:
    """`sigma` is the standard error of the centre in grid pixels. Tracked frames have no method."""

    grid_from_frame: Floats
    sigma: float
    method: str = ""
    score: float | None = None
    inliers: int | None = None
    plane: Plane | None = None
    taper_sigma: float = 0.0
    """As in `Fit`: large where little of the frame lies on the map."""


Outcome = Placement | str
"""A place, or the reason that there is none."""
