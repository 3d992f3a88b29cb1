import numpy as np
import pytest

from uavloc.geometry.homography import scaling
from uavloc.verify.parts import rest_score


def rest(agrees, frames=1.0, on_map=np.s_[:]):
    """For random fields that are the same within the fine window `agrees`."""
    rng = np.random.default_rng(0)
    ours, theirs = rng.normal(size=(2, 128, 224, 4)).astype(np.float32)
    theirs[agrees] = ours[agrees]
    shown = np.zeros_like(theirs)
    shown[on_map] = theirs[on_map]
    coarse = ours[::2, ::2].copy(), shown[::2, ::2].copy()
    return rest_score((ours, shown), coarse, scaling(0.5), frames)


@pytest.mark.parametrize(
    "inset", [np.s_[:64, :112], np.s_[35:99, 51:163], np.s_[90:122, 3:59], np.s_[:, 170:]]
)
def test_nothing_is_left_without_an_inset(inset):
    assert rest(inset) < 2.5


def test_half_a_view_is_more_than_a_part():
    assert rest(np.s_[:, :112]) > 10


def test_a_corner_on_the_map_is_judged_by_what_is_on_it():
    corner = np.s_[:64, :96]
    assert rest(corner, on_map=corner) > 10
    assert rest(np.s_[:32, :56], on_map=corner) < 2.5


def test_one_frame_of_a_strip_is_more_than_a_part():
    assert rest(np.s_[:, :56], frames=4.0) > 10
