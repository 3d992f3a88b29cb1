from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from tests.views import altered, another_year, camera_miss_m, miss_m, settings, shoot
from uavloc import locate_flight
from uavloc.evaluation.simulate.rendering import Pose
from uavloc.geometry.camera import Camera
from uavloc.track import motion

SMALL = Camera.from_focal35(24, (320, 192))


def line(start, stop, count):
    ends = np.array([list(vars(pose).values()) for pose in (start, stop)], float)
    return [Pose(*values) for values in np.linspace(*ends, count)]


def fly(site, poses):
    return [shoot(site, pose, SMALL) for pose in poses]


def as_video(folder, images):
    with av.open(folder / "flight.mp4", "w") as container:
        stream = container.add_stream("h264", 10, {"crf": "18", "preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())
    return folder / "flight.mp4"


def as_photos(folder, images):
    (folder / "frames").mkdir()
    for number, image in enumerate(images):
        cv2.imwrite(folder / f"frames/{number}.png", image[..., ::-1])
    return folder / "frames"


def assert_honest(track, shots, within_m):
    pairs = [(fix, shot) for fix, shot in zip(track, shots, strict=True) if fix.placed]
    assert max(miss_m(*pair) for pair in pairs) < within_m
    assert np.mean([miss_m(fix, shot) <= fix.error_m for fix, shot in pairs]) >= 0.9


def with_overlay(image):
    image = image.copy()
    for y, text in (
        (18, "REC 00:12 H 120.0m ISO 100"),
        (110, "-- + --"),
        (184, "N 47.1 E 8.5 SAT 17"),
    ):
        cv2.putText(image, text, (100 if y == 110 else 6, y), 0, 0.62, (255, 255, 255), 2)
    return image


@pytest.fixture(scope="module")
def crossing(site):
    return fly(site, line(Pose(-250, 100, 120, 80), Pose(250, 60, 120, 110), 100))


def test_hovering_turning_and_climbing(site, tmp_path):
    here = Pose(-100, 120, 90)
    turned = replace(here, heading_deg=200)
    poses = [here] * 20 + line(here, turned, 40) + line(turned, replace(turned, height_m=220), 30)
    shots = fly(site, poses)
    video = as_video(tmp_path, [shot.image for shot in shots])
    track = locate_flight(video, site, settings(flight={"focal35_mm": 24}))
    assert len(track.placed) == 90
    assert_honest(track, shots, 1)
    assert max(map(camera_miss_m, track, shots)) < 4
    assert [fix.height_m for fix in track] == pytest.approx([p.height_m for p in poses], rel=0.02)
    assert 50 < sum(fix.status == "tracked" for fix in track) < 88


def test_burnt_in_text_neither_drags_the_track_nor_bridges_a_cut(site, crossing, tmp_path):
    shots = crossing[:40] + crossing[75:]
    track = locate_flight(
        as_video(tmp_path, [with_overlay(s.image) for s in shots]), site, settings()
    )
    assert len(track.placed) == len(shots)
    assert_honest(track, shots, 1.5)


def test_text_over_featureless_ground_is_not_a_hover(site, crossing, tmp_path):
    water = np.full_like(crossing[0].image, 70)
    images = [shot.image for shot in crossing[:20]] + [water] * 10
    track = locate_flight(as_video(tmp_path, list(map(with_overlay, images))), site, settings())
    assert [fix.placed for fix in track] == [True] * 20 + [False] * 10


def test_a_broken_or_blank_frame_is_lost_and_the_run_goes_on(site, crossing, tmp_path):
    shots = crossing[:30:3]
    frames = as_photos(tmp_path, [shot.image for shot in shots])
    (frames / "3.png").write_bytes(b"not an image")
    cv2.imwrite(frames / "6.png", np.zeros_like(shots[0].image))
    track = locate_flight(frames, site, settings())
    assert [fix.frame for fix in track if not fix.placed] == ["3.png", "6.png"]
    assert "texture" in track[6].reason
    assert_honest(track, shots, 1)


def test_photos_far_apart_are_linked_by_keypoints(site, tmp_path):
    shots = fly(site, [Pose(40 * n - 150, 100, 150, 70 * n) for n in range(6)])
    track = locate_flight(as_photos(tmp_path, [shot.image for shot in shots]), site, settings())
    assert [fix.method for fix in track][1:] == ["prediction"] * 5
    assert_honest(track, shots, 1)


def test_a_fix_spreads_backwards_and_the_error_grows_off_the_map(
    site, landscape, crossing, tmp_path
):
    def east_only(rgb):
        rgb[:, :1050] = 0
        return rgb

    part = altered(landscape, tmp_path, east_only)
    quick = settings(track={"max_drift_m": 12}, search={"effort": 0.1})
    track = locate_flight(as_video(tmp_path, [shot.image for shot in crossing]), part, quick)
    assert_honest(track, crossing, 6)
    assert all(fix.placed for fix in track.fixes[50:])
    assert track[50].error_m > 2 * track[-1].error_m
    assert "too far from any fix" in track[0].reason


def test_leaving_the_map_and_coming_back(site, landscape, crossing, tmp_path):
    def with_gap(rgb):
        rgb[:, 420:1120] = 0
        return rgb

    gapped = altered(landscape, tmp_path, with_gap)
    track = locate_flight(as_video(tmp_path, [shot.image for shot in crossing]), gapped, settings())
    assert_honest(track, crossing, 5)
    assert {fix.status for fix in track.fixes[40:60]} == {"tracked"}
    assert "fix" in {fix.status for fix in track.fixes[80:]}


def test_a_flight_too_low_for_single_frames_is_found_as_a_strip(site, landscape, tmp_path):
    changed = altered(landscape, tmp_path, lambda rgb: another_year(rgb)[:1000, :1000])
    shots = fly(site, line(Pose(-280, 110, 38, 90), Pose(-20, 110, 38, 90), 100))
    video = as_video(tmp_path, [shot.image for shot in shots])
    track = locate_flight(video, changed, settings())
    assert len(track.placed) >= 90
    assert_honest(track, shots, 5)


def test_the_tilt_is_found_from_the_motion(site, tmp_path):
    shots = fly(site, line(Pose(-250, 50, 100, 90, -52), Pose(0, 60, 100, 80, -52), 40))
    sweep = settings(flight={"focal35_mm": 24}, search={"proposers": ["sweep"]})
    track = locate_flight(as_video(tmp_path, [shot.image for shot in shots]), site, sweep)
    assert max(map(camera_miss_m, track, shots)) < 4
    assert [fix.pitch_deg for fix in track] == pytest.approx([-52] * 40, abs=2)


def test_a_misplaced_patch_of_the_map_does_not_pull_the_track(site, landscape, crossing, tmp_path):
    def moved(rgb):
        rgb[1000:1480, 560:980] = rgb[370:850, 560:980]
        rgb[370:850, 560:980] = 120
        return rgb

    video = as_video(tmp_path, [shot.image for shot in crossing])
    track = locate_flight(video, altered(landscape, tmp_path, moved), settings())
    assert len(track.placed) == 100
    assert_honest(track, crossing, 5)


def test_a_mirrored_flight_places_no_frame(site, crossing, tmp_path):
    video = as_video(tmp_path, [cv2.flip(shot.image, 1) for shot in crossing[:60]])
    track = locate_flight(video, site, settings(search={"effort": 0.1}))
    assert not track.placed
    assert all(fix.reason for fix in track)


def test_the_result_does_not_depend_on_the_threads_or_on_a_break(site, crossing, tmp_path):
    video = as_video(tmp_path, [with_overlay(shot.image) for shot in crossing])

    def interrupt(stage, done, total):
        if done > 40:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        locate_flight(video, site, settings(workers=1), progress=interrupt, work_dir=tmp_path)
    with (tmp_path / "track.jsonl").open("ab") as journal:
        journal.write(b'{"steps": [[')
    resumed = locate_flight(video, site, settings(workers=3), work_dir=tmp_path)
    unbroken = locate_flight(video, site, settings(workers=2))
    assert list(map(repr, resumed)) == list(map(repr, unbroken))


def test_a_work_folder_of_another_flight_or_map_is_not_replayed(site, crossing, tmp_path):
    for name, shots in (("first", crossing[:9:3]), ("second", crossing[60:69:3])):
        (tmp_path / name).mkdir()
        frames = as_photos(tmp_path / name, [shot.image for shot in shots])
        for independent in (False, True):
            chosen = settings(track={"independent": independent})
            track = locate_flight(frames, site, chosen, work_dir=tmp_path / "work")
            assert_honest(track, shots, 1)


def test_the_chosen_filter_also_links_photos(site, tmp_path, monkeypatch):
    used, filter_matches = set(), motion.filter_matches
    monkeypatch.setattr(motion, "filter_matches", lambda *a: used.add(a[1]) or filter_matches(*a))
    shots = fly(site, [Pose(40 * n - 150, 100, 150, 70 * n) for n in range(3)])
    frames = as_photos(tmp_path, [shot.image for shot in shots])
    track = locate_flight(frames, site, settings(filter={"name": "rfm-ad"}))
    assert ([fix.method for fix in track], used) == (["rfm-ad", *["prediction"] * 2], {"rfm-ad"})


def test_a_change_of_frame_rate_is_not_a_frozen_video(site, crossing, tmp_path):
    shots = [shot for number, shot in enumerate(crossing[:30]) for _ in range(1 + number % 2)]
    track = locate_flight(as_video(tmp_path, [shot.image for shot in shots]), site, settings())
    assert len(track.placed) == len(shots)
    assert_honest(track, shots, 1)
