"""Whether filtered matches show a target, and where (Ruan et al. 2015, section 5).

The paper clusters the matched points, whose spread depends on the size of the target. Here each
match first says where the target's centre would be, by the invariant factors, and those cluster.
"""

from dataclasses import dataclass

import numpy as np

from uavloc.arrays import Floats, Indices, Mask, Size
from uavloc.filters.invariant_factor import common_factors, invariant_factors
from uavloc.filters.points import SAME_SPOT, Complex, distinct, nearest
from uavloc.geometry.fitting import is_sound, robust_homography
from uavloc.geometry.homography import centre, similarity
from uavloc.geometry.matches import Matches
from uavloc.settings.filters import FilterSettings

# A match is scattered unless this many others lie near it on the target and name the same centre,
# both in radii of the target. Under perspective, votes from afar drift apart.
_COMPANIONS = 3
_NEAR = 0.3
_SAME_CENTRE = 0.06
# Two clumps of keypoints matched at random also name one centre. So votes must lie closer together
# than this share of their matches' distance, among so many nearest.
_DRIFT = 0.35
_ASKED = 12
_MEDOID_SAMPLE = 500
_FIT_TOLERANCE = 0.01  # of the target's radius in the image: a few pixels
# Looser than for a drone's frame: a target may be seen 70 degrees from its normal.
_STRETCH = 4.0
_TAPER = 8.0


@dataclass(frozen=True)
class Sighting:
    """The target in an image, and the evidence for it."""

    image_from_target: Floats
    scale: float
    rotation_deg: float
    matches: int
    spread: float
    """Mean distance of the clustered matches' votes to their medoid, in radii of the target."""


def find_target(matches: Matches, size: Size, settings: FilterSettings) -> Sighting | None:
    """`matches` run from a target of this `size` to an image, and have passed a filter."""
    factors = invariant_factors(matches, settings.invariant_factor)
    if not factors.keep.any():
        return None
    radius = float(np.hypot(*size)) / 2
    turn = factors.scale * np.exp(1j * np.radians(factors.rotation_deg))
    on_target = (matches.query_xy - centre(size)) @ np.array([1, 1j]) / radius
    in_image = matches.target_xy @ np.array([1, 1j]) / (turn * radius)
    votes = in_image - on_target

    # Many keypoints can choose one and the same partner, and are then one witness.
    rows = distinct(in_image, distinct(on_target, np.arange(len(matches)), SAME_SPOT), SAME_SPOT)
    rows = rows[_accompanied(on_target[rows], votes[rows])]
    if len(rows) < settings.pairs.min_matches:
        return None
    distances = abs(votes[rows] - _medoid(votes[rows]))
    rows, distances = rows[distances <= 1], distances[distances <= 1]  # the rest: another copy
    if len(rows) < settings.pairs.min_matches or distances.mean() > settings.pairs.max_spread:
        return None
    return _sighting(matches, rows, size, float(distances.mean()))


def _accompanied(on_target: Complex, votes: Complex) -> Mask:
    points = np.stack([on_target / _NEAR, votes / _SAME_CENTRE], axis=1)
    others, distances = nearest(points, points, _ASKED + 1)
    apart = abs(on_target[others] - on_target[:, None])
    agree = abs(votes[others] - votes[:, None]) < _DRIFT * apart
    result: Mask = (agree & (distances <= 1)).sum(axis=1) >= _COMPANIONS
    return result


def _medoid(points: Complex) -> complex:
    sample = points[:: len(points) // _MEDOID_SAMPLE + 1]
    return complex(sample[abs(sample[:, None] - sample).sum(axis=1).argmin()])


def _sighting(matches: Matches, rows: Indices, size: Size, spread: float) -> Sighting:
    cluster = matches[rows]
    scale, rotation_deg = common_factors(cluster)
    tolerance = _FIT_TOLERANCE * scale * float(np.hypot(*size)) / 2
    placed, inliers = robust_homography(cluster.query_xy, cluster.target_xy, tolerance)
    if not (inliers.mean() > 0.5 and is_sound(placed, size, _STRETCH, _TAPER)):
        middles = (xy.mean(axis=0) for xy in (cluster.query_xy, cluster.target_xy))
        placed = similarity(scale, float(np.radians(rotation_deg)), *middles)
    return Sighting(placed, scale, rotation_deg, len(rows), spread)
