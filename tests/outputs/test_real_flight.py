"""The NUST video with a flight log made from its truth, once honest and once spoofed."""

import csv
import json

import numpy as np
import pytest

from tests.outputs.alignment import offset_from_map_m
from uavloc.cli.app import run as uavloc
from uavloc.geometry.georeference import WGS84
from uavloc.outputs.mosaic import write_mosaic

FRAMES, FPS = 1352, 30000 / 1001


def write_subtitles(path, truth_path, east_m):
    """As DJI writes them; the camera is 14 m behind the image centre, and the receiver wanders."""
    with truth_path.open() as file:
        truth = np.array(
            [(r["frame"], r["center_lat"], r["center_lon"]) for r in csv.DictReader(file)], float
        )
    index = np.arange(FRAMES)
    lat, lon = (np.interp(index, truth[:, 0], column) for column in truth.T[1:])
    east, north = east_m - 5 + 2 * np.sin(index / 90), -13 + 2 * np.cos(index / 140)
    lon, lat, _ = WGS84.fwd(lon, lat, np.degrees(np.arctan2(east, north)), np.hypot(east, north))
    stamps = [f"00:00:{i / FPS:06.3f}".replace(".", ",") for i in range(FRAMES + 1)]
    path.write_text(
        "".join(
            f"{i + 1}\n{stamps[i]} --> {stamps[i + 1]}\n"
            f"[latitude: {lat[i]:.6f}] [longitude: {lon[i]:.6f}]\n\n"
            for i in index
        )
    )


@pytest.fixture(scope="module")
def nust(real_data):
    return real_data / "flights" / "nust-video"


@pytest.fixture(scope="module")
def runs(nust, tmp_path_factory):
    folder, index = tmp_path_factory.mktemp("nust"), np.arange(FRAMES)
    spoof = 150 * ((index >= 240) & (index < 480)) + np.maximum(index - 840, 0) / FPS * 5
    for name, east_m in (("honest", 0), ("spoofed", spoof)):
        log = folder / f"{name}.SRT"
        write_subtitles(log, nust / "truth.csv", east_m)
        inputs = [nust / "flight.mp4", "--map", nust / "map.tif", "--telemetry", log]
        assert uavloc(["locate", *map(str, inputs), "-o", str(folder / name)]) == 0
    return folder


def intervals(run):
    gnss = json.loads((run / "run.json").read_text())["summary"]["gnss"]
    assert gnss["compared"] == FRAMES
    return [(each["kind"], each["first"], each["last"]) for each in gnss["intervals"]]


def test_spoofing_is_found_and_an_honest_log_raises_no_alarm(runs):
    assert intervals(runs / "honest") == []
    drift = ("drift", pytest.approx(840, abs=45), FRAMES - 1)
    assert intervals(runs / "spoofed") == [("jump", 240, 479), drift]


def test_spoofing_does_not_change_the_track(runs):
    honest, spoofed = ((runs / name / "track.csv").read_bytes() for name in ("honest", "spoofed"))
    assert honest == spoofed


def test_the_mosaic_lies_within_a_metre_of_the_map(runs, nust, tmp_path):
    path = write_mosaic(runs / "honest", tmp_path / "mosaic.tif", gsd_m=0.5).path
    # Roofs, which a homography of the ground cannot place, are the worst quarter.
    assert np.percentile(offset_from_map_m(path, nust / "map.tif"), 75) < 1
