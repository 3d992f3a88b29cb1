"""A map's keypoints: found tile by tile, stored once, read through memory maps."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from uavloc.arrays import Floats, Indices, Size
from uavloc.features.keypoints import Features
from uavloc.features.sift import root_sift
from uavloc.geometry.homography import scaling, transform
from uavloc.io.npfile import load_arrays, mapped_array, save_array, save_rows
from uavloc.maps.store.imagery import Imagery, level_sizes
from uavloc.maps.windows import Window, bled, whole

KEYPOINTS, DESCRIPTORS, TILES = "keypoints.npy", "descriptors.npy", "tiles.npy"
TILE_PX = 768  # SIFT takes 230 bytes a pixel: 170 MB for a tile with its margin
# Small maps are built within a run of `locate`, and there memory counts for more than the margins.
_SMALL_MAP_PX, _SMALL_TILE_PX = 16e6, 512
# A level supplies keypoints up to the end of SIFT's second octave above the image's own size.
# Larger ones come from two levels up, where they are small again and fit within the margin.
_LARGEST_PX = 2 * 1.6 * 2 ** (2 + 1 / 6)
_LEVEL_STEP = 2
_MARGIN_PX = 48  # a descriptor's window reaches 3 sizes from its keypoint
_CLEARANCE_SIZES, _CLEARANCE_PX = 2.0, 3.0  # from nodata
_CELL_PX = 64  # each cell has its own quota, so that dull ground keeps its keypoints
# Keypoints in a million pixels. Halving the higher figure cost 1 of 67 narrow NUST views, so a
# map of over 50 million pixels, where describing them is most of a long build, keeps fewer.
_DENSITY_RANGE, _KEYPOINT_BUDGET = (9_000, 14_000), 700_000

Tile = tuple[int, Window]
"""A level, and the pixels of it whose keypoints the tile owns."""


def feature_tiles(size: Size) -> list[Tile]:
    side = TILE_PX if whole(size).area > _SMALL_MAP_PX else _SMALL_TILE_PX
    return [
        (level, window)
        for level, level_size in list(enumerate(level_sizes(size)))[::_LEVEL_STEP]
        for window in whole(level_size).split(side, side)
    ]


def default_density(size: Size) -> int:
    return int(np.clip(_KEYPOINT_BUDGET * 1e6 / whole(size).area, *_DENSITY_RANGE))


def tile_features(imagery: Imagery, tile: Tile, per_mpx: int) -> dict[str, NDArray[Any]]:
    """The tile's rows of the keypoint table (x, y, size, angle in grid pixels) and descriptors."""
    level, core = tile
    window = core.grown(_MARGIN_PX)
    patch = imagery.read(level, window, colour=False)
    owned = np.zeros_like(patch[1])
    owned[core.inside(window)] = patch[1][core.inside(window)]
    if not owned.any():
        return {KEYPOINTS: np.zeros((0, 4), np.float32), DESCRIPTORS: np.zeros((0, 128), np.uint8)}
    to_nodata = cv2.distanceTransform(patch[1].view(np.uint8), cv2.DIST_L2, 3)
    smallest = _LARGEST_PX / 2**_LEVEL_STEP if level else 0

    def choose(xy: Floats, size: Floats) -> Indices:
        column, row = np.floor(xy + 0.5).astype(int).T
        is_clear = to_nodata[row, column] > _CLEARANCE_SIZES * size + _CLEARANCE_PX
        rows = np.flatnonzero(is_clear & (smallest <= size) & (size < _LARGEST_PX))
        return rows[_evenly(xy[rows] + 0.5 - _MARGIN_PX, round(per_mpx * core.area / 1e6))]

    found = root_sift(bled(patch), valid=owned, choose=choose)
    xy = transform(scaling(2**level), found.xy + np.array(window[:2]))
    table = np.column_stack([xy, found.size * 2**level, found.angle]).astype(np.float32)
    return {KEYPOINTS: table, DESCRIPTORS: found.descriptors}


def _evenly(xy: Floats, limit: int) -> Indices:
    """`limit` of the points, which come strongest first: every cell's best, then its next..."""
    cell = (xy // _CELL_PX).astype(int) @ [1, TILE_PX]
    by_cell = np.argsort(cell, kind="stable")
    rank = np.empty(len(xy), int)
    rank[by_cell] = np.arange(len(xy)) - np.searchsorted(cell[by_cell], cell[by_cell])
    return np.sort(np.argsort(rank, kind="stable")[:limit])


def write_features(folder: Path, tiles: Sequence[Tile], parts: Sequence[Path]) -> int:
    """Join the tiles' saved features into the map's tables; return how many there are."""
    counts = [len(part) for part in _each(parts, KEYPOINTS)]
    for name, dtype, columns in ((KEYPOINTS, np.float32, 4), (DESCRIPTORS, np.uint8, 128)):
        save_rows(folder / name, _each(parts, name), (sum(counts), columns), np.dtype(dtype))
    boxes = np.array([window.scaled(2**level) for level, window in tiles])
    boxes[:, 2:] += boxes[:, :2]
    stops = np.cumsum(counts)
    save_array(folder / TILES, np.column_stack([boxes, stops - counts, stops]))
    return sum(counts)


def _each(parts: Sequence[Path], name: str) -> Iterable[NDArray[Any]]:
    for path in parts:
        yield from load_arrays(path, name)


class FeatureTable:
    """The stored features. A feature's id is its row."""

    def __init__(self, folder: Path) -> None:
        self._keypoints, self.descriptors, self._tiles = (
            mapped_array(folder / name) for name in (KEYPOINTS, DESCRIPTORS, TILES)
        )

    def take(self, ids: Indices) -> Features:
        table = self._keypoints[ids]
        return Features(table[..., :2], table[..., 2], table[..., 3], self.descriptors[ids])

    def ids_within(self, x0: float, y0: float, x1: float, y1: float) -> Indices:
        left, top, right, bottom = self._tiles[:, :4].T
        touched = (left - 1 < x1) & (right > x0) & (top - 1 < y1) & (bottom > y0)
        found = [np.zeros(0, np.int64)]
        for start, stop in self._tiles[touched, 4:]:
            x, y = self._keypoints[start:stop, :2].T
            found.append(start + np.flatnonzero((x >= x0) & (x < x1) & (y >= y0) & (y < y1)))
        return np.concatenate(found)
