"""IPLV's choice of neighbours by their confidence-distance ratio, CDR (Shen et al. 2022)."""

from dataclasses import dataclass

import numpy as np

from uavloc.arrays import Floats, Indices, Mask
from uavloc.filters.points import SAME_SPOT, Complex, distinct, nearest, squared

_TINY = 1e-24


@dataclass(frozen=True)
class Neighbours:
    """(k, n) arrays for n matches: their neighbours' rows and offsets, and which of them count."""

    rows: Indices
    query: Complex
    target: Complex
    counted: Mask


def joint_neighbours(
    query: Complex,
    target: Complex,
    asking: Indices,
    pool: Indices,
    confidence: Floats,
    candidates: int,
    count: int,
) -> Neighbours:
    """The best `count` of the `candidates` in `pool` that are nearest in both images at once.

    Both images are in RMS radii of the query. A detector repeats locations, and matches at one
    spot would vouch for each other: a repeat counts once, and never for its own spot.
    """
    points = np.stack([query, target], axis=1)
    pool = distinct(points, pool, SAME_SPOT)
    found, distances = nearest(points[pool], points[asking], candidates + 1)
    merit = confidence[pool].take(found) * (distances > SAME_SPOT**2) / (distances + _TINY)
    rows = pool.take(_best(found, merit, count))
    to_query, to_target = query.take(rows) - query[asking], target.take(rows) - target[asking]
    apart = np.minimum(squared(to_query), squared(to_target)) > SAME_SPOT**2
    return Neighbours(rows, to_query, to_target, apart)


def each_image_neighbours(
    query: Complex,
    target: Complex,
    asking: Indices,
    pool: Indices,
    confidence: Floats,
    candidates: int,
    count: int,
) -> Neighbours:
    """As in the authors' program: one list from each image, so a neighbour may count twice."""
    lists, merits = [], []
    for points in (query, target):
        rows = pool[nearest(points[pool], points[asking], candidates + 1)[0]]
        distances = squared(points[rows] - points[asking, None])
        lists.append(rows)
        merits.append(confidence[rows] * (rows != asking[:, None]) / (distances + _TINY))
    rows = _best(np.hstack(lists), np.hstack(merits), count)
    return Neighbours(
        rows, query[rows] - query[asking], target[rows] - target[asking], rows != asking
    )


def _best(rows: Indices, merit: Floats, count: int) -> Indices:
    """(count, n): from each of n rows, the entries of the highest merit."""
    chosen = np.argsort(-merit, axis=1)[:, :count].T
    return rows.take(np.add(chosen, np.arange(0, rows.size, rows.shape[1]), order="C"))
