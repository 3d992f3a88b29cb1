"""The camera behind a placement, when its focal length is known."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uavloc.arrays import Floats
from uavloc.flights.recorded import Recorded
from uavloc.geometry.camera import Camera, camera_from_world
from uavloc.geometry.homography import centre, corners, transform, translation
from uavloc.geometry.resection import (
    ATTITUDE,
    POSITION,
    SLOPE,
    over_level_ground,
    project,
    resect,
)
from uavloc.maps.store.map import Map
from uavloc.track.placement import Placement, Plane

# Standard errors. Gimbals hold about a degree. Ground is level to 3 degrees as far as a camera
# without one can tell; with one, the image shows the slope and the prior need only be loose.
_GIMBAL_DEG = 1.0
_SLOPE_ASSUMED, _SLOPE_LOOSE, _SLOPE_MAPPED = 0.05, 0.1, 0.004
# A focal length or a gimbal is off by a few percent throughout a flight, and so is the distance
# from the camera to the ground that an oblique view shows.
_OFFSET_BIAS = 0.04
# Steeper than this, and it is the recorded pitch that is wrong.
_MAX_SLOPE = 0.3
_SAMPLES = np.stack(np.meshgrid(*[np.linspace(0.1, 0.9, 3)] * 2), axis=-1).reshape(-1, 2)
_FAR_NEARNESS = 0.7  # the search leaves out ground this far, so its homography is a guess there
_TIE_TOLERANCES = (6.0, 3.0, 2.0)  # in the ties' standard errors
_MIN_TIES = 30


def ground_from_grid(placement: Placement, camera: Camera, gsd_m: float) -> Floats:
    """To metres along x and against y, from the ground under the image centre."""
    origin = transform(placement.grid_from_frame, centre(camera.size))
    return np.diag([gsd_m, -gsd_m, 1]) @ translation(*-origin)


def solve_poses(
    placements: Sequence[Placement],
    cameras: Sequence[Camera],
    recorded: Sequence[Recorded],
    gsd_m: float,
) -> tuple[Floats, Floats]:
    """Each frame's `resection` solution in its own `ground_from_grid`, and its standard error."""
    pairs = list(zip(placements, cameras, strict=True))
    to_ground = np.array([ground_from_grid(p, c, gsd_m) @ p.grid_from_frame for p, c in pairs])
    matrices = np.array([camera.matrix for camera in cameras])
    pixels = _SAMPLES * np.array([camera.size for camera in cameras])[:, None]
    pixels = np.dstack([pixels, np.ones(pixels.shape[:2])])
    seen = pixels @ to_ground.transpose(0, 2, 1)
    near = seen[..., 2] / seen[:, len(_SAMPLES) // 2, 2:] > _FAR_NEARNESS
    ground = np.where(near[..., None], seen / seen[..., 2:], 0) * (1, 1, 0)
    rays = (pixels @ np.linalg.inv(matrices).transpose(0, 2, 1))[..., :2]

    start = over_level_ground(np.linalg.inv(to_ground @ matrices))
    sigma_m = np.array([placement.sigma for placement in placements]) * gsd_m
    weights = near * (np.linalg.norm(start[:, POSITION], axis=1) / sigma_m / 2)[:, None]
    priors = [_prior(r, p.plane) for r, p in zip(recorded, placements, strict=True)]
    solutions, errors = resect(start, ground, rays, weights, *np.swapaxes(priors, 0, 1))
    steep = np.hypot(*solutions[:, SLOPE].T) > _MAX_SLOPE
    if len(rows := np.flatnonzero(steep)):
        free = np.swapaxes(
            [_prior(Recorded(), placements[row].plane) for row in rows.tolist()], 0, 1
        )
        again = resect(start[rows], ground[rows], rays[rows], weights[rows], *free)
        solutions[rows], errors[rows] = again
    offsets = _OFFSET_BIAS * np.hypot(*solutions[:, :2].T)
    return solutions, np.sqrt(errors**2 + sigma_m**2 + offsets**2)


def _prior(recorded: Recorded, plane: Plane | None) -> Floats:
    """The expected solution, and how firmly each part of it is held."""
    expected, firmness = prior = np.zeros((2, 8))
    firmness[SLOPE] = 1 / _SLOPE_ASSUMED
    if plane is not None:
        expected[SLOPE], firmness[SLOPE] = plane[1:], 1 / _SLOPE_MAPPED
    elif recorded.pitch_deg is not None:
        expected[4:6] = recorded.pitch_deg, recorded.roll_deg or 0
        firmness[4:6], firmness[SLOPE] = 1 / _GIMBAL_DEG, 1 / _SLOPE_LOOSE
    return prior


def on_terrain(placement: Placement, ties: Floats, camera: Camera, site: Map) -> Placement:
    """Redo a placement with each tie (x, y in the frame; x, y on the grid) at its true height.

    The result is the homography of the plane that best fits the ground in view and passes through
    the point where the image centre meets the terrain.
    """
    from_grid = ground_from_grid(placement, camera, site.gsd_m)
    to_grid, elevations = np.linalg.inv(from_grid), site.elevation_m(ties[:, 2:])
    known = np.isfinite(elevations)
    if known.sum() < _MIN_TIES:
        return placement
    datum = float(np.median(elevations[known]))
    ground = np.column_stack([transform(from_grid, ties[:, 2:]), elevations - datum])[known]
    rays = transform(np.linalg.inv(camera.matrix), ties[known, :2])
    slope = np.linalg.lstsq(np.column_stack([ground[:, :2], np.ones(len(rays))]), ground[:, 2])[0]
    sloped = replace(placement, plane=Plane(datum, *slope[:2]))
    solution, _ = solve_poses([sloped], [camera], [Recorded()], site.gsd_m)
    solution[:, SLOPE] = 0
    solution[:, 2] += slope[2]
    noise = placement.sigma * site.gsd_m / np.linalg.norm(solution[0, POSITION])
    level = np.zeros((1, 8))
    level[:, SLOPE] = 1e6
    for tolerance in _TIE_TOLERANCES:
        misses = np.hypot(*(project(solution[0], ground) - rays).T) / noise
        weights = np.maximum(1 - (misses / tolerance) ** 2, 0) / noise
        if np.count_nonzero(weights) < _MIN_TIES:
            return placement
        solution, _ = resect(solution, ground[None], rays[None], weights[None], 0 * level, level)

    position, rotation = solution[0, POSITION], camera_from_world(*solution[0, ATTITUDE])
    sight = rotation.T @ np.linalg.solve(camera.matrix, [*corners(camera.size).mean(axis=0), 1])
    along = position + np.linspace(0.3, 3, 900)[:, None] * sight * position[2] / -sight[2]
    clearance = along[:, 2] + datum - site.elevation_m(transform(to_grid, along[:, :2]))
    if not (below := int(np.argmax(clearance < 0))):
        return placement
    share = clearance[below - 1] / (clearance[below - 1] - clearance[below])
    hit = along[below - 1] + np.nan_to_num(share) * (along[below] - along[below - 1])
    lift = np.array([[1, 0, 0], [0, 1, 0], [*slope[:2], hit[2] - slope[:2] @ hit[:2]]])
    lift[:, 2] -= position
    homography = to_grid @ np.linalg.inv(camera.matrix @ rotation @ lift)
    plane = Plane(datum + float(hit[2]), float(slope[0]), float(slope[1]))
    return replace(placement, grid_from_frame=homography, plane=plane)
