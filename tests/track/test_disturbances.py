"""Unusual cameras and damaged recordings give right positions, or `lost` with a reason."""

from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

from tests.track.test_flight import SMALL, as_photos, as_video, line
from tests.views import DULL, altered, camera_miss_m, miss_m, settings
from uavloc import Map, locate_flight, read_run
from uavloc.evaluation.landscape import write_landscape
from uavloc.evaluation.simulate import FlightPlan, Pose, plan_camera, render
from uavloc.evaluation.simulate.rendering import lat_lon_at
from uavloc.evaluation.simulate.route import plan_flight, plan_surface
from uavloc.evaluation.simulate.scenery import fractal_noise
from uavloc.jobs.locate import Job, run_job

OBLIQUE = FlightPlan(
    frames=20,
    size=(416, 234),
    focal35_mm=27,
    distortion=-0.05,
    height_m=90,
    pitch_deg=-50,
    wobble_deg=0.5,
    speed_m_s=14,
    hills_m=30,
    buildings_m=12,
    seed=4,
)


def flown(site, turn=lambda pose: pose, **changes):
    """Photos over hills and buildings: OBLIQUE with `changes`, and `turn` applied to each pose."""
    plan = OBLIQUE.model_copy(update=changes)
    surface = plan_surface(site, plan)
    return [
        render(site, turn(pose), plan_camera(plan, number), look, surface)
        for number, (pose, look) in enumerate(plan_flight(site, plan, plan_camera(plan)))
    ]


def filmed(site, start, stop, count):
    """Video frames over flat ground, each with noise of its own."""
    poses = enumerate(line(start, stop, count))
    return [render(site, pose, SMALL, replace(DULL, seed=number)) for number, pose in poses]


def images(shots):
    return [shot.image for shot in shots]


@pytest.fixture(scope="module")
def oblique(site):
    return flown(site)


@pytest.fixture(scope="module")
def eastward(site):
    """From 200 m west of the map's middle to 200 m east, 5 m a frame, seeing 69 m of the way."""
    return filmed(site, Pose(-200, 110, 80, 90), Pose(200, 110, 80, 90), 81)


@pytest.fixture
def locate(site, tmp_path):
    def run(frames, store=as_photos, on=site, **sections):
        return locate_flight(store(tmp_path, frames), on, settings(**sections))

    return run


def assert_within(misses_m, radii_m, most_m):
    misses_m, radii_m = np.array(misses_m), np.array(radii_m, float)
    assert misses_m.max() < most_m
    assert np.mean(misses_m <= radii_m) >= 0.9
    assert (misses_m < 3 * radii_m).all()


def assert_right_or_lost(track, shots, least, most_m=5):
    """`least` is the share to be placed. The centre is scored, and the camera where it is given."""
    assert all(fix.reason for fix in track if not fix.placed)
    pairs = [(fix, shot) for fix, shot in zip(track, shots, strict=True) if fix.placed]
    assert len(pairs) >= least * len(shots)
    assert_within([miss_m(*pair) for pair in pairs], [fix.error_m for fix, _ in pairs], most_m)
    if pairs := [(fix, shot) for fix, shot in pairs if fix.camera_lat is not None]:
        radii_m = [fix.camera_error_m for fix, _ in pairs]
        assert_within([camera_miss_m(*pair) for pair in pairs], radii_m, max(most_m, 10))


def assert_solved(track, shots, least=0.95, typical_m=3):
    """Also, every placed frame has its camera, and the radii are small enough to be of use."""
    assert all(fix.camera_lat is not None for fix in track.placed)
    # The centre jumps by a building's height where the axis grazes a roof's edge.
    assert_right_or_lost(track, shots, least, most_m=25)
    pairs = [(fix, shot) for fix, shot in zip(track, shots, strict=True) if fix.placed]
    cameras_m = [camera_miss_m(*pair) for pair in pairs]
    assert np.median(cameras_m) < typical_m
    assert max(cameras_m) < 3 * typical_m
    assert np.median([miss_m(*pair) for pair in pairs]) < 3
    assert np.median([fix.camera_error_m for fix in track.placed]) < 3 * typical_m


def assert_lens(track, plan=OBLIQUE, within=0.02):
    for number, fix in enumerate(track):
        if fix.placed:
            assert fix.camera.fx == pytest.approx(plan_camera(plan, number).fx, rel=within)


# Cameras


def test_an_oblique_flight_over_hills_and_buildings_needs_no_option(locate, oblique):
    track = locate(images(oblique))
    assert_solved(track, oblique)
    assert_lens(track)
    assert [fix.pitch_deg for fix in track.placed] == pytest.approx(
        [-50] * len(track.placed), abs=2
    )


def test_a_flight_played_backwards(locate, oblique):
    track = locate(images(oblique[::-1]))
    assert_solved(track, oblique[::-1])
    assert_lens(track)


@pytest.mark.parametrize("pitch_deg", [-90, -55])
def test_a_camera_that_banks_with_the_aircraft(site, locate, pitch_deg):
    shots = flown(site, pitch_deg=pitch_deg, bank_deg=25, height_m=110)
    assert_solved(locate(images(shots)), shots, typical_m=6)


def test_a_camera_35_degrees_below_the_horizon(site, locate):
    shots = flown(site, pitch_deg=-35, height_m=70)
    track = locate(images(shots))
    assert_solved(track, shots, least=0.9)
    assert_lens(track)


def test_a_camera_that_tilts_up_to_the_horizon_and_back(site, locate):
    down, level = Pose(-150, 0, 110, 60, -60), Pose(-100, 20, 110, 60, -5)
    shots = filmed(site, down, level, 30) + filmed(site, level, replace(down, east_m=-50), 30)
    track = locate(images(shots), as_video)
    assert "horizon" in track[30].reason
    assert_right_or_lost(track, shots, least=0.5, most_m=25)


def test_a_camera_that_looks_back_past_nadir(site, locate):
    shots = flown(site, lambda pose: replace(pose, pitch_deg=pose.pitch_deg - 68))
    assert_solved(locate(images(shots)), shots)


def test_a_camera_that_is_mounted_upside_down(locate, oblique):
    assert_solved(locate([cv2.flip(image, -1) for image in images(oblique)]), oblique)


def test_a_zoom_is_not_taken_for_a_descent(site, locate):
    shots = flown(site, zoom=1.6)
    track = locate(images(shots))
    assert_solved(track, shots, least=0.9, typical_m=5)
    assert_lens(track, OBLIQUE.model_copy(update={"zoom": 1.6}), within=0.06)


def test_a_fisheye_lens(site, locate):
    shots = flown(site, fisheye=True, distortion=0, focal35_mm=17, pitch_deg=-65, height_m=70)
    assert_solved(locate(images(shots)), shots, least=0.9, typical_m=4)


def test_a_wide_picture_squeezed_to_four_by_three(locate, oblique):
    frames = [cv2.resize(it, (312, 234), interpolation=cv2.INTER_AREA) for it in images(oblique)]
    assert_solved(locate(frames), oblique, least=0.9, typical_m=4)


@pytest.mark.parametrize(("rows", "columns"), [(39, 0), (0, 70)], ids=["letterbox", "pillarbox"])
def test_black_bars(locate, oblique, rows, columns):
    frames = [np.pad(it, ((rows, rows), (columns, columns), (0, 0))) for it in images(oblique)]
    track = locate(frames)
    assert_solved(track, oblique)
    assert_lens(track)


def test_straight_down_an_unknown_lens_gives_the_camera_but_no_height(site, locate):
    shots = flown(site, pitch_deg=-90, wobble_deg=0, height_m=120)
    track = locate(images(shots))
    assert_solved(track, shots)
    assert {fix.height_m for fix in track} == {None}


@pytest.mark.parametrize(
    ("told", "option"),
    [
        ({"focal35_mm": 50}, "--focal35"),
        ({"focal35_mm": 6.7}, "--focal35"),
        ({"focal35_mm": 12.3}, "--focal35"),
        ({"pitch_deg": -80}, "--pitch"),
    ],
    ids=["focal35", "a lens's own", "half", "pitch"],
)
def test_the_frames_overrule_a_wrong_option_and_say_so(locate, oblique, told, option):
    track = locate(images(oblique), flight=told)
    assert_solved(track, oblique)
    assert any(option in note for note in track.notes)


def test_right_options_earn_no_note(locate, oblique):
    track = locate(images(oblique), flight={"focal35_mm": 27, "pitch_deg": -50})
    assert_solved(track, oblique)
    assert not any("--focal35" in note or "--pitch" in note for note in track.notes)


# Maps


def test_a_map_that_is_stretched_one_way(site, landscape, locate, oblique, tmp_path):
    stretched = altered(landscape, tmp_path, lambda rgb: cv2.resize(rgb, None, fx=1.125, fy=1))

    def as_mapped(lat_lon):
        x, y = site.source.to_pixels(lat_lon)
        return stretched.source.to_lat_lon(((x + 0.5) * 1.125 - 0.5, y))

    shots = [
        replace(s, center=as_mapped(s.center), position=as_mapped(s.position)) for s in oblique
    ]
    assert_solved(locate(images(shots), on=stretched), shots, least=0.9, typical_m=4)


def test_a_map_sheet_that_disagrees_with_those_on_both_sides(landscape, locate, eastward, tmp_path):
    def with_a_sheet_30_m_north(rgb):
        rgb[:, 650:890] = np.roll(rgb[:, 650:890], -60, axis=0)
        return rgb

    sheets = altered(landscape, tmp_path, with_a_sheet_30_m_north)
    assert_right_or_lost(locate(images(eastward), as_video, sheets), eastward, least=0.6)


def test_a_circle_round_a_look_alike_is_lost_to_a_better_match_beside_it(
    site, landscape, locate, tmp_path
):
    def with_a_poor_copy_130_m_east(rgb):
        copy = cv2.GaussianBlur(rgb[450:650, 420:680], (0, 0), 1.2)
        copy[:, 170:] = rgb[450:650, 850:940]
        rgb[450:650, 680:940] = copy
        return rgb

    twins = altered(landscape, tmp_path, with_a_poor_copy_130_m_east)
    shot = render(site, Pose(-109, 109, 85), SMALL, DULL)
    circle = {"near": tuple(lat_lon_at(site, 21, 109)), "radius_m": 90}
    (fix,) = locate([shot.image], on=twins, search=circle)
    assert miss_m(fix, shot) <= fix.error_m if fix.placed else fix.reason


# What is in the picture but not on the ground


def with_instruments(image, number):
    """Columns of text, a pitch ladder, and a compass tape that slides."""
    image, white = image.copy(), (255, 255, 255)
    for row, name in enumerate(("ALT", "SPD", "BAT", "SAT", "ISO", "EV", "RSSI", "HOME")):
        for x, value in ((3, 80 + 7 * row), (238, (number // 5 * (row + 3)) % 100)):
            cv2.putText(image, f"{name} {value}", (x, 36 + 21 * row), 0, 0.48, white, 2)
    for y in range(46, 170, 25):
        cv2.line(image, (118, y), (148, y), white, 2)
        cv2.line(image, (172, y), (202, y), white, 2)
        cv2.putText(image, str(abs(y - 96) // 5), (94, y + 4), 0, 0.4, white, 1)
    for mark in range(12):
        cv2.putText(image, f"|{mark * 30}", ((mark * 40 - number) % 480 - 40, 14), 0, 0.4, white, 1)
    return image


def test_dense_burnt_in_text(locate, eastward):
    frames = [with_instruments(shot.image, number) for number, shot in enumerate(eastward)]
    assert_right_or_lost(locate(frames, as_video), eastward, least=0.9)


@pytest.mark.parametrize("follows", [False, True], ids=["still", "following"])
def test_a_mini_map_is_not_the_ground_even_when_nothing_else_shows(site, locate, eastward, follows):
    shots, frames = eastward[:50], []
    for number, shot in enumerate(shots):
        frame = shot.image.copy() if number < 38 else np.full_like(shot.image, 190)
        frame[92:, 180:] = site.rgb(1, 330 + 2 * number * follows, 420, 140, 100)[0]
        frames.append(cv2.rectangle(frame, (179, 91), (319, 191), (255, 255, 255), 2))
    assert_right_or_lost(locate(frames, as_video), shots, least=0.7)


def test_drifting_cloud_does_not_carry_the_track_away(locate, eastward):
    rng, frames = np.random.default_rng(0), []
    thickness, light = fractal_noise(900, 130, rng, 5), fractal_noise(900, 24, rng, 4)
    for number, shot in enumerate(eastward):
        window = np.s_[400 - 4 * number :, 6 * number :]  # across the ground's own motion
        cover = 4.5 * np.exp(-(((number - 40) / 13) ** 2)) - 1.2  # complete in mid-flight
        share = np.clip(thickness[window][:192, :320, None] * 0.7 + cover, 0, 1)
        cloud = np.clip(205 + 16 * light[window][:192, :320, None], 0, 255)
        frames.append((shot.image * (1 - share) + cloud * share).astype(np.uint8))
    assert_right_or_lost(locate(frames, as_video), eastward, least=0.5, most_m=10)


def dissolved(first, second, overlap):
    pairs = zip(first[-overlap:], second, np.linspace(0, 1, overlap + 2)[1:-1], strict=False)
    blend = [cv2.addWeighted(a.image, 1 - share, b.image, share, 0) for a, b, share in pairs]
    return images(first[:-overlap]) + blend + images(second[overlap:])


def test_a_dissolve_between_two_clips(site, locate, eastward):
    first, second = (
        eastward[:35],
        filmed(site, Pose(-60, -170, 80, 80), Pose(110, -140, 80, 80), 35),
    )
    track = locate(dissolved(first, second, 12), as_video)
    either = [
        min(both, key=lambda shot, fix=fix: miss_m(fix, shot) if fix.placed else 0)
        for fix, *both in zip(track.fixes[23:35], first[23:], second[:12], strict=True)
    ]
    assert_right_or_lost(track, first[:23] + either + second[12:], least=0.7)


def test_a_dissolve_to_a_clip_that_is_off_the_map(locate, eastward, tmp_path):
    elsewhere = Map.open(write_landscape(tmp_path / "elsewhere.tif", size_px=600, seed=7))
    first, second = eastward[:35], filmed(elsewhere, Pose(-75, 0, 80, 90), Pose(70, 0, 80, 90), 30)
    track = locate(dissolved(first, second, 12), as_video, search={"effort": 0.1})
    assert all(fix.reason and not fix.placed for fix in track.fixes[35:])
    assert_right_or_lost(replace(track, fixes=track.fixes[:35]), first, least=0.6)


# Damaged recordings


def test_a_frozen_stretch_is_not_a_hover(locate, eastward):
    frames = images(eastward)
    frames[31:50] = [frames[30]] * 19
    assert_right_or_lost(locate(frames, as_video), eastward, least=0.7, most_m=10)


def test_frames_dropped_over_a_repeating_pattern(landscape, locate, tmp_path):
    def with_a_plantation(rgb):
        plot = 95 + 30 * fractal_noise(40, 10, np.random.default_rng(0), 2)[..., None]
        rgb[388:708, 568:968] = np.tile(np.clip(plot * (0.9, 1.1, 0.7), 1, 255), (8, 10, 1))
        return rgb

    planted = altered(landscape, tmp_path, with_a_plantation)
    shots = filmed(planted, Pose(-200, 110, 80, 90), Pose(200, 110, 80, 90), 81)
    del shots[36:44]  # 40 m: exactly two plots, so the picture shows no jump
    track = locate(images(shots), as_video, planted)
    assert_right_or_lost(track, shots, least=0.55, most_m=10)


def test_a_jpeg_whose_rows_have_slipped(site, eastward, tmp_path):
    shots = eastward[:36:3]
    for number, shot in enumerate(shots):
        data = cv2.imencode(".jpg", shot.image[..., ::-1])[1].tobytes()
        if number == 6:  # without these bytes, every later block is drawn too early
            data = data[: len(data) // 6] + data[len(data) // 6 + 500 :]
        (tmp_path / f"{number}.jpg").write_bytes(data)
    assert_right_or_lost(locate_flight(tmp_path, site, settings()), shots, least=0.9)


def test_a_damaged_stretch_of_video(site, eastward, tmp_path):
    video = as_video(tmp_path, images(eastward))
    with av.open(video) as container:
        packets = [(packet.pos, packet.size) for packet in container.demux() if packet.size]
    data, rng = bytearray(video.read_bytes()), np.random.default_rng(0)
    for start, size in packets[45:55]:
        data[start + size // 4 : start + size] = rng.bytes(size - size // 4)
    video.write_bytes(data)
    track = locate_flight(video, site, settings())
    shots = [eastward[int(fix.frame)] for fix in track]
    assert_right_or_lost(track, shots, least=0.5, most_m=10)


# What the run keeps


@pytest.mark.parametrize("pitch_deg", [-50, -90], ids=["lens", "distortion alone"])
def test_the_run_folder_keeps_the_lens_and_the_relief(site, tmp_path, pitch_deg):
    shots = flown(site, frames=10, pitch_deg=pitch_deg, wobble_deg=0, distortion=-0.1)
    frames = as_photos(tmp_path, images(shots))
    run_job(Job(frames, (site.path,), tmp_path / "run", settings()))
    kept, found = read_run(tmp_path / "run").track, locate_flight(frames, site, settings())
    assert [fix.camera for fix in kept] == [fix.camera for fix in found]
    assert {fix.camera.is_nominal for fix in kept} == {pitch_deg == -90}
    corner = found[5].to_lat_lon([10, 220])
    assert kept[5].to_lat_lon([10, 220]) == pytest.approx(corner, abs=1e-8)
    assert found[5].to_pixels(corner) == pytest.approx([10, 220], abs=0.01)
    relief = kept.relief
    assert len(relief.points) > 200
    assert np.array_equal(relief.points, found.relief.points)
    assert np.bincount(relief.sightings[:, 1]).min() >= 2
    cameras = [(kept[row].camera_lat, kept[row].camera_lon) for row in relief.keyframes]
    assert relief.cameras[:, :2] == pytest.approx(np.array(cameras), abs=1e-7)
    assert 8 < np.ptp(np.percentile(relief.points[:, 2], [5, 95])) < 50
