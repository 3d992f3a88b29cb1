"""From an accepted registration to where the map has any point of the view."""

from dataclasses import dataclass

import numpy as np

from uavloc.arrays import Floats
from uavloc.geometry.homography import scale_at, transform
from uavloc.verify.registration import Registration

# In the verifier's pixels. A patch is 24 wide and has a neighbour every 8.
_PATCH_REACH_PX, _AGREEING_PX = 9.0, 2.5
_AROUND_PX, _FEW, _LEAST_SUPPORT = 36.0, 5, 0.45  # the last is a share of the best part's
_WEAK_SCORE = 7.0
_MAP_SIGMA_PX = 0.45  # a map shows no place more finely than its pixels


@dataclass(frozen=True, eq=False)
class TieField:
    """The patches that agree with a registration: x, y in the view, and their miss on the grid."""

    grid_from_view: Floats
    patches: Floats
    reach: float
    """How far from a patch, in the view's pixels, its miss holds."""
    sigma: float
    """Of one tie, in grid pixels."""

    @classmethod
    def of(cls, found: Registration) -> "TieField":
        spots = found.ties[:, :2]
        misses = found.ties[:, 2:] - transform(found.grid_from_view, spots)
        agreeing = found.is_bent | (np.hypot(*misses.T) < _AGREEING_PX * found.pixel)
        view_px = found.pixel / scale_at(found.grid_from_view, spots.mean(axis=0))
        # Some agree anywhere by chance, and a strip may hold the map with one end alone.
        cells = np.rint(spots / (_AROUND_PX * view_px / 2))
        cells, own = np.unique(cells, axis=0, return_inverse=True)
        around = abs(cells[:, None] - cells).max(axis=2) <= 2
        support = (
            around
            @ np.bincount(own, found.is_bent | found.agreeing)
            / (around @ np.bincount(own) + _FEW)
        )
        agreeing &= support[own] >= _LEAST_SUPPORT * support.max()
        # Patches that disagree mean relief or change, which also moves those that agree.
        unexplained = 1 - found.inliers / max(found.patches, 1)
        sigma = np.hypot(found.pixel * (0.35 + 2 * unexplained**2), _MAP_SIGMA_PX)
        sigma *= 1 + (_WEAK_SCORE / found.score) ** 4  # often a hold on one part of the view
        patches = np.hstack([spots, misses])[agreeing].astype(np.float32)
        return cls(found.grid_from_view, patches, _PATCH_REACH_PX * view_px, float(sigma))

    def at(self, points: Floats) -> Floats:
        """For (N, 2) in the view: x, y on the grid, and a sigma, infinite off the patches."""
        squares = ((points[:, None].astype(np.float32) - self.patches[:, :2]) ** 2).sum(axis=2)
        weights = np.maximum(1 - squares / self.reach**2, 0)
        totals = weights.sum(axis=1)
        misses = weights @ self.patches[:, 2:] / np.maximum(totals, 1e-9)[:, None]
        sigmas = np.where(totals > 0, self.sigma, np.inf)
        return np.column_stack([transform(self.grid_from_view, points) + misses, sigmas])
