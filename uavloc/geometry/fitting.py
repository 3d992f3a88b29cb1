"""Homographies from point pairs, no more complex than the points support."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from uavloc.arrays import Floats, Mask, Size
from uavloc.geometry.homography import (
    angle_at,
    centre,
    jacobian,
    scale_at,
    similarity,
    transform,
)
from uavloc.runtime.compiled import kernel

# What is expected of a view that should be square-on to the ground: the spread of its stretch
# and shear, and of its change of scale from the middle to the edge. 7 degrees of tilt gives these.
_STRETCH = 0.03
_PERSPECTIVE = 0.08
_PRIOR = np.zeros((4, 8))
_PRIOR[0, [0, 4]] = 1 / _STRETCH, -1 / _STRETCH
_PRIOR[1, [1, 3]] = 1 / _STRETCH
_PRIOR[2, 6] = _PRIOR[3, 7] = 1 / _PERSPECTIVE
_PRIOR_INFORMATION = _PRIOR.T @ _PRIOR + 1e-6 * np.eye(8)
_IDENTITY = np.eye(3)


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
    scale, angle = scale_at(start, middle) * reach, angle_at(start, middle)
    origin, place = np.zeros(2), transform(start, middle)
    to_unit, into_unit = (
        similarity(1 / reach, 0, middle, origin),
        similarity(1 / scale, -angle, place, origin),
    )
    pairs = np.hstack([transform(to_unit, source), transform(into_unit, target)])
    model, residuals = (
        into_unit @ start @ similarity(reach, 0, origin, middle),
        np.empty(len(pairs)),
    )
    for tolerance in tolerances:
        information, pull = _normal_equations(pairs, model, tolerance / scale, residuals)
        information = information * (scale / noise) ** 2 + _PRIOR_INFORMATION
        covariance = np.linalg.inv(information)
        model = np.append(covariance @ pull * (scale / noise) ** 2, 0).reshape(3, 3) + _IDENTITY
    _normal_equations(pairs, model, 0.0, residuals)
    sigma = float(np.sqrt(max(covariance[2, 2], covariance[5, 5]))) * scale
    return Fit(similarity(scale, angle, origin, place) @ model @ to_unit, residuals * scale, sigma)


@kernel
def _normal_equations(
    pairs: Floats, model: Floats, tolerance: float, residuals: Floats
) -> tuple[Floats, Floats]:
    """For the model's difference from the identity, with Tukey's weights. Fills `residuals`."""
    information, pull, row = np.zeros((8, 8)), np.zeros(8), np.zeros(8)
    for i in range(len(pairs)):
        u, v, x, y = pairs[i, 0], pairs[i, 1], pairs[i, 2], pairs[i, 3]
        depth = model[2, 0] * u + model[2, 1] * v + model[2, 2]
        dx = (model[0, 0] * u + model[0, 1] * v + model[0, 2]) / depth - x
        dy = (model[1, 0] * u + model[1, 1] * v + model[1, 2]) / depth - y
        residuals[i] = np.sqrt(dx * dx + dy * dy)
        if not residuals[i] < tolerance:
            continue
        weight = (1 - (residuals[i] / tolerance) ** 2) ** 2
        for first, seen, moved in ((0, x, x - u), (3, y, y - v)):
            row[:] = 0
            row[first], row[first + 1], row[first + 2] = u, v, 1
            row[6], row[7] = -seen * u, -seen * v
            for j in range(8):
                pull[j] += weight * row[j] * moved
                for k in range(8):
                    information[j, k] += weight * row[j] * row[k]
    return information, pull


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
    g, h, i = homography[2].tolist()
    depths = [g * x + h * y + i for x in (0, size[0]) for y in (0, size[1])]
    if not min(depths) * max(depths) > 0 or max(map(abs, depths)) > taper * min(map(abs, depths)):
        return False
    (a, b), (c, d) = jacobian(homography, centre(size)).tolist()
    # The singular values are the sum and the difference of these; the second wins in a mirror.
    turning, flipping = math.hypot(a + d, c - b), math.hypot(a - d, c + b)
    return turning + flipping < stretch * (turning - flipping)
