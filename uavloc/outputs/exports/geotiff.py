"""Each placed frame as a north-up GeoTIFF at its own resolution."""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import rasterio

from uavloc.flights.frame import Frame
from uavloc.locate.fix import Fix
from uavloc.outputs.exports.job import Job
from uavloc.outputs.ground import Drape, grid_around, ground_crs, resolution_m

# The far half of an oblique frame would swell the raster without adding detail.
_MOST_PIXELS_A_PIXEL = 6
_PROFILE = {
    "driver": "GTiff",
    "count": 3,
    "dtype": "uint8",
    "tiled": True,
    "compress": "JPEG",
    "jpeg_quality": 92,
    "photometric": "YCBCR",
}


def write(folder: Path, job: Job) -> None:
    placed = job.placed
    crs = ground_crs(placed[len(placed) // 2])
    stems = Counter(Path(job.photo_name(fix)).stem.casefold() for fix in placed)
    plain = max(stems.values()) == 1  # a.jpg and a.png must not become one file
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        for fix, frame in job.frames("Writing GeoTIFFs"):
            name = Path(job.photo_name(fix))
            raster = _raster(fix, frame, crs)
            (folder / f"{name.stem if plain else name.name}.tif").write_bytes(raster)


def _raster(fix: Fix, frame: Frame, crs: str) -> bytes:
    footprint, gsd_m = fix.footprint, resolution_m(fix)
    assert footprint is not None
    grid, size = grid_around(footprint, crs, gsd_m)
    swelling = size[0] * size[1] / (_MOST_PIXELS_A_PIXEL * frame.size[0] * frame.size[1])
    if swelling > 1:
        grid, size = grid_around(footprint, crs, gsd_m * swelling**0.5)
    drape = Drape.of(fix, grid)
    covered = drape.covered(size)
    image = drape.lay(drape.decode(frame), size, cv2.INTER_CUBIC)
    place = {"crs": crs, "transform": rasterio.Affine(*grid.affine)}
    with rasterio.MemoryFile() as memory:
        with memory.open(width=size[0], height=size[1], **place, **_PROFILE) as raster:
            raster.write(np.moveaxis(cv2.copyTo(image, covered), -1, 0))
            raster.write_mask(covered)
        return bytes(memory.read())
