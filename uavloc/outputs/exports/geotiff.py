"""Each placed frame as a north-up GeoTIFF at its own resolution."""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import rasterio

from uavloc.flights.frame import Frame
from uavloc.outputs.exports.job import Job
from uavloc.outputs.ground import Drape, grid_around, ground_crs, resolution_m
from uavloc.runtime.threads import core_count, mapped, thread_pool
from uavloc.track.fix import Fix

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

    def write_one(pair: tuple[Fix, Frame]) -> None:
        name = Path(job.photo_name(pair[0]))
        (folder / f"{name.stem if plain else name.name}.tif").write_bytes(_raster(*pair, crs))

    workers = job.run.settings.workers or core_count()
    with thread_pool(workers) as pool:
        list(mapped(pool, write_one, job.frames("Writing GeoTIFFs"), ahead=workers))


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
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.MemoryFile() as memory:
        with memory.open(width=size[0], height=size[1], **place, **_PROFILE) as raster:
            raster.write(np.stack(cv2.split(cv2.copyTo(image, covered))))
            raster.write_mask(covered)
        return bytes(memory.read())
