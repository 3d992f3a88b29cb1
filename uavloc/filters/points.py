"""Points as complex numbers, and their nearest neighbours."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from uavloc.geometry.arrays import Floats, Indices

Complex = NDArray[np.complexfloating[Any, Any]]
"""Points as x + iy, where a turn with a change of scale is one multiplication."""

# FLANN's single k-d tree is exact. Unlike SciPy's or a compiled one it adds nothing to start-up.
_EXACT_TREE: dict[str, Any] = {"algorithm": 4, "leaf_max_size": 24}
_EVERY_LEAF: dict[str, Any] = {"checks": -1}
# Large odd multipliers that fold a cell's coordinates into one 64-bit key.
_HASH = np.array([1, 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D, 0x14057B7EF767814F])
_SPACING_NEIGHBOURS = 4
_DENSEST_SHARE = 0.05


def centred(xy: Floats) -> Complex:
    points: Complex = xy[:, 0] + 1j * xy[:, 1]
    return points - points.mean()


def squared(points: Complex) -> Floats:
    """Squared lengths."""
    result: Floats = points.real * points.real + points.imag * points.imag
    return result


def nearest(k: int, pool: Indices, *planes: Complex) -> tuple[Indices, Floats]:
    """For every point, the k nearest in `pool` and their squared distances, nearest first.

    Distance is taken over all `planes` together. A point of the pool finds itself, and a pool of
    fewer than k gives fewer columns.
    """
    points = np.stack(planes, axis=1).astype(np.complex64).view(np.float32)
    members = points[pool]  # the tree borrows this memory
    tree = cv2.flann.Index(members, _EXACT_TREE)
    found, distances = tree.knnSearch(points, min(k, len(pool)), params=_EVERY_LEAF)
    return pool[found], np.asarray(distances, np.float32)


def distinct(rows: Indices, spot: float, *planes: Complex) -> Indices:
    """`rows` without those that repeat an earlier one, to within a cell of side `spot`."""
    cells = np.rint(np.stack(planes, axis=1)[rows].astype(complex).view(float) / spot)
    keys = cells.astype(np.int64) @ _HASH[: cells.shape[1]]
    return rows[np.unique(keys, return_index=True)[1]]


def scale_between(query: Complex, target: Complex, turn: Complex | None, order: Indices) -> float:
    """Roughly, target pixels per query pixel. `order` lists the likeliest matches first.

    The spread of the target's points would not do: on a large map that is the wrong matches'.
    """
    if turn is not None:
        return float(np.median(abs(turn[order[: len(order) // 4 + 1]]))) or 1.0
    return _closest_spacing(target) / _closest_spacing(query)


def _closest_spacing(points: Complex) -> float:
    """The distance between points where they lie densest, as right matches do on a map."""
    spots = np.unique(points)
    unit = float(spots.std())
    _, distances = nearest(_SPACING_NEIGHBOURS + 1, np.arange(len(spots)), spots / unit)
    return unit * float(np.sqrt(np.quantile(distances[:, -1], _DENSEST_SHARE))) or unit
