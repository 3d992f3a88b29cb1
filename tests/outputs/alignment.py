"""How a raster compares with the map, judged through GDAL and phase correlation alone."""

import cv2
import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT


def with_map(path, map_path):
    """The raster and the map on the raster's grid, as grey floats; its valid pixels; its pixel."""
    with rasterio.open(path) as raster, rasterio.open(map_path) as source:
        grid = {key: raster.profile[key] for key in ("crs", "transform", "width", "height")}
        with WarpedVRT(source, resampling=Resampling.cubic, **grid) as warped:
            truth = warped.read((1, 2, 3)).mean(axis=0)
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
