import cv2
import numpy as np
import pytest
import rasterio

from uavloc.evaluation.landscape import write_hills, write_landscape


def pixels(path):
    with rasterio.open(path) as raster:
        return raster.read()


def test_the_seed_alone_decides_the_landscape(tmp_path):
    first, again, other = (
        pixels(write_landscape(tmp_path / f"{index}.tif", 200, seed=seed))
        for index, seed in enumerate((1, 1, 2))
    )
    assert first.shape == (3, 200, 200)
    assert np.array_equal(first, again)
    assert (first != other).mean() > 0.9


def test_no_part_of_the_landscape_repeats(landscape):
    grey = cv2.pyrDown(pixels(landscape)[1])
    for x, y in np.random.default_rng(0).integers(0, len(grey) - 96, (8, 2)):
        likeness = cv2.matchTemplate(grey, grey[y : y + 96, x : x + 96], cv2.TM_CCOEFF_NORMED)
        likeness[max(y - 24, 0) : y + 24, max(x - 24, 0) : x + 24] = 0
        assert likeness.max() < 0.8


def test_hills_cover_the_map_with_the_relief_asked_for(landscape, tmp_path):
    hills = write_hills(tmp_path / "dem.tif", landscape, relief_m=55)
    with rasterio.open(hills) as dem, rasterio.open(landscape) as imagery:
        assert dem.bounds == pytest.approx(imagery.bounds)
        assert np.ptp(dem.read()) == pytest.approx(55)
