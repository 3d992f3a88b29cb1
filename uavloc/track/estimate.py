"""A place carried along the image motion, with an error that grows as it goes."""

import math
from dataclasses import dataclass

import numpy as np

from uavloc.arrays import Floats, Size
from uavloc.geometry.homography import centre, scale_at, transform, translation
from uavloc.track.odometry import Link
from uavloc.track.placement import RADIUS_95, Placement, Plane

# Errors in scale and heading that a link adds, per span travelled, beyond what its fit shows.
_SKEW_PER_SPAN = 0.008
# A link is noisy where the ground is not flat, and there its plane changes from frame to frame.
_SKEW_PER_NOISE = 6.0
# A wrong taper changes the scale by three times itself in a span; relief biases it as much again.
_BEND, _BEND_PER_TAPER, _BEND_PER_NOISE = 0.004, 6.0, 3.0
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
    bend: float
    """The standard error of the ground's tilt: scale error per span travelled."""
    floor: float
    """The error of the fixes behind it, which averaging does not remove."""
    plane: Plane | None

    @classmethod
    def of(cls, fix: Placement, size: Size) -> "Estimate":
        homography, middle, span = _measured(fix.grid_from_frame, size)
        sigma, skew, bend = (
            fix.sigma,
            2 * fix.sigma / span,
            _BEND + _BEND_PER_TAPER * fix.taper_sigma,
        )
        return cls(homography, size, middle, span, sigma, skew, bend, sigma, fix.plane)

    def carried(self, link: Link, size: Size) -> "Estimate":
        """To a frame of `size`, whose pixels the link takes to those of this one."""
        homography, middle, span = _measured(self.grid_from_frame @ link.homography, size)
        spans = float(np.hypot(*(middle - self.middle))) / span
        noise = link.sigma / (size[0] * size[1]) ** 0.5
        sigma = math.hypot(self.sigma, noise * span) + spans * span * (
            self.skew + self.bend * spans / 2
        )
        skew = math.hypot(self.skew, _SKEW_PER_NOISE * noise, _SKEW_PER_SPAN * spans**0.5)
        skew, bend = skew + self.bend * spans, math.hypot(self.bend, _BEND_PER_NOISE * noise)
        return Estimate(homography, size, middle, span, sigma, skew, bend, self.floor, self.plane)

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
    middle, floor = a.middle + share * (b.middle - a.middle), a.floor + share * (b.floor - a.floor)
    sigma = max(b.sigma * share**0.5, min(floor, a.sigma, b.sigma))
    # A frame that barely overlaps the map knows its place well and its shape badly.
    ours, theirs = a.skew**2 + a.bend**2, b.skew**2 + b.bend**2
    shape = ours / (ours + theirs)
    homography = a.grid_from_frame + shape * (b.grid_from_frame - a.grid_from_frame)
    homography = translation(*(share - shape) * (b.middle - a.middle)) @ homography
    skew, bend = a.skew + shape * (b.skew - a.skew), a.bend + shape * (b.bend - a.bend)
    plane = a.plane or b.plane
    if a.plane and b.plane:
        plane = Plane(*(p + share * (q - p) for p, q in zip(a.plane, b.plane, strict=True)))
    return Estimate(homography, a.size, middle, a.span, sigma, skew, bend, floor, plane)


def inverse(link: Link) -> Link:
    return Link(np.linalg.inv(link.homography), link.sigma)


def _measured(homography: Floats, size: Size) -> tuple[Floats, Floats, float]:
    """Scaled to a depth of 1 at the centre, so that homographies can be averaged."""
    middle = centre(size)
    homography = homography / (homography[2, :2] @ middle + homography[2, 2])
    span = scale_at(homography, middle) * (size[0] * size[1]) ** 0.5
    return homography, transform(homography, middle), span
