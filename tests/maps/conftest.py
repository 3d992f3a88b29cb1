import pytest
import rasterio
from affine import Affine

from tests.maps.forms import Scene
from uavloc.maps.build.builder import build_map
from uavloc.settings import Settings


@pytest.fixture(scope="session")
def ground(landscape):
    """The landscape at 60 north, across the edge of its UTM zone at 24 east."""
    with rasterio.open(landscape) as dataset:
        pixels = dataset.read().clip(1, None)
    return Scene(pixels, "EPSG:32635", Affine(0.5, 0, 332_600, 0, -0.5, 6_655_300))


@pytest.fixture(scope="session")
def scene(ground):
    """A part of it that builds in a moment."""
    return ground.cut(0, 0, 400, 330)


@pytest.fixture(scope="session")
def raster(scene, tmp_path_factory):
    return scene.write(tmp_path_factory.mktemp("raster") / "scene.tif")


@pytest.fixture(scope="session")
def reference(raster, tmp_path_factory):
    return build_map(raster, tmp_path_factory.mktemp("reference"))


@pytest.fixture
def build(tmp_path_factory):
    def built(sources, **settings):
        return build_map(sources, tmp_path_factory.mktemp("map"), Settings(map=settings))

    return built
