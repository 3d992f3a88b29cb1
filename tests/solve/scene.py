"""A flight's sightings and ties, computed from exact truth with no image."""

from dataclasses import dataclass

import numpy as np

from uavloc.runtime.tasks import finish
from uavloc.solve import model as m
from uavloc.solve.reconstruction import WINDOW, Reconstruction, adjust_together

USUAL_ZOOM = np.log(1.2)
CORNER = np.array([0.87, 0.49])


@dataclass
class Scene:
    states: np.ndarray
    shared: np.ndarray
    points: np.ndarray
    sightings: list
    rng: np.random.Generator


def hills(xy, height_m):
    return height_m * np.sin(xy[..., 0] / 90 + 1) * np.cos(xy[..., 1] / 70)


def scene(count=30, tilt_deg=45, bank_deg=0, turn_deg=6, hills_m=6, seed=0, told=None, **lens):
    """Keyframes 15 m apart at 100 m. `lens` sets shared values by name, such as FOCAL=0.2."""
    rng, shared, states = (
        np.random.default_rng(seed),
        np.zeros(m.SHARED),
        np.zeros((count, m.STATE)),
    )
    for name, value in lens.items():
        shared[getattr(m, name)] = value
    steps = np.arange(count)
    states[:, m.HEADING] = heading = np.radians(turn_deg * steps)
    states[:, :2] = np.cumsum(15 * np.column_stack([np.sin(heading), np.cos(heading)]), axis=0)
    states[:, m.Z], states[:, m.ZOOM], states[:, m.HEIGHT] = 100, USUAL_ZOOM, np.log(100)
    states[:, m.TILT] = np.radians(tilt_deg + rng.normal(0, 0.3, count))
    states[:, m.ROLL] = np.radians(bank_deg * np.sin(steps / 3) + rng.normal(0, 0.3, count))
    spots = rng.uniform(-1, 1, (count, 40, 2)) * CORNER
    points = np.vstack([m.on_plane(s, shared, seen) for s, seen in zip(states, spots, strict=True)])
    points[:, 2] = hills(points, hills_m) + rng.exponential(hills_m / 3 + 1e-9, len(points))
    sightings = []
    for number, state in enumerate(states):
        ids = np.arange(max(number - 2, 0) * 40, min(number + 3, count) * 40)
        seen = m.project(state, shared, points[ids]) + rng.normal(0, 0.001, (len(ids), 2))
        inside = (abs(seen) < CORNER).all(axis=1)
        said = m.Told(USUAL_ZOOM, **(told or {}))
        sightings.append(m.Sighting(ids[inside], seen[inside], np.ones(inside.sum()), said, 0.12))
    return Scene(states, shared, points, sightings, rng)


def tie(scene, station):
    truth = scene.points[station.ids, :2]
    station.ties[:, :2] = (
        truth + scene.rng.normal(0, 0.3, truth.shape) + scene.rng.normal(0, 0.2, 2)
    )
    station.ties[:, 2] = 0.5


def solved(scene, fixes=None, start_deg=5, terrain=None):
    """Grown as the loop grows it, from a first tilt that is `start_deg` off."""
    fixes = range(0, len(scene.states), 3) if fixes is None else fixes
    tilt = scene.states[0, m.TILT] + np.radians(start_deg)
    model = Reconstruction(0, scene.sightings[0], tilt)
    tie(scene, model.stations[0])
    model.anchor(terrain)
    for number, sighting in enumerate(scene.sightings[1:], 1):
        assert model.extend(number, sighting)
        if number in fixes:
            tie(scene, model.stations[number])
        model.adjust_end(number)
        if number == WINDOW:
            finish(model.try_shapes())
    adjust_together([model])
    return model


def states_of(model):
    return np.array([model.stations[number].state for number in sorted(model.stations)])


def camera_misses(scene, model):
    return np.hypot(*(states_of(model) - scene.states)[:, :2].T)
