import csv
import json

import numpy as np
import pytest
import yaml

from uavloc.cli.app import run
from uavloc.evaluation.simulate import FlightPlan, Pose, plan_camera, simulate
from uavloc.evaluation.simulate.route import plan_flight
from uavloc.flights.flight import open_flight
from uavloc.settings.flight import FlightSettings

SMALL = {"frames": 3, "size": (96, 64)}


def truth(folder):
    with (folder / "truth.csv").open() as file:
        return list(csv.DictReader(file))


def poses(site, **options):
    plan = FlightPlan(**options)
    return [pose for pose, _ in plan_flight(site, plan, plan_camera(plan))]


def test_the_same_seed_writes_the_same_files(site, tmp_path):
    def files(name, seed):
        folder = simulate(site, tmp_path / name, FlightPlan(**SMALL, seed=seed))
        return [path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()]

    assert files("a", 1) == files("b", 1) != files("c", 2)


@pytest.mark.parametrize("seed", range(3))
def test_a_long_flight_keeps_its_speed_stays_on_the_map_and_faces_forward(site, seed):
    flight = poses(site, frames=600, speed_m_s=12, seed=seed)
    places = np.array([(pose.east_m, pose.north_m) for pose in flight])
    steps = np.diff(places, axis=0)
    assert abs(places).max() < 384 - 70
    assert np.hypot(*steps.T) == pytest.approx(12, rel=0.01)
    course = np.degrees(np.arctan2(*steps.T))
    assert abs((course - [pose.heading_deg for pose in flight[1:]] + 180) % 360 - 180).max() < 10


def test_stills_vary_within_the_plan(site):
    flight = poses(site, frames=200, sequence=False, height_m=100, climb=0.2, pitch_deg=-45)
    for name, low, high in [
        ("height_m", 80, 120),
        ("pitch_deg", -49, -41),
        ("heading_deg", 0, 360),
    ]:
        values = [getattr(pose, name) for pose in flight]
        assert (min(values), max(values)) == pytest.approx((low, high), abs=(high - low) / 20)


def test_own_poses_replace_the_route(site, tmp_path):
    folder = simulate(site, tmp_path / "a", FlightPlan(**SMALL), poses=[Pose(), Pose(pitch_deg=20)])
    down, up = truth(folder)
    assert down["center_lat"] == down["camera_lat"] == up["camera_lat"]
    assert up["center_lat"] == up["h00"] == ""


def test_the_command_writes_a_video_that_reads_back_with_its_log_and_lens(
    site, landscape, tmp_path, capsys
):
    options = "--video --frames 5 --fps 10 --size 128x96 --pitch -60 --distortion -0.1 --telemetry"
    assert run(["simulate", str(landscape), "-o", str(tmp_path), "--json", *options.split()]) == 0
    assert json.loads(capsys.readouterr().out)["frames"] == 5
    dataset = yaml.safe_load((tmp_path / "dataset.yaml").read_text())
    assert (tmp_path / dataset["map"]).samefile(landscape)
    assert dataset["camera"] == {"focal35": 24, "pitch": -60}
    settings = FlightSettings(**{k: tmp_path / dataset[k] for k in ("telemetry", "calibration")})
    frames = open_flight(tmp_path / dataset["frames"], settings).frames()
    for frame, row in zip(frames, truth(tmp_path), strict=True):
        assert (frame.name, frame.size) == (row["frame"], (128, 96))
        assert frame.camera.distortion[0] == -0.1
        assert frame.time_s == pytest.approx(float(row["time_s"]))
        assert frame.recorded.gnss_lat == pytest.approx(float(row["camera_lat"]), abs=1e-8)
        assert frame.recorded.pitch_deg == pytest.approx(float(row["pitch_deg"]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--video --stills", "cannot be a video"),
        ("--video --size 101x100", "even width"),
        ("--size big", "size"),
        ("--pitch 30", "pitch"),
        ("--frames 0", "frames"),
    ],
)
def test_an_impossible_plan_is_refused(landscape, tmp_path, capsys, options, cause):
    assert run(["simulate", str(landscape), "-o", str(tmp_path / "a"), *options.split()]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "a").exists()


def test_a_real_dataset_is_never_replaced(landscape, tmp_path):
    (tmp_path / "dataset.yaml").write_text("mine")
    assert run(["simulate", str(landscape), "-o", str(tmp_path), "--overwrite"]) == 2
    assert (tmp_path / "dataset.yaml").read_text() == "mine"
