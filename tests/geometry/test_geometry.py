import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uavloc.geometry.camera import Camera, attitude, camera_from_world
from uavloc.geometry.fitting import fit_near_similarity, is_sound
from uavloc.geometry.georeference import Georeference, bearing_and_distance
from uavloc.geometry.homography import corners, resizing, similarity, transform, translation

SIZE = (400, 300)
TURNED = similarity(2, 2.5, (200, 150), (9000, 7000))


@given(st.floats(1, 359), st.floats(-120, -10), st.floats(-40, 40))
def test_attitude_comes_back_from_its_rotation(heading, pitch, roll):
    found = attitude(camera_from_world(heading, pitch, roll))
    assert found == pytest.approx((heading, pitch, roll), abs=1e-6)


def test_a_camera_heading_east_and_tilted_up_looks_east():
    assert camera_from_world(90, -60, 0)[2] == pytest.approx([0.5, 0, -np.sqrt(0.75)])


def test_a_wide_lens_is_undone_to_its_corners():
    lens = Camera(SIZE, 260, 260, 201, 148, (-0.25, 0.07, 0.001, 0, 0))
    assert lens.distort(lens.undistort(corners(SIZE))) == pytest.approx(corners(SIZE), abs=0.01)


def test_resizing_keeps_the_outer_corners():
    assert transform(resizing(SIZE, (100, 50)), corners(SIZE)) == pytest.approx(corners((100, 50)))


def test_the_first_pixels_centre_is_half_a_pixel_inside_the_corner():
    degrees = Georeference("EPSG:4326", (0.1, 0, 10, 0, -0.1, 50))
    assert degrees.to_lat_lon([0, 0]) == pytest.approx([49.95, 10.05])
    assert degrees.to_pixels([49.95, 10.25]) == pytest.approx([2, 0])
    assert bearing_and_distance((0, 1), (0, 0)) == pytest.approx((270, 111319.49))


def test_many_points_give_a_full_homography_despite_outliers():
    rng = np.random.default_rng(0)
    true = TURNED @ np.array([[1, 0.05, 0], [0, 1, 0], [1e-4, 2e-4, 1]])
    source = rng.uniform(0, SIZE, (300, 2))
    target = transform(true, source) + rng.normal(0, 0.3, (300, 2))
    target[::3] += rng.uniform(-200, 200, (100, 2))
    fit = fit_near_similarity(source, target, SIZE, TURNED, (80, 20, 5, 2), noise=0.3)
    assert transform(fit.homography, corners(SIZE)) == pytest.approx(
        transform(true, corners(SIZE)), abs=0.6
    )


def test_a_few_points_in_a_corner_give_a_near_similarity_and_a_wide_error():
    rng = np.random.default_rng(0)
    source = rng.uniform(0, 40, (5, 2))
    target = transform(TURNED, source) + rng.normal(0, 1, (5, 2))
    fit = fit_near_similarity(source, target, SIZE, TURNED, (10, 10))
    assert is_sound(fit.homography, SIZE, stretch=1.15, taper=1.3)
    assert fit.centre_sigma > 5


@pytest.mark.parametrize(
    "flaw",
    [np.diag([-1, 1, 1]), np.diag([1, 2, 1]), np.diag([1, 1, np.nan]), translation(0, -0.005).T],
)
def test_mirrored_stretched_and_folded_footprints_are_unsound(flaw):
    assert is_sound(TURNED, SIZE)
    assert not is_sound(TURNED @ flaw, SIZE)
