"""How well a view agrees with the map once the part that agrees best is left out."""

import cv2
import numpy as np

from uavloc.arrays import Floats
from uavloc.features.correlation import CELL_PX, significance
from uavloc.geometry.homography import transform
from uavloc.runtime.compiled import kernel

Pair = tuple[Floats, Floats]
"""The view's structure field and the map's, aligned."""

# A part is a rectangle of up to a share of one frame. A third holds an inset of a quarter with the
# cells along its rim. A smaller inset shows more clearly without a sixth, since a right view then
# keeps half as much again of its score. Each row is a share, and the weight of what is left.
_PARTS = ((1 / 3, 1.0), (1 / 6, 0.65))
# Where little of the view is on the map, the part is a share of this many times that.
_OVERLAPS = 1.5


def rest_score(fine: Pair, coarse: Pair, coarse_from_fine: Floats, frames: float) -> float:
    """The mean `significance` at the two resolutions, outside the best third of a frame."""
    agreement = _cell_sums(fine[0] * fine[1])
    overlap = agreement != 0
    shown = np.count_nonzero(_cell_sums(abs(fine[0])))
    cells = min(shown / frames, _OVERLAPS * np.count_nonzero(overlap))
    totals, areas = (np.asarray(cv2.integral(c.astype(np.float64))) for c in (agreement, overlap))
    scores = []
    for share, weight in _PARTS:
        top, bottom, left, right = _best_rectangle(totals, areas, share * cells)
        part = np.array([[left, top], [right, bottom]]) * CELL_PX - 0.5
        both = _outside(fine, part) + _outside(coarse, transform(coarse_from_fine, part))
        scores.append(weight * both / 2)
    return min(scores)


def _outside(fields: Pair, part: Floats) -> float:
    """The significance of the pixels that a rectangle, given by two corners, does not touch."""
    left, top = np.maximum(np.floor(part[0] + 0.5), 0).astype(int)
    right, bottom = np.maximum(np.ceil(part[1] + 0.5), 0).astype(int)
    rest = fields[0].copy()
    rest[top:bottom, left:right] = 0
    return significance(rest, fields[1])


def _cell_sums(field: Floats) -> Floats:
    rows, columns = (side // CELL_PX for side in field.shape[:2])
    sums: Floats = field.reshape(rows, CELL_PX, -1).sum(axis=1).reshape(rows, columns, -1).sum(2)
    return sums


@kernel
def _best_rectangle(totals: Floats, areas: Floats, most: float) -> tuple[int, int, int, int]:
    """Top, bottom, left and right of the largest total within an area, from integral images."""
    rows, columns = totals.shape
    best, found = -np.inf, (0, 0, 0, 0)
    for top in range(rows):
        for bottom in range(top + 1, rows):
            total, area = totals[bottom] - totals[top], areas[bottom] - areas[top]
            for left in range(columns):
                for right in range(left + 1, columns):
                    if area[right] - area[left] > most:
                        break
                    if total[right] - total[left] > best:
                        best, found = total[right] - total[left], (top, bottom, left, right)
    return found
