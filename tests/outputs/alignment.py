"""How a raster compares with the map, judged through GDAL and phase correlation alone."""

import cv2
import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.warp import reproject


def with_map(path, map_path):
    """The raster and the map on the raster's grid, as grey floats; its valid pixels; its pixel."""
    with rasterio.open(path) as raster, rasterio.open(map_path) as source:
        bands = source.read()
        if source.count == 1:
            bands = np.array(list(source.colormap(1).values())).T[:, bands[0]]
        truth = np.zeros(raster.shape)
        reproject(
            bands[:3].mean(axis=0),
            truth,
            src_transform=source.transform,
            src_crs=source.crs,
            dst_transform=raster.transform,
            dst_crs=raster.crs,
            resampling=Resampling.cubic,
        )
        return raster.read((1, 2, 3)).mean(axis=0), truth, raster.dataset_mask() > 0, raster.res[0]


def offset_from_map_m(path, map_path, side=64):
    """The shift of each fully covered, textured square."""
    image, truth, valid, pixel_m = with_map(path, map_path)
    window, shifts = cv2.createHanningWindow((side, side), cv2.CV_64F), []
    for y in range(0, valid.shape[0] - side, side):
        for x in range(0, valid.shape[1] - side, side):
            box = np.s_[y : y + side, x : x + side]
            if valid[box].all():
                shift, strength = cv2.phaseCorrelate(image[box].copy(), truth[box].copy(), window)
                shifts += [np.hypot(*shift) * pixel_m] * (strength > 0.4)
    assert len(shifts) >= 4
    return np.array(shifts)
