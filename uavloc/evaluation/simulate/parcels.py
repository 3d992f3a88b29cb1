"""The plan of a generated landscape: land cut into parcels by winding roads and hedges."""

from dataclasses import dataclass

import numpy as np

from uavloc.arrays import Floats

_PARCEL_SIDE_M = (55, 150)  # cutting stops below a side drawn from this range
_ROAD_EVERY_M = 250  # a cut through land wider than this is a road
_STEP_M = 6  # between the vertices of a bent line


@dataclass(frozen=True)
class Parcels:
    """Outlines and lines as (N, 2) metres from the top left. Roads come widest first."""

    fields: list[Floats]
    roads: list[Floats]
    hedges: list[Floats]


def cut_parcels(side_m: float, rng: np.random.Generator) -> Parcels:
    """Split a square again and again across its longer extent, then bend the whole of it."""
    waves = rng.normal(0, 1 / 110, (2, 6))
    phases, sways = rng.uniform(0, 2 * np.pi, 6), rng.normal(0, 7, (6, 2))

    def bent(points: Floats) -> Floats:
        along = np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
        stops = np.union1d(np.arange(0, along[-1], _STEP_M), along)
        dense = np.column_stack([np.interp(stops, along, axis) for axis in points.T])
        return np.asarray(dense + np.sin(dense @ waves + phases) @ sways)

    parcels = Parcels([], [], [])
    square = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]]) * (side_m + 160) - 80
    queue = [(square, rng.uniform(0.2, 1.3))]
    while queue:
        polygon, grain = queue.pop(0)
        axes = np.array([[np.cos(grain), np.sin(grain)], [-np.sin(grain), np.cos(grain)]])
        spans = polygon @ axes.T
        longer = int(np.ptp(spans, axis=0).argmax())
        low, high = spans[:, longer].min(), spans[:, longer].max()
        if high - low < rng.uniform(*_PARCEL_SIDE_M):
            parcels.fields.append(bent(np.vstack([polygon, polygon[:1]])))
            continue
        beyond = spans[:, longer] - (low + (high - low) * rng.uniform(0.35, 0.65))
        halves, cut = _split(polygon, beyond)
        is_road = high - low > _ROAD_EVERY_M * rng.uniform(1, 1.6)
        (parcels.roads if is_road else parcels.hedges).append(bent(cut))
        queue += [(half, grain + rng.normal(0, 0.2 if is_road else 0.06)) for half in halves]
    return parcels


def _split(polygon: Floats, beyond: Floats) -> tuple[list[Floats], Floats]:
    """A convex polygon's parts on the two sides of a line, and the cut between them."""
    sides: tuple[list[Floats], list[Floats]] = ([], [])
    cut = []
    for this, following in enumerate(np.roll(np.arange(len(polygon)), -1)):
        sides[int(beyond[this] > 0)].append(polygon[this])
        if (beyond[this] > 0) != (beyond[following] > 0):
            share = beyond[this] / (beyond[this] - beyond[following])
            cut.append(polygon[this] + share * (polygon[following] - polygon[this]))
            for side in sides:
                side.append(cut[-1])
    return [np.array(side) for side in sides], np.array(cut)
