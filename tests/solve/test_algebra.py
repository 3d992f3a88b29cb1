"""The kernels against plain dense algebra and numerical derivatives."""

import numpy as np
import pytest

from tests.solve.scene import CORNER, scene
from uavloc.solve import model as m
from uavloc.solve import residuals as r
from uavloc.solve.banded import Factored, Normals
from uavloc.solve.resection import resect, slid

ODD_LENS = {"FOCAL": 0.2, "BARREL": 0.3, "ASPECT": 0.1, "STRETCH": 0.05, "SHEAR": -0.03}


def test_the_banded_solution_and_covariances_are_the_dense_ones():
    rng, stations, reach = np.random.default_rng(0), 7, 3
    size = stations * m.STATE
    jacobian = rng.normal(size=(600, size + m.SHARED))
    first = rng.integers(stations, size=600)[:, None]
    station = np.arange(size) // m.STATE
    jacobian[:, :size] *= (station >= first) & (station < first + reach)
    matrix, gradient = jacobian.T @ jacobian, rng.normal(size=size + m.SHARED)
    normals = Normals.empty(stations, reach)
    for d in range(reach * m.STATE):
        normals.band[: size - d, d] = np.diagonal(matrix[:size, :size], d)
    normals.border[:] = np.column_stack([matrix[:, size:], gradient])

    factored, inverse = Factored(normals), np.linalg.inv(matrix)
    assert factored.step() == pytest.approx(-inverse @ gradient)
    for number, covariance in enumerate(factored.covariances()):
        at = np.r_[number * m.STATE : (number + 1) * m.STATE, size : size + m.SHARED]
        assert covariance == pytest.approx(inverse[np.ix_(at, at)])


def test_the_gradient_is_that_of_the_loss():
    flight, rng = scene(3, bank_deg=20, LEAN_X=0.1, **ODD_LENS), np.random.default_rng(1)
    values = np.append(flight.states + rng.normal(0, 0.002, flight.states.shape), flight.shared)
    ids = set.intersection(*(set(sighting.ids) for sighting in flight.sightings))
    points = flight.points[sorted(ids)]
    table = np.zeros((len(points), 3, r.SIGHTING))
    for number, state in enumerate(flight.states):
        table[:, number, : r.V + 1] = m.project(state, flight.shared, points)
    table[..., r.TIE_X : r.TIE_Y + 1] = points[:, None, :2] + rng.normal(size=(len(points), 3, 2))
    weights = [r.IMAGE_WEIGHT, r.PLANE_WEIGHT, r.TIE_WEIGHT, r.TERRAIN_WEIGHT, r.SHARE, r.TIE_SHARE]
    table[..., weights], table[..., r.RAISED] = (300, 20, 1, 0.2, 0.5, 0.3), 4
    layout = np.arange(len(points) + 1) * 3, np.tile([0, 1, 2], len(points)), np.vstack(table)

    def settled(values):
        """The equations and the loss, with every point where it fits best."""
        states, normals = values[: -m.SHARED].reshape(3, -1), Normals.empty(3, 3)
        arguments = states, m.rotations(states), values[-m.SHARED :], points, *layout
        for _ in range(60):
            r.move_points(*arguments, 0 * values)
        return normals, r.accumulate(*arguments, *normals)

    gradient = settled(values)[0].border[:, -1]
    for index, step in enumerate(np.eye(len(values)) * 1e-6):
        slope = (settled(values + step)[1] - settled(values - step)[1]) / 2e-6
        assert gradient[index] == pytest.approx(slope, rel=2e-3, abs=2e-3), index


@pytest.mark.parametrize("tilt_deg", [0, 40, -40])
def test_rays_undo_the_projection(tilt_deg):
    flight = scene(2, tilt_deg, **ODD_LENS)
    state, seen = flight.states[1], np.random.default_rng(0).uniform(-1, 1, (50, 2)) * CORNER
    far = state[:3] + 80 * m.rays(state, flight.shared, seen)
    assert m.project(state, flight.shared, far) == pytest.approx(seen)


@pytest.mark.parametrize("turn_deg", [0, 100, 180])
def test_resection_finds_a_camera_after_any_turn_despite_wrong_points(turn_deg):
    flight = scene(5)
    truth, sighting = flight.states[2], flight.sightings[2]
    ground, start = flight.points[sighting.ids].copy(), truth.copy()
    ground[::6, :2] += 30
    start[: m.TILT + 1] += 40, -25, 30, np.radians(turn_deg), 0.1
    start = slid(start, flight.shared, sighting.seen, ground)
    owners, sigmas = 0 * sighting.ids, (0.1, 0.03, 0.01, 0.004, 0.002)
    (found,), _ = resect(start[None], flight.shared, owners, sighting.seen, ground, sigmas, 1e-4)
    assert found[:3] == pytest.approx(truth[:3], abs=0.5)
