"""RFM-AD's samples, their distance, and a search under it that needs no N x N matrix."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from uavloc.arrays import Floats, Indices
from uavloc.filters.points import Complex, nearest

_BLOCK_CELLS = 1 << 17  # distances worked on at once: they stay in the processor's cache
# Candidates for each neighbour wanted: at first, and at most. Only ties in their thousands, or a
# sample far from all of its pool, can leave a list unproven at the larger figure.
_FIRST_WIDTH = 3
_LAST_WIDTH = 81
_ROUGH_SLACK = 1.0


@dataclass(frozen=True)
class Samples:
    """Each match as its two points and its motion (equation 1), in the units of the model."""

    query: Complex
    target: Complex
    motion: Complex
    gamma: float

    def __len__(self) -> int:
        return len(self.query)

    def distance(self, first: Indices, second: Indices) -> Floats:
        """Equations 2 and 3, between rows that broadcast together."""
        query, target, motion = (
            abs(column.take(first) - column.take(second))
            for column in (self.query, self.target, self.motion)
        )
        result: Floats = query + target + self._weight(np.minimum(query, target)) * motion
        return result

    def neighbours(
        self, asking: Indices, pool: Indices, k: int, *, rough: bool = False
    ) -> tuple[Indices, Floats]:
        """For each of `asking`, its k nearest in `pool` without itself, and their distances.

        With x, y, m the differences between two samples and w the least weight that they can have,
        the distance is at least that between the points (x + y, w m). A tree over those gives
        candidates, and more are fetched until the next is proven too far. `rough` skips the proof.
        """
        rows, distances = np.zeros((len(asking), k), int), np.zeros((len(asking), k))
        pending, width, weight = np.arange(len(asking)), _FIRST_WIDTH * k, 1 + 0.8 * self.gamma
        while len(pending):
            points = np.stack([self.query + self.target, weight * self.motion], axis=1)
            reach = np.zeros(len(asking))
            # Each batch builds a tree, so a batch is never much smaller than the pool.
            for batch in blocks(pending, width, max(_BLOCK_CELLS, 16 * len(pool))):
                own = asking[batch]
                found, bound = nearest(points[pool], points[own], width, _ROUGH_SLACK * rough)
                rows[batch], distances[batch] = self._nearest_among(own, pool[found], k)
                reach[batch] = np.sqrt(bound[:, -1])
            if rough or width >= min(len(pool), _LAST_WIDTH * k):
                break
            worst = distances[pending].max(axis=1)
            least_weight = self._weight(worst / 2)
            unproven = worst > reach[pending] * np.minimum(least_weight / weight, 1)
            pending, width = pending[unproven], _FIRST_WIDTH * width
            weight = float(np.median(least_weight[unproven])) if len(pending) else weight
        return rows, distances

    def _nearest_among(self, own: Indices, candidates: Indices, k: int) -> tuple[Indices, Floats]:
        distances = self.distance(own[:, None], candidates)
        distances[candidates == own[:, None]] = np.inf
        best = np.argpartition(distances, k - 1, axis=1)[:, :k]
        return np.take_along_axis(candidates, best, 1), np.take_along_axis(distances, best, 1)

    def _weight(self, apart: Floats) -> Floats:
        result: Floats = 1 + self.gamma * np.exp(-apart)
        return result


def blocks(rows: Indices, cells_each: int, cells: int = _BLOCK_CELLS) -> Iterator[Indices]:
    """`rows` in runs of about `cells` cells, so that memory does not grow with their product."""
    step = max(cells // cells_each, 1)
    return (rows[start : start + step] for start in range(0, len(rows), step))
