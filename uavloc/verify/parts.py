"""The part of a view that agrees best with the map, so that the rest can be judged alone."""

import cv2
import numpy as np

from uavloc.arrays import Floats
from uavloc.features.correlation import CELL_PX
from uavloc.runtime.compiled import kernel

# The part is a rectangle of up to this share of one frame, which holds an inset of a quarter with
# the cells along its rim. Where little of the view is on the map, it is this share of that.
_SHARE_OF_FRAME, _SHARE_OF_OVERLAP = 1 / 3, 0.5


def best_part(ours: Floats, theirs: Floats, frames: float) -> Floats:
    """The rectangle where two aligned fields agree most: its two outer corners, in their pixels."""
    agreement = _cell_sums(ours * theirs)
    overlap = agreement != 0
    shown = np.count_nonzero(_cell_sums(abs(ours)))
    most = min(_SHARE_OF_FRAME * shown / frames, _SHARE_OF_OVERLAP * np.count_nonzero(overlap))
    totals, areas = (
        np.asarray(cv2.integral(cells.astype(np.float64))) for cells in (agreement, overlap)
    )
    top, bottom, left, right = _best_rectangle(totals, areas, most)
    corners: Floats = np.array([[left, top], [right, bottom]]) * CELL_PX - 0.5
    return corners


def without(field: Floats, part: Floats) -> Floats:
    """A copy of the field that is empty in every pixel that the rectangle touches."""
    left, top = np.maximum(np.floor(part[0] + 0.5), 0).astype(int)
    right, bottom = np.maximum(np.ceil(part[1] + 0.5), 0).astype(int)
    rest = field.copy()
    rest[top:bottom, left:right] = 0
    return rest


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
