"""Compiled loops that follow rays down to a height field."""

import numpy as np

from uavloc.arrays import Floats
from uavloc.runtime.compiled import kernel

_TOUCH_M = 0.002  # a ray this near the surface has met it
_LEAST_STRIDE = 0.7  # in cells of the tile: only the tip of a corner can be stepped over
_BISECTIONS = 9  # of that stride, to a millimetre
_MOST_STEPS = 4000  # enough to graze a kilometre of tree tops


@kernel
def _bilinear(grid: Floats, x: float, y: float) -> float:
    """Beyond its edge, a grid keeps the edge's values."""
    rows, columns = grid.shape
    x, y = min(max(x, 0.0), columns - 1.001), min(max(y, 0.0), rows - 1.001)
    column, row = int(x), int(y)
    across, down = x - column, y - row
    top = grid[row, column] + across * (grid[row, column + 1] - grid[row, column])
    bottom = grid[row + 1, column] + across * (grid[row + 1, column + 1] - grid[row + 1, column])
    value: float = top + down * (bottom - top)
    return value


@kernel
def _tiled(tile: Floats, x: float, y: float) -> float:
    """The side of `tile` is a power of two."""
    last = len(tile) - 1
    value: float = tile[int(np.floor(y)) & last, int(np.floor(x)) & last]
    return value


@kernel
def heights_at(grid: Floats, xy: Floats) -> Floats:
    """Bilinear, at (N, 2) of the grid's cells."""
    heights = np.empty(len(xy))
    for point in range(len(xy)):
        heights[point] = _bilinear(grid, xy[point, 0], xy[point, 1])
    return heights


@kernel
def cast_rays(
    origin: Floats,
    runs: Floats,
    bare: Floats,
    standing: Floats,
    scales: tuple[float, float],
    limits: tuple[float, float, float],
    clear: Floats,
) -> Floats:
    """(2, N): each ray's fall to the surface, and its depth there below the surface's top.

    `scales` turn pixels into the cells of `bare` and of `standing`. A ray strides as far as it
    surely can (sphere tracing). `limits` are the ground's greatest rise a pixel, its summit and the
    tallest thing on it; no wall is nearer than `clear` cells.
    """
    (bare_scale, standing_scale), (slope, summit, tallest) = scales, limits
    start = max(origin[2] - summit - tallest, 0.0)
    found = np.zeros((2, len(runs)), np.float32)
    for ray in range(len(runs)):
        dx, dy = runs[ray, 0], runs[ray, 1]
        run = np.sqrt(dx * dx + dy * dy) + 1e-9
        fall_a_gap, fall_a_cell = 1 / (1 + slope * run), 1 / (run * standing_scale)
        free, inside, drop, halvings = start, -1.0, start, 0
        for _ in range(_MOST_STEPS):
            x, y = origin[0] + dx * drop, origin[1] + dy * drop
            above = origin[2] - drop - _bilinear(bare, x * bare_scale, y * bare_scale)
            if above > tallest + 1 and inside < 0:
                free, drop = drop, drop + (above - tallest) * fall_a_gap
                continue
            x, y = x * standing_scale, y * standing_scale
            gap = above - _tiled(standing, x, y)
            if gap < _TOUCH_M:
                inside, found[1, ray] = drop, max(-gap, 0.0)
            else:
                free = drop
            if abs(gap) < _TOUCH_M or halvings == _BISECTIONS:
                break
            if inside >= 0:  # it has stepped through a wall
                drop, halvings = (free + inside) / 2, halvings + 1
            elif tallest > 0:
                drop += min(gap * fall_a_gap, max(_tiled(clear, x, y), _LEAST_STRIDE) * fall_a_cell)
            else:
                drop += gap * fall_a_gap
        found[0, ray] = drop if inside < 0 else inside
    return found
