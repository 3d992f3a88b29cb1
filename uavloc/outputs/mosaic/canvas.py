"""The mosaic's pixels on disk, painted a block at a time and then made into a COG."""

from pathlib import Path
from types import TracebackType
from typing import Self

import cv2
import numpy as np
import rasterio
import rasterio.shutil
from rasterio.windows import Window

from uavloc.geometry.arrays import Floats, Image, Size
from uavloc.geometry.georeference import Georeference

BLOCK_PX = 256


class Canvas:
    """A sparse RGBA GeoTIFF, whose fourth band holds each pixel's weight until `finish`."""

    def __init__(self, path: Path, grid: Georeference, size: Size) -> None:
        self._path, self._size = path, size
        self._painted: set[tuple[int, int]] = set()
        self._raster = rasterio.open(
            path,
            "w+",
            driver="GTiff",
            width=size[0],
            height=size[1],
            count=4,
            dtype="uint8",
            crs=grid.crs,
            transform=rasterio.Affine(*grid.affine),
            tiled=True,
            blockxsize=BLOCK_PX,
            blockysize=BLOCK_PX,
            photometric="RGB",
            alpha="YES",
            sparse_ok=True,
            bigtiff="YES",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._raster.close()

    def block_size(self, x: int, y: int) -> Size:
        return min(BLOCK_PX, self._size[0] - x), min(BLOCK_PX, self._size[1] - y)

    def paint(self, x: int, y: int, rgb: Image, weight: Floats) -> None:
        """Fold a picture into the running weighted mean of the block at x, y."""
        window = Window(x, y, *self.block_size(x, y))
        weight = np.ceil(weight * 255)
        if (x, y) in self._painted:
            *colours, before = self._raster.read(window=window)
            earlier = before.astype(np.float32)
            rgb = cv2.blendLinear(cv2.merge(colours), rgb, earlier, weight)
            weight = weight + earlier
        total = np.minimum(weight, 255).astype(np.uint8)
        self._raster.write(np.stack([*cv2.split(cv2.copyTo(rgb, total)), total]), window=window)
        self._painted.add((x, y))

    def finish(self, path: Path, threads: int) -> None:
        for x, y in sorted(self._painted):
            window = Window(x, y, *self.block_size(x, y))
            weight = self._raster.read(4, window=window)
            self._raster.write((weight > 0) * np.uint8(255), 4, window=window)
        self._raster.close()
        rasterio.shutil.copy(
            self._path,
            path,
            driver="COG",
            compress="DEFLATE",
            predictor="YES",
            level=3,
            overview_resampling="AVERAGE",
            bigtiff="IF_SAFER",
            num_threads=threads,
        )
