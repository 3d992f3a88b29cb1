from dataclasses import replace

import numpy as np
import pytest

from uavloc.flights.recorded import Recorded
from uavloc.geometry.georeference import Georeference
from uavloc.outputs.gnss import audit_gnss
from uavloc.track.fix import Fix

# Pixels of this map are metres east and north.
GROUND = Georeference("+proj=tmerc +lat_0=47 +lon_0=8", (1, 0, -0.5, 0, 1, -0.5))
TIMES = np.arange(0, 120, 0.2)


def flight(departure=0.0, *, speed=10, turn_s=100, lag_s=0.0, held_s=None, seed=0, step=1):
    """North and back, with a receiver that wanders and departs by (N, 2) m."""
    rng = np.random.default_rng(seed)

    def route(times):
        return np.column_stack([0 * times, speed * np.minimum(times, 2 * turn_s - times)])

    reports = TIMES if held_s is None else TIMES // held_s * held_s
    wander = 2 * np.sin(reports[:, None] / rng.uniform(3, 20, 2) + rng.uniform(0, 7, 2))
    logged = GROUND.to_lat_lon(route(reports - lag_s) + wander + departure)
    cameras = GROUND.to_lat_lon(route(TIMES) + rng.normal(0, 0.5, (len(TIMES), 2)))
    return [
        Fix(
            str(index),
            float(TIMES[index]),
            "fix",
            camera_lat=cameras[index, 0],
            camera_lon=cameras[index, 1],
            camera_error_m=2.0,
            recorded=Recorded(*logged[index]) if np.isfinite(logged[index]).all() else Recorded(),
        )
        for index in range(0, len(TIMES), step)
    ]


def during(start_s, end_s, east_north):
    return np.where(
        (abs(TIMES - (start_s + end_s) / 2) <= (end_s - start_s) / 2 + 1e-6)[:, None], east_north, 0
    )


def found(fixes):
    return [(each.kind, each.start_s, each.end_s) for each in audit_gnss(fixes).intervals]


def span(kind, start_s, end_s, within=0.01):
    return kind, pytest.approx(start_s, abs=within), pytest.approx(end_s, abs=within)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "case",
    [
        {"departure": (12, -15)},
        {"lag_s": 0.6},
        {"step": 25},
        {"lag_s": 0.9, "speed": 25, "departure": (8, -8)},
        {"lag_s": -0.9, "speed": 25, "turn_s": 60},
        {"lag_s": 0.9, "speed": 25, "turn_s": 200, "departure": (0, -12)},
        {"lag_s": 0.3, "speed": 25, "held_s": 1},
        {"lag_s": 0.5, "speed": 15, "step": 15},
    ],
)
def test_an_honest_log_raises_no_alarm(case, seed):
    assert found(flight(**case, seed=seed)) == []


def test_the_constant_offset_is_measured():
    assert audit_gnss(flight((12, -15))).offset_m == pytest.approx((12, -15), abs=1.5)


def test_a_jump_is_found_to_the_frame():
    assert found(flight(during(30, 50, (20, 0)))) == [span("jump", 30, 50)]


@pytest.mark.parametrize("turn_s", [60, 200])
@pytest.mark.parametrize("ahead", [1, -1])
def test_a_spoof_along_the_track_is_not_taken_for_the_clock(turn_s, ahead):
    lag_s = -ahead * np.maximum(TIMES - 80, 0) / 30
    assert found(flight(speed=20, turn_s=turn_s, lag_s=lag_s)) == [span("drift", 80, 119.8, 6)]


def test_frames_without_a_camera_are_not_judged():
    fixes = flight(during(30, 40, (90, 0)))
    fixes[140:210] = [replace(fix, camera_lat=None, camera_lon=None) for fix in fixes[140:210]]
    assert (found(fixes), audit_gnss(fixes).compared) == ([], 530)


def test_a_spoofer_of_most_of_the_flight_is_not_taken_for_the_map():
    assert found(flight(during(20, 120, (300, 0)))) == [span("jump", 20, 119.8)]
    assert found(flight(during(0, 90, (0, 25_000)))) == [span("jump", 0, 90)]


@pytest.mark.parametrize("metres_a_second", [0.7, 5])
def test_a_drift_is_traced_back_to_its_start(metres_a_second):
    ramp = np.maximum(TIMES - 50, 0)[:, None] * (metres_a_second, 0)
    assert found(flight(ramp)) == [span("drift", 50, 119.8, within=6)]


def test_a_drift_is_found_in_photos_too():
    ramp = np.maximum(TIMES - 50, 0)[:, None] * (2, 0)
    assert found(flight(ramp, step=25)) == [span("drift", 50, 115, within=5.1)]


def test_missing_and_frozen_positions_are_dropouts():
    fixes = flight(during(10, 20, np.nan) + during(30, 30.4, np.nan))
    fixes[300:400] = [replace(fix, recorded=fixes[300].recorded) for fix in fixes[300:400]]
    assert found(fixes) == [span("dropout", 10, 20), span("dropout", 60, 79.8)]


def test_faults_of_each_kind_are_listed_in_order():
    ramp = np.maximum(TIMES - 70, 0)[:, None] * (-2, 0)
    fixes = flight(during(10, 15, np.nan) + during(30, 40, (80, 80)) + ramp)
    assert found(fixes) == [
        span("dropout", 10, 15),
        span("jump", 30, 40),
        span("drift", 70, 119.8, 4),
    ]
    assert audit_gnss(fixes).intervals[1].max_distance_m == pytest.approx(113, abs=5)


def test_a_log_that_is_far_off_throughout_is_not_called_honest():
    assert found(flight((400, 0))) == [span("offset", 0, 119.8)]


def test_a_frame_is_allowed_its_own_error_and_one_poor_pose_is_no_alarm():
    fixes = flight(during(30, 40, (20, 0)) + during(60, 60, (20, 0)))
    fixes[150:201] = [replace(fix, camera_error_m=20.0) for fix in fixes[150:201]]
    assert found(fixes) == []


def test_lost_frames_are_not_judged_and_no_log_is_no_audit():
    fixes = flight(during(30, 40, (90, 0)))
    fixes[140:210] = [Fix(f.frame, f.time_s, recorded=f.recorded) for f in fixes[140:210]]
    assert (found(fixes), audit_gnss(fixes).compared) == ([], 530)
    assert audit_gnss([replace(fix, recorded=Recorded()) for fix in fixes]) is None
    assert audit_gnss(fixes[:1]).intervals == []
