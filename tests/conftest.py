import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    if "real_data" in item.fixturenames:
        item.add_marker("real_data")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real flights and samples; tests that ask for it skip without it."""
    if "UAVLOC_DATA" not in os.environ:
        pytest.skip("UAVLOC_DATA does not name the real data")
    return Path(os.environ["UAVLOC_DATA"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep cached maps and models out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UAVLOC_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def landscape(tmp_path_factory):
    """A generated colour GeoTIFF, 768 m on a side."""
    from uavloc.evaluation.landscape import write_landscape

    return write_landscape(tmp_path_factory.mktemp("landscape") / "landscape.tif")


@pytest.fixture(scope="session")
def site(landscape, private_cache):
    """The landscape, built."""
    from uavloc import Map

    return Map.open(landscape)
