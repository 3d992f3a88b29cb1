"""A generated orthophoto, and hills to put under any map: test ground that needs no download."""

from pathlib import Path

import numpy as np
import rasterio
import rasterio.warp

from uavloc.arrays import Image
from uavloc.evaluation.simulate.scenery import paint_landscape
from uavloc.evaluation.simulate.surface import rolling_hills
from uavloc.geometry.georeference import distance_m
from uavloc.io.files import replacing

# In the open Atlantic (UTM zone 27 N), so that nobody takes it for a real place.
_CRS = "EPSG:32627"
_WEST_M, _NORTH_M = 420_000, 4_990_000
_DEM_SIDE_PX = 256


def write_landscape(
    path: str | Path, size_px: int = 1536, gsd_m: float = 0.5, seed: int = 0
) -> Path:
    """Write a square colour GeoTIFF of fields, roads, villages, woods and ponds."""
    return write_picture(path, paint_landscape(size_px, gsd_m, np.random.default_rng(seed)), gsd_m)


def write_picture(path: str | Path, rgb: Image, gsd_m: float) -> Path:
    """Write any picture as a GeoTIFF, always with its top left corner at the same made-up place."""
    affine = rasterio.Affine(gsd_m, 0, _WEST_M, 0, -gsd_m, _NORTH_M)
    return _write(Path(path), rgb.transpose(2, 0, 1), _CRS, affine)


def write_hills(path: str | Path, under: str | Path, relief_m: float = 40.0, seed: int = 0) -> Path:
    """Write a DEM of rolling hills, from 100 m to `relief_m` more, under a raster file."""
    with rasterio.open(under) as raster:
        crs, affine, width, height = raster.crs, raster.transform, raster.width, raster.height
        west, south, east, north = rasterio.warp.transform_bounds(crs, "EPSG:4326", *raster.bounds)
    side_m = float(distance_m((south, west), (north, east))) / np.sqrt(2)
    hills = 100 + relief_m * rolling_hills(_DEM_SIDE_PX, side_m, np.random.default_rng(seed))
    cell = np.array([width, height, _DEM_SIDE_PX] * 2) / _DEM_SIDE_PX
    return _write(Path(path), hills[None], crs, rasterio.Affine(*cell * affine[:6]))


def _write(path: Path, bands: Image, crs: object, affine: object) -> Path:
    count, height, width = bands.shape
    profile = {"width": width, "height": height, "count": count, "dtype": bands.dtype}
    with (
        replacing(path) as scratch,
        rasterio.open(
            scratch, "w", "GTiff", crs=crs, transform=affine, tiled=True, **profile
        ) as out,
    ):
        out.write(bands)
    return path
