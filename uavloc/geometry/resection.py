"""Where cameras were, from the ground points that they saw. Many cameras are solved at once.

A solution is a row of 8: east, north, up in metres; heading, pitch, roll in degrees; and the
ground's rise per metre east and north. Slope and tilt look alike in one image, and priors part
them: with a gimbal's angles the slope is found, and without them the ground is taken for level.
"""

import numpy as np

from uavloc.arrays import Floats
from uavloc.geometry.camera import attitudes, camera_from_world

POSITION, ATTITUDE, SLOPE = slice(0, 3), slice(3, 6), slice(6, 8)
_STEPS = np.array([1e-3] * 6 + [1e-5] * 2)  # for the numerical derivatives
_ROUNDS = 6


def over_level_ground(rays_from_ground: Floats) -> Floats:
    """Solutions (N, 8) in closed form, from homographies of east, north to x/z, y/z.

    The ground's origin must be in view.
    """
    columns = rays_from_ground * np.sign(rays_from_ground[:, 2:, 2:])
    left, sizes, right = np.linalg.svd(columns[:, :, :2], full_matrices=False)
    axes = left @ right
    rotation = np.dstack([axes, np.cross(axes[:, :, 0], axes[:, :, 1])])
    position = -np.einsum("nij,ni->nj", rotation, columns[:, :, 2] / sizes.mean(axis=1)[:, None])
    return np.column_stack([position, attitudes(rotation), np.zeros((len(columns), 2))])


def project(solutions: Floats, ground: Floats) -> Floats:
    """x/z, y/z (..., P, 2) of points (..., P, 3), each raised by the solution's slope."""
    points = ground - solutions[..., None, POSITION]
    points[..., 2] += (ground[..., :2] @ solutions[..., SLOPE, None])[..., 0]
    rotation = camera_from_world(*np.moveaxis(solutions[..., ATTITUDE], -1, 0))
    seen = points @ np.swapaxes(rotation, -1, -2)
    result: Floats = seen[..., :2] / seen[..., 2:]
    return result


def resect(
    start: Floats, ground: Floats, rays: Floats, weights: Floats, prior: Floats, firmness: Floats
) -> tuple[Floats, Floats]:
    """Gauss-Newton from `start`: the solutions, and the standard error of east and north.

    `ground` is (N, P, 3) and `rays` (N, P, 2). `weights` (N, P) and `firmness` (N, 8) are the
    inverse standard errors of the rays and of the `prior`.
    """
    solutions, nudges = start.copy(), np.vstack([np.zeros(8), np.diag(_STEPS)])
    held = firmness[:, None] ** 2 * np.eye(8) + 1e-9 * np.eye(8)
    for _ in range(_ROUNDS):
        seen = project(solutions[:, None] + nudges, ground[:, None])
        errors = ((seen - rays[:, None]) * weights[:, None, :, None]).reshape(len(seen), 9, -1)
        slopes = (errors[:, 1:] - errors[:, :1]) / _STEPS[:, None]
        information = slopes @ slopes.transpose(0, 2, 1) + held
        pull = slopes @ errors[:, 0, :, None] + held @ (solutions - prior)[..., None]
        step = np.linalg.solve(information, pull)[..., 0]
        solutions -= step
        if abs(step).max() < 0.02:
            break
    variances = np.einsum("nii->ni", np.linalg.inv(information))[:, :2]
    return solutions, np.sqrt(variances.max(axis=1))
