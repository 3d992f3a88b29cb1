"""Where cameras were, from points whose places are known. Many are solved at once."""

from collections.abc import Sequence

import numpy as np

from uavloc.arrays import Floats, Indices
from uavloc.solve import residuals as r
from uavloc.solve.model import HEADING, HEIGHT, ZOOM, Z, rays, rotations

# How far a camera is expected to be from its start: in flying heights, radians and log zoom.
_FREEDOM = np.array([1, 1, 1, 1, 0.2, 0.2, 0.05])
_ROBUST_ROUNDS = 3


def resect(
    starts: Floats,
    shared: Floats,
    owners: Indices,
    seen: Floats,
    ground: Floats,
    sigmas: Sequence[float],
    zoom_sigma: Floats | float = _FREEDOM[ZOOM],
) -> tuple[Floats, Floats]:
    """The states (K, STATE) that see each `ground` point at `seen` from the camera in `owners`,
    and the covariance (K, 7, 7) of their pose and zoom.

    There is one step for each of `sigmas`, the error of a sighting: large ones forgive a poor
    start. The ground plane stays where it was.
    """
    states, ground = starts.copy(), np.ascontiguousarray(ground)
    sightings = np.zeros((len(seen), r.SIGHTING))
    sightings[:, r.U : r.V + 1] = seen
    freedom = np.tile(_FREEDOM, (len(states), 1))
    freedom[:, : Z + 1] *= np.exp(starts[:, HEIGHT, None])
    freedom[:, ZOOM] = zoom_sigma
    held = np.eye(ZOOM + 1) / freedom[:, None] ** 2
    for sigma in sigmas:
        sightings[:, r.IMAGE_WEIGHT] = 1 / sigma
        normals = np.zeros((len(states), ZOOM + 1, ZOOM + 2))
        r.accumulate_poses(states, rotations(states), shared, ground, owners, sightings, normals)
        covariances = np.linalg.inv(normals[..., :-1] + held)
        pull = normals[..., -1] + (states - starts)[:, : ZOOM + 1] / freedom**2
        states[:, : ZOOM + 1] -= (covariances @ pull[..., None])[..., 0]
    return _over_same_plane(starts, states), covariances


def slid(state: Floats, shared: Floats, seen: Floats, ground: Floats) -> Floats:
    """The camera moved and turned, its tilt kept, until it sees these points about there.

    It is in closed form, so it starts a resection after any change of heading.
    """
    directions = rays(state, shared, seen)
    runs = (directions[:, :2] @ [1, 1j]) / np.maximum(-directions[:, 2], 0.1)
    places, weights = ground[:, :2] @ [1, 1j], 1 / (1 + abs(runs) ** 2) ** 2
    for _ in range(_ROBUST_ROUNDS):
        run, place = (np.average(z, weights=weights) for z in (runs, places))
        spread = weights * (runs - run).conj()
        factor = spread @ (places - place) / (spread @ (runs - run) + 1e-12)
        misses = abs(place + factor * (runs - run) - places)
        weights = 1 / (misses**2 + np.median(misses) ** 2 + 1e-12)
    below, moved = place - factor * run, state.copy()
    moved[: Z + 1] = below.real, below.imag, np.median(ground[:, Z]) + abs(factor)
    moved[HEADING] -= np.angle(factor)
    moved[HEIGHT : HEIGHT + 3] = np.log(abs(factor) + 1e-9), 0, 0
    return moved


def _over_same_plane(before: Floats, after: Floats) -> Floats:
    move, height = (after - before)[:, : Z + 1], np.exp(before[:, HEIGHT])
    rise = move[:, Z] - (move[:, :Z] * before[:, HEIGHT + 1 : HEIGHT + 3]).sum(axis=1)
    after[:, HEIGHT] = np.log(np.maximum(height + rise, height / 10))
    return after
