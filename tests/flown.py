"""Small simulated flights, and ways to judge runs of them, for tests of whole commands."""

import csv
import json
import sys
import time
from functools import cache
from pathlib import Path

from pyproj import Geod

from uavloc.evaluation.simulate import FlightPlan, simulate

UAVLOC = [sys.executable, "-m", "uavloc"]
PLANS = {
    "photos": FlightPlan(frames=8, size=(400, 240), seed=1),
    "video": FlightPlan(frames=90, size=(400, 240), video=True, speed_m_s=30, seed=2),
}


@cache
def flight(site, kind):
    """A flight over `site`, made once for all tests, which must not change it."""
    dataset = simulate(site, site.path.parents[1] / f"flown-{kind}", PLANS[kind])
    return dataset / ("flight.mp4" if kind == "video" else "frames")


def rows(table):
    with Path(table).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def truth(flight):
    return rows(flight.with_name("truth.csv"))


def miss_m(row, lat, lon):
    """How far a position is from a row's image centre."""
    ends = (lon, lat, row["center_lon"], row["center_lat"])
    return Geod(ellps="WGS84").inv(*map(float, ends))[2]


def assert_right(run, flight):
    pairs = zip(rows(run / "track.csv"), truth(flight), strict=True)
    assert max(miss_m(true, row["center_lat"], row["center_lon"]) for row, true in pairs) < 2.5


def results(run):
    """A run's tables, which hold no times of day or durations, and the names of all its files."""
    files = [path for path in run.rglob("*") if path.is_file()]
    return {
        str(path.relative_to(run)): path.suffix in (".csv", ".geojson") and path.read_text("utf-8")
        for path in files
    }


def write_batch(folder, site, jobs):
    (folder / "jobs.yaml").write_text(json.dumps({"defaults": {"map": str(site)}, "jobs": jobs}))
    return str(folder / "jobs.yaml")


def wait_until(condition):
    """Poll for what another process does. The limit only keeps a fault from hanging the tests."""
    for _ in range(30_000):
        if found := condition():
            return found
        time.sleep(0.01)
    raise TimeoutError
