"""Plane-to-plane maps as 3 x 3 matrices. Pixel centres are whole numbers."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from uavloc.arrays import Floats, Size


def transform(homography: Floats, points: ArrayLike) -> Floats:
    """Map points of shape (..., 2)."""
    mapped = np.asarray(points, float) @ homography[:, :2].T + homography[:, 2]
    result: Floats = mapped[..., :2] / mapped[..., 2:]
    return result


def translation(x: float, y: float) -> Floats:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def similarity(scale: float, angle_rad: float, source: ArrayLike, target: ArrayLike) -> Floats:
    """Scale and turn (x towards y) about `source`, and put that point on `target`."""
    cos, sin = scale * math.cos(angle_rad), scale * math.sin(angle_rad)
    (u, v), (x, y) = np.asarray(source).tolist(), np.asarray(target).tolist()
    return np.array(
        [[cos, -sin, x - cos * u + sin * v], [sin, cos, y - sin * u - cos * v], [0, 0, 1]]
    )


def scaling(x: float, y: float | None = None) -> Floats:
    """Pixels of an image to those of its copy enlarged by these factors."""
    y = x if y is None else y
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def resizing(source: Size, target: Size) -> Floats:
    """Pixels of an image of one size to those of its copy of another."""
    return scaling(target[0] / source[0], target[1] / source[1])


def centre(size: Size) -> Floats:
    return np.array([(size[0] - 1) / 2, (size[1] - 1) / 2])


def corners(size: Size) -> Floats:
    """An image's outer corners, clockwise from the top left."""
    right, bottom = size[0] - 0.5, size[1] - 0.5
    return np.array([[-0.5, -0.5], [right, -0.5], [right, bottom], [-0.5, bottom]])


def jacobian(homography: Floats, point: ArrayLike) -> Floats:
    """The 2 x 2 linear map that the homography amounts to around a point."""
    # In plain floats: this runs for every frame, and numpy's overhead would be most of its cost.
    (a, b, c), (d, e, f), (g, h, i) = homography.tolist()
    x, y = np.asarray(point).tolist()
    depth = (g * x + h * y + i) or np.nan
    u, v = (a * x + b * y + c) / depth, (d * x + e * y + f) / depth
    return np.array(
        [[(a - u * g) / depth, (b - u * h) / depth], [(d - v * g) / depth, (e - v * h) / depth]]
    )


def scale_at(homography: Floats, point: ArrayLike) -> float:
    """Target pixels per source pixel around a point."""
    (a, b), (c, d) = jacobian(homography, point).tolist()
    return math.sqrt(abs(a * d - b * c))


def angle_at(homography: Floats, point: ArrayLike) -> float:
    """The turn in radians, x towards y, around a point."""
    (a, b), (c, d) = jacobian(homography, point).tolist()
    return math.atan2(c - b, a + d)


def through(source: Floats, target: Floats) -> Floats:
    """The least-squares homography through four or more point pairs in general position."""
    # OpenCV fits in single precision, which map coordinates would exhaust.
    from_mean, to_mean = source.mean(axis=0), target.mean(axis=0)
    fitted, _ = cv2.findHomography(source - from_mean, target - to_mean)
    if fitted is None:
        raise np.linalg.LinAlgError("the points do not determine a homography")
    result: Floats = translation(*to_mean) @ fitted @ translation(*-from_mean)
    return result
