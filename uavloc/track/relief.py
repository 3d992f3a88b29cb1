"""The points on the ground that a flight's solution rests on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from uavloc.arrays import Floats, Indices
from uavloc.geometry.homography import transform
from uavloc.maps.store.map import Map
from uavloc.solve import model as m
from uavloc.solve.reconstruction import Reconstruction
from uavloc.track.fix import Fix
from uavloc.track.matches import grid_from_world

_MAX_MISS = 0.008  # half diagonals: two pixels of the tracker's


@dataclass(frozen=True, eq=False)
class Relief:
    """Points that two keyframes or more agree on.

    Positions are rows of latitude, longitude and height in metres. Heights are above the terrain
    model's datum if the map has one; otherwise each part of the flight has a datum of its own.
    """

    points: Floats = field(default_factory=lambda: np.zeros((0, 3)))
    keyframes: Indices = field(default_factory=lambda: np.zeros(0, int))
    """Their rows in the track."""
    parts: Indices = field(default_factory=lambda: np.zeros(0, int))
    """For each keyframe: those of one part are joined by image motion."""
    cameras: Floats = field(default_factory=lambda: np.zeros((0, 3)))
    """For each keyframe."""
    sightings: Indices = field(default_factory=lambda: np.zeros((0, 2), int))
    """Pairs of an index into `keyframes` and one into `points`."""


def relief_of(
    models: Sequence[Reconstruction], key_rows: Sequence[int], fixes: Sequence[Fix], site: Map
) -> Relief:
    """`key_rows` has each keyframe's place among the `fixes`."""
    chosen = [
        (part, key_rows[number], station, model.shared)
        for part, model in enumerate(models)
        for number, station in sorted(model.stations.items())
        if fixes[key_rows[number]].placed
    ]
    if not chosen:
        return Relief()
    agreed = [
        np.hypot(*(m.project(station.state, shared, station.ground) - station.seen).T) < _MAX_MISS
        for _, _, station, shared in chosen
    ]
    parts, rows, stations, _ = zip(*chosen, strict=True)
    points, sightings, count = [], [], 0
    for _, group in groupby(range(len(chosen)), parts.__getitem__):
        members = list(group)
        ids = np.concatenate([stations[index].ids[agreed[index]] for index in members])
        ids, views = np.unique(ids, return_counts=True)
        ids = ids[views > 1]
        ground = np.zeros((len(ids), 3))
        for index in members if len(ids) else ():
            station = stations[index]
            at = np.searchsorted(ids, station.ids) % len(ids)
            kept = agreed[index] & (ids[at] == station.ids)
            ground[at[kept]] = station.ground[kept]
            sightings.append(
                np.column_stack([np.full(kept.sum(), index), count + at[kept]]).astype(np.int32)
            )
        points.append(ground)
        count += len(ids)
    if not count:
        return Relief()

    def geographic(points: Floats) -> Floats:
        on_grid = transform(grid_from_world(site), points[:, :2])
        return np.column_stack([site.grid.to_lat_lon(on_grid), points[:, 2]])

    return Relief(
        geographic(np.vstack(points)),
        np.array(rows),
        np.array(parts),
        geographic(np.array([station.state[: m.Z + 1] for station in stations])),
        np.vstack(sightings),
    )
