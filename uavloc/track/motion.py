"""Image motion between two frames: by optical flow when it is small, else by matched keypoints."""

import cv2
import numpy as np

from uavloc.arrays import Floats, Image, Mask, Size, size_of
from uavloc.features.keypoints import Features
from uavloc.features.matching import match_features
from uavloc.features.sift import root_sift
from uavloc.features.view import resized
from uavloc.filters import filter_matches
from uavloc.geometry.fitting import Fit, fit_near_similarity, is_sound, robust_homography
from uavloc.geometry.homography import centre, resizing, transform

INLIER_PX = 2.0
MIN_POINTS = 12
_GRID = (8, 6)
_CORNERS_PER_CELL = 2
_CORNER_STRENGTH = 1e-4  # the smaller eigenvalue; about a contrast of 4 grey levels
_WINDOW, _LEVELS = (13, 13), 3
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02)
_MAX_FLOW_ERROR = 25  # mean grey difference over the window
_KEYPOINT_SIDE_PX, _KEYPOINTS = 280, 500
# Logos and text keep to the rim. Motion that only the rim shows is theirs, not the ground's.
_INNER_SHARE, _MIN_INNER_POINTS = 0.7, 4
_MIN_LIKENESS = 0.2


def find_corners(grey: Image, avoid: Floats) -> Floats:
    """The best few in each cell of a grid, so that no one object owns them; none near `avoid`."""
    strength = cv2.cornerMinEigenVal(grey, 5)
    strength[strength < cv2.dilate(strength, np.ones((11, 11), np.uint8))] = 0
    for x, y in avoid.round().astype(int).tolist():
        cv2.circle(strength, (x, y), _WINDOW[0], 0, cv2.FILLED)
    rim = _WINDOW[0] // 2
    y, x = np.add(np.nonzero(strength[rim:-rim, rim:-rim] > _CORNER_STRENGTH), rim)
    cell = x * _GRID[0] // grey.shape[1] + y * _GRID[1] // grey.shape[0] * _GRID[0]
    order = np.lexsort((-strength[y, x], cell))
    rank = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
    chosen = order[rank < _CORNERS_PER_CELL]
    return np.array([x[chosen], y[chosen]], np.float32).T.copy()


def follow(before: Image, after: Image, points: Floats, expected: Floats) -> tuple[Floats, Mask]:
    """Lucas-Kanade: where the points went, starting from where `expected` moves them."""
    start = transform(expected, points).astype(np.float32)
    moved, status, error = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        points,
        start,
        winSize=_WINDOW,
        maxLevel=_LEVELS,
        criteria=_STOP,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    inside = ((moved > 1) & (moved < np.subtract(size_of(after), 2))).all(axis=1)
    return moved, inside & (status.ravel() == 1) & (error.ravel() < _MAX_FLOW_ERROR)


def fit_motion(later: Floats, earlier: Floats, size: Size) -> Fit | None:
    """The homography that takes the later points to the earlier, if it is the ground's."""
    if len(later) < MIN_POINTS:
        return None
    start, inliers = robust_homography(later, earlier, INLIER_PX)
    inner = (abs(later[inliers] - centre(size)) < _INNER_SHARE * centre(size)).all(axis=1)
    if inliers.sum() < MIN_POINTS or inner.sum() < _MIN_INNER_POINTS:
        return None
    fit = fit_near_similarity(later, earlier, size, start, (2 * INLIER_PX,), noise=0.3)
    return fit if is_sound(fit.homography, size, stretch=2.0, taper=4.0) else None


def keypoints(grey: Image) -> Features:
    small = resized(grey, min(_KEYPOINT_SIDE_PX / max(grey.shape), 1))
    found = root_sift(small, limit=_KEYPOINTS)
    xy = transform(resizing(size_of(small), size_of(grey)), found.xy)
    return Features(xy, found.size, found.angle, found.descriptors)


def match_motion(later: Features, earlier: Features, size: Size) -> Fit | None:
    matches = match_features(later, earlier)
    matches = matches[filter_matches(matches, "iplv")]
    return fit_motion(matches.query_xy, matches.target_xy, size)


def looks_alike(later: Image, earlier: Image, homography: Floats) -> bool:
    """Whether the two images show the same detail where the homography overlaps them."""
    flags, size = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR, size_of(later)
    moved = cv2.warpPerspective(earlier, homography, size, flags=flags, borderMode=1)
    shared = cv2.warpPerspective(np.ones_like(earlier), homography, size, flags=flags) > 0
    # Signs, so that a line of white text counts for no more than the area it covers.
    a, b = (
        np.sign(cv2.blur(i, (3, 3)).astype(np.int16) - cv2.blur(i, (25, 25)))[shared]
        for i in (later, moved)
    )
    return bool((a * b).sum() > _MIN_LIKENESS * np.count_nonzero(a * b))
