"""The filters that the papers compare with: RANSAC, MAGSAC++ and LPM."""

import cv2
import numpy as np

from uavloc.arrays import Floats, Indices, Mask
from uavloc.filters.points import Complex, centred, has_extent, nearest, squared
from uavloc.geometry.matches import Matches
from uavloc.settings.filters import HomographySettings, LpmSettings


def ransac(matches: Matches, settings: HomographySettings) -> Mask:
    return _homography_inliers(matches, settings, cv2.RANSAC)


def magsac(matches: Matches, settings: HomographySettings) -> Mask:
    return _homography_inliers(matches, settings, cv2.USAC_MAGSAC)


def _homography_inliers(matches: Matches, settings: HomographySettings, method: int) -> Mask:
    """None are kept where no homography is determined. OpenCV seeds every call alike."""
    if len(matches) >= 4 and has_extent(matches.query_xy) and has_extent(matches.target_xy):
        # OpenCV fits in single precision, which map coordinates would exhaust.
        query, target = (xy - xy.mean(axis=0) for xy in (matches.query_xy, matches.target_xy))
        fitted, inliers = cv2.findHomography(
            query,
            target,
            method,
            settings.threshold_px,
            maxIters=settings.iterations,
            confidence=settings.confidence,
        )
        if fitted is not None:
            return np.asarray(inliers, bool).ravel()
    return np.zeros(len(matches), bool)


def lpm(matches: Matches, settings: LpmSettings) -> Mask:
    """Locality preserving matching (Ma et al. 2019): a right match keeps its neighbours.

    Each round draws the neighbourhoods from the matches that the last one kept.
    """
    if not (has_extent(matches.query_xy) and has_extent(matches.target_xy)):
        return np.zeros(len(matches), bool)
    keep = np.ones(len(matches), bool)
    for most in settings.costs:
        keep = _lpm_cost(matches, np.flatnonzero(keep), settings) <= most
        if np.count_nonzero(keep) < 2 * max(settings.neighbours):
            break  # drawn from so few, any two lists would be much the same
    return keep


def _lpm_cost(matches: Matches, pool: Indices, settings: LpmSettings) -> Floats:
    """The share of a match's neighbours that are lost or move otherwise, over all list lengths."""
    lengths = [min(length, len(pool) - 1) for length in settings.neighbours]
    before, after = (
        _others(centred(xy), pool, max(lengths)) for xy in (matches.query_xy, matches.target_xy)
    )
    motion = (matches.target_xy - matches.query_xy) @ np.array([1, 1j])
    own, theirs = motion[:, None], motion[before]
    # The shorter length over the longer, times the cosine. Two matches at rest are alike.
    alike = (own * theirs.conj()).real >= settings.motion * np.maximum(
        squared(own), squared(theirs)
    )
    cost = np.zeros(len(matches))
    for length in lengths:
        kept = np.zeros((len(matches), length), bool)
        for column in after.T[:length]:
            kept |= before[:, :length] == column[:, None]
        cost += 1 - (kept & alike[:, :length]).mean(axis=1)
    return cost / len(lengths)


def _others(points: Complex, pool: Indices, k: int) -> Indices:
    """Each point's k nearest in the pool, without itself."""
    points = points / points.std()
    rows = pool[nearest(points[pool], points, k + 1)[0]]
    self_last = np.argsort(rows == np.arange(len(rows))[:, None], axis=1, kind="stable")
    return np.take_along_axis(rows, self_last[:, :k], 1)
