import tracemalloc

import cv2
import pytest

from tests.track.test_flight import assert_honest, fly, line
from tests.views import altered, camera_miss_m, settings
from uavloc import LiveTracker
from uavloc.evaluation.simulate import Pose
from uavloc.track import live
from uavloc.track.loop import Loop


@pytest.fixture(scope="module")
def crossing(site):
    return fly(site, line(Pose(-250, 100, 120, 80), Pose(250, 60, 120, 110), 100))


def test_frames_fed_one_at_a_time_across_a_cut(site, crossing):
    tracker, shots = LiveTracker(site, settings()), crossing[:25] + crossing[80:]
    fixes = [tracker.feed(shot.image) for shot in shots]
    assert all(fix.placed for fix in fixes)
    assert_honest(fixes, shots, 1)
    assert all(camera_miss_m(f, s) < f.camera_error_m for f, s in zip(fixes, shots, strict=True))


def test_a_search_is_spread_over_calls_and_known_ground_ends_it(site, crossing, monkeypatch):
    spent, work = [], Loop.work

    def counted(loop):
        for amount in work(loop):
            spent[-1] += amount
            yield amount

    tracker, fixes = LiveTracker(site, settings()), []
    monkeypatch.setattr(Loop, "work", counted)
    for image in [cv2.flip(shot.image, 1) for shot in crossing[:12]] + [crossing[50].image]:
        spent.append(0)
        fixes.append(tracker.feed(image))
    assert [fix.placed for fix in fixes] == [False] * 12 + [True]
    assert "goes on" in fixes[0].reason
    assert sum(spent) > 3 * max(spent)
    assert max(spent) < 200


def test_a_sweep_that_ends_calls_later_places_the_latest_frame(site, crossing):
    tracker = LiveTracker(site, settings(search={"proposers": ["sweep"]}))
    fixes = [tracker.feed(shot.image) for shot in crossing[:30]]
    assert not fixes[0].placed
    assert all(fix.placed for fix in fixes[20:])
    assert_honest(fixes, crossing[:30], 1)


def test_a_fix_that_contradicts_the_track_is_not_taken(landscape, crossing, tmp_path):
    def moved(rgb):
        rgb[1000:1480, 560:980] = rgb[370:850, 560:980]
        rgb[370:850, 560:980] = 120
        return rgb

    tracker = LiveTracker(altered(landscape, tmp_path, moved), settings())
    fixes = [tracker.feed(shot.image) for shot in crossing]
    assert_honest(fixes, crossing, 5)
    assert any("contradict" in fix.reason for fix in fixes)
    assert all(fix.placed for fix in fixes[-15:])


def test_memory_stays_flat(site, crossing, monkeypatch):
    monkeypatch.setattr(live, "_KEYFRAMES_KEPT", 16)
    tracker, lap = LiveTracker(site, settings()), crossing[:60:3] + crossing[60:0:-3]
    tracemalloc.start()
    try:
        held = []
        for _ in range(3):
            assert all(tracker.feed(shot.image).placed for shot in lap)
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[-1] < 1.2 * held[0]  # kept keyframes would add a third in each lap
