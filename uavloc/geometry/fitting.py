"""Homographies from point pairs, no more complex than the points support."""

from dataclasses import dataclass

import cv2
import numpy as np

from uavloc.geometry.arrays import Floats, Mask, Size
from uavloc.geometry.homography import centre, corners, jacobian, similarity, transform

# What is expected of a view that should be square-on to the ground: the spread of its stretch
# and shear, and of its change of scale from the middle to the edge. 7 degrees of tilt gives these.
_STRETCH = 0.03
_PERSPECTIVE = 0.08
_PRIOR = np.zeros((4, 8))
_PRIOR[0, [0, 4]] = 1 / _STRETCH, -1 / _STRETCH
_PRIOR[1, [1, 3]] = 1 / _STRETCH
_PRIOR[2, 6] = _PRIOR[3, 7] = 1 / _PERSPECTIVE
_PRIOR_INFORMATION = _PRIOR.T @ _PRIOR + 1e-6 * np.eye(8)


@dataclass(frozen=True)
class Fit:
    homography: Floats
    residuals: Floats
    """Of every pair, in target pixels."""
    centre_sigma: float
    """The standard error along an axis at the image centre, in target pixels."""


def fit_near_similarity(
    source: Floats,
    target: Floats,
    size: Size,
    start: Floats,
    tolerances: tuple[float, ...],
    noise: float = 1.0,
) -> Fit:
    """Refine `start` by reweighted least squares, held towards a similarity by a prior.

    Many well-spread pairs give a full homography, and a few in one corner a similarity. There is
    one round for each of `tolerances`, past which a pair has no weight. These and `noise`, the
    error of one pair, are in target pixels.
    """
    middle, reach = centre(size), max(size) / 2
    local = jacobian(start, middle)
    scale = float(np.sqrt(abs(np.linalg.det(local)))) * reach
    angle = float(np.arctan2(local[1, 0] - local[0, 1], local[0, 0] + local[1, 1]))
    to_unit = similarity(1 / reach, 0, middle, (0, 0))
    from_unit = similarity(scale, angle, (0, 0), transform(start, middle))
    u, w = transform(to_unit, source), transform(np.linalg.inv(from_unit), target)
    rows = np.zeros((len(u), 2, 8))
    rows[:, 0, :2] = rows[:, 1, 3:5] = u
    rows[:, 0, 2] = rows[:, 1, 5] = 1
    rows[:, :, 6:] = -w[:, :, None] * u[:, None, :]
    design, wanted = rows.reshape(-1, 8), (w - u).reshape(-1)

    homography, information = start, _PRIOR_INFORMATION
    for tolerance in tolerances:
        residuals = np.hypot(*(transform(homography, source) - target).T)
        weights = np.maximum(1 - (residuals / tolerance) ** 2, 0) ** 2 * (scale / noise) ** 2
        weighted = design.T * np.repeat(weights, 2)
        information = weighted @ design + _PRIOR_INFORMATION
        change = np.append(np.linalg.solve(information, weighted @ wanted), 0).reshape(3, 3)
        homography = from_unit @ (np.eye(3) + change) @ to_unit
    variance = np.diag(np.linalg.inv(information))[[2, 5]].max()
    residuals = np.hypot(*(transform(homography, source) - target).T)
    return Fit(homography, residuals, float(np.sqrt(variance)) * scale)


def robust_similarity(source: Floats, target: Floats, tolerance: float) -> tuple[Floats, Mask]:
    """By RANSAC. The mask is empty of inliers when there is none."""
    if len(source) >= 2:
        affine, inliers = cv2.estimateAffinePartial2D(
            source.astype(np.float32), target.astype(np.float32), ransacReprojThreshold=tolerance
        )
        if affine is not None and np.hypot(*affine[0, :2]) > 1e-6:
            return np.vstack([affine, [0, 0, 1]]), inliers.ravel().astype(bool)
    return np.eye(3), np.zeros(len(source), bool)


def robust_homography(source: Floats, target: Floats, tolerance: float) -> tuple[Floats, Mask]:
    """By RANSAC with local optimisation. The mask is empty of inliers when there is none."""
    if len(source) >= 4:
        homography, inliers = cv2.findHomography(source, target, cv2.USAC_DEFAULT, tolerance)
        if homography is not None:
            return homography, inliers.ravel().astype(bool)
    return np.eye(3), np.zeros(len(source), bool)


def is_sound(homography: Floats, size: Size, stretch: float = 1.6, taper: float = 3.0) -> bool:
    """False for a footprint that is folded, mirrored, or too stretched or tapered to be a view."""
    if not np.isfinite(homography).all():
        return False
    depths = corners(size) @ homography[2, :2] + homography[2, 2]
    if depths.min() * depths.max() <= 0 or abs(depths).max() > taper * abs(depths).min():
        return False
    local = jacobian(homography, centre(size))
    longest, shortest = np.linalg.svd(local, compute_uv=False)
    return bool(np.linalg.det(local) > 0 and longest < stretch * shortest)
