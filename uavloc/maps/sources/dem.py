"""Reading the part of an elevation model that lies under a map."""

from pathlib import Path

import cv2
import numpy as np
import pyproj
import rasterio.windows
from affine import Affine
from rasterio.io import DatasetReader

from uavloc.arrays import Floats
from uavloc.errors import InputError
from uavloc.geometry.georeference import Georeference
from uavloc.io.tables.headers import FOOT_M, plain
from uavloc.maps.grid import Grid, convert, outline
from uavloc.maps.sources.georeferencing import place
from uavloc.maps.sources.rasters import open_raster
from uavloc.maps.store.terrain import Terrain
from uavloc.maps.windows import Window, whole
from uavloc.settings.maps import MapSettings

_MARGIN_M = 500.0  # an oblique camera stands off the ground that it sees
_MOST_SIDE_PX = 4096
_READ_PIXELS = 2**23
_TERRACE_SIGMAS_PX = (16, 8, 4, 2, 1)  # steps up to about 50 cells wide are smoothed away
# From the Dead Sea's shore to Everest. Past these lie unmarked voids: -9999, -32768, 65535.
_LOWEST_M, _HIGHEST_M = -500.0, 9000.0
_UNITS_M = dict.fromkeys(["m", "metre", "metres", "meter", "meters"], 1.0) | dict.fromkeys(
    ["ft", "foot", "feet", "ussurveyfoot", "ftus", "usft"], FOOT_M
)


def read_dem(path: Path, grid: Grid, settings: MapSettings, notes: list[str]) -> Terrain:
    with open_raster(path) as dataset:
        if dataset.count >= 3:
            raise InputError(f"{path} is a picture, not elevations: give --dem a one-band raster")
        georeference, _ = place(path, dataset, settings.crs)
        area = whole(grid.size).grown(round(_MARGIN_M / grid.gsd_m))
        edge = convert(grid.georeference, georeference, outline(area[2:]) + area[:2])
        window = Window.around(np.nan_to_num(edge, posinf=0, neginf=0)).grown(1)
        window = window.overlap(whole((dataset.width, dataset.height)))
        apart = InputError(f"{path} has no elevations under the map: use a DEM of the same place")
        if not window.area:
            raise apart
        metres, factor = _averaged(
            dataset, window, _unit_m(path, dataset, georeference, settings.dem_unit)
        )
    cut = Affine(factor, 0, window.x, 0, factor, window.y)
    affine = np.reshape(georeference.affine, (2, 3)) @ np.reshape(tuple(cut), (3, 3))
    terrain = Terrain(
        metres.astype(np.float32), Georeference(georeference.crs, tuple(affine.ravel().tolist()))
    )
    probes = np.stack(np.meshgrid(*(np.linspace(0, side - 1, 100) for side in grid.size)), axis=-1)
    known = np.isfinite(terrain.at(convert(grid.georeference, terrain.georeference, probes))).mean()
    if not known:
        raise apart
    if known < 0.99:
        notes.append(f"{path} has elevations for {known:.0%} of the map's rectangle")
    return terrain


def _averaged(dataset: DatasetReader, window: Window, unit_m: float) -> tuple[Floats, int]:
    """The window in metres, as means over square blocks of cells, and the side of a block.

    GDAL's own averaging would mix unmarked voids in, and round a model of whole numbers.
    """
    factor = min(-(-max(window[2:]) // _MOST_SIDE_PX), *window[2:])
    width, height = window.width // factor, window.height // factor
    rows = max(_READ_PIXELS // (width * factor**2), 1)
    metres, is_whole = np.empty((height, width)), True
    for top in range(0, height, rows):
        count = min(rows, height - top)
        part = window.x, window.y + top * factor, width * factor, count * factor
        stored = dataset.read(1, window=rasterio.windows.Window(*part), masked=True)
        values = stored.astype(float).filled(np.nan)
        cells = (values * dataset.scales[0] + dataset.offsets[0]) * unit_m
        known = (cells >= _LOWEST_M) & (cells <= _HIGHEST_M)
        is_whole = is_whole and not (values[known] % 1).any()
        total, number = (
            it.reshape(count, factor, width, factor).sum(axis=(1, 3))
            for it in (np.where(known, cells, 0), known)
        )
        metres[top : top + count] = total / np.where(2 * number > factor**2, number, np.nan)
    step_m = abs(dataset.scales[0]) * unit_m
    return _without_terraces(metres, step_m) if is_whole else metres, factor


def _without_terraces(rounded: Floats, step_m: float) -> Floats:
    """A smooth surface that rounds to these heights."""
    known, smooth = np.isfinite(rounded), rounded
    for sigma in _TERRACE_SIGMAS_PX:
        total, weight = (
            cv2.GaussianBlur(it, (0, 0), sigma)
            for it in (np.where(known, smooth, 0), known.astype(float))
        )
        blurred = total / np.where(known, weight, np.nan)
        smooth = blurred.clip(rounded - step_m / 2, rounded + step_m / 2)
    return smooth


def _unit_m(path: Path, dataset: DatasetReader, place: Georeference, given: str | None) -> float:
    if (stated := plain(given or dataset.units[0] or "")) in _UNITS_M:
        return _UNITS_M[stated]
    crs = pyproj.CRS(place.crs)
    for axis in crs.axis_info:
        if axis.direction == "up":
            return axis.unit_conversion_factor
    if stated or (crs.is_projected and crs.axis_info[0].unit_conversion_factor != 1):
        raise InputError(
            f"{path} does not say whether its heights are metres or feet: "
            "pass --set map.dem_unit=m or ft"
        )
    return 1.0
