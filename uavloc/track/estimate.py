"""A place carried along the image motion, with an error that grows as it goes."""

from dataclasses import dataclass, replace

import numpy as np

from uavloc.geometry.arrays import Floats, Size
from uavloc.geometry.homography import centre, scale_at, transform
from uavloc.locate.placement import RADIUS_95, Placement, Plane
from uavloc.track.odometry import Link

# Errors in scale and heading that a link adds, per span travelled, beyond what its fit shows.
_SKEW_PER_SPAN = 0.008
# A link is noisy where the ground is not flat, and there its plane changes from frame to frame.
_SKEW_PER_NOISE = 6.0
_GATE_SIGMAS, _GATE_SPANS = 4.0, 0.08


@dataclass(frozen=True, slots=True, eq=False)
class Estimate:
    """Where a frame of `size` lies. Lengths are in grid pixels."""

    grid_from_frame: Floats
    size: Size
    middle: Floats
    span: float
    sigma: float
    skew: float
    """The standard error of scale and heading: position error per unit travelled."""
    floor: float
    """The error of the fixes behind it, which averaging does not remove."""
    plane: Plane | None

    @classmethod
    def of(cls, fix: Placement, size: Size) -> "Estimate":
        homography, middle, span = _measured(fix.grid_from_frame, size)
        sigma = fix.sigma
        return cls(homography, size, middle, span, sigma, 2 * sigma / span, sigma, fix.plane)

    def carried(self, link: Link, size: Size) -> "Estimate":
        """To a frame of `size`, whose pixels the link takes to those of this one."""
        homography, middle, span = _measured(self.grid_from_frame @ link.homography, size)
        travelled = float(np.hypot(*(middle - self.middle)))
        noise = link.sigma * span / (size[0] * size[1]) ** 0.5
        sigma = (self.sigma**2 + noise**2) ** 0.5 + travelled * self.skew
        skew = (
            self.skew**2
            + (_SKEW_PER_NOISE * noise / span) ** 2
            + _SKEW_PER_SPAN**2 * travelled / span
        )
        return Estimate(homography, size, middle, span, sigma, skew**0.5, self.floor, self.plane)

    def agrees_with(self, other: "Estimate") -> bool:
        gate = _GATE_SIGMAS * np.hypot(self.sigma, other.sigma) + _GATE_SPANS * self.span
        return bool(np.hypot(*(self.middle - other.middle)) < gate)

    def drift_m(self, gsd_m: float) -> float:
        """How much wider its 95% radius is than that of the fixes behind it."""
        return RADIUS_95 * (self.sigma - self.floor) * gsd_m

    @property
    def placement(self) -> Placement:
        return Placement(self.grid_from_frame, self.sigma, plane=self.plane)


def fused(a: Estimate, b: Estimate) -> Estimate:
    """Two estimates of one frame, weighted by their variances."""
    share = a.sigma**2 / (a.sigma**2 + b.sigma**2)
    homography = a.grid_from_frame + share * (b.grid_from_frame - a.grid_from_frame)
    floor = a.floor + share * (b.floor - a.floor)
    sigma = max(b.sigma * share**0.5, min(floor, a.sigma, b.sigma))
    plane = a.plane or b.plane
    if a.plane and b.plane:
        plane = Plane(*np.average([a.plane, b.plane], axis=0, weights=[1 - share, share]).tolist())
    middle, skew = a.middle + share * (b.middle - a.middle), min(a.skew, b.skew)
    both = replace(a, grid_from_frame=homography, middle=middle, sigma=sigma, skew=skew)
    return replace(both, floor=floor, plane=plane)


def inverse(link: Link) -> Link:
    return Link(np.linalg.inv(link.homography), link.sigma)


def _measured(homography: Floats, size: Size) -> tuple[Floats, Floats, float]:
    """Scaled to a depth of 1 at the centre, so that homographies can be averaged."""
    middle = centre(size)
    homography = homography / (homography[2, :2] @ middle + homography[2, 2])
    span = scale_at(homography, middle) * (size[0] * size[1]) ** 0.5
    return homography, transform(homography, middle), span
