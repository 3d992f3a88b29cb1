import numpy as np
import pytest

from tests.filters.scenes import f_score, scene
from uavloc.filters.invariant_factor import invariant_factors


@pytest.mark.parametrize("turn_deg", [0, -60, 100, 180])
def test_the_rotation_and_scale_are_reported(turn_deg):
    matches, right = scene(turn_deg=turn_deg, scale=0.35)
    found = invariant_factors(matches)
    assert f_score(found.keep, right) > 0.95
    assert found.scale == pytest.approx(0.35, rel=0.02)
    assert abs((found.rotation_deg - turn_deg + 180) % 360 - 180) < 1


def test_unrelated_images_have_no_factors():
    found = invariant_factors(scene(0, 500)[0])
    assert np.isnan(found.scale) and np.isnan(found.rotation_deg)
