import numpy as np
import pytest

from uavloc import InputError, Matches

XY = np.arange(8.0).reshape(4, 2)
ONES = np.ones(4)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"target_xy": XY[:3]}, "target_xy has 3 rows and query_xy has 4"),
        ({"query_xy": np.where(XY == 5, np.nan, XY)}, "query_xy holds nan in row 2"),
        ({"target_xy": np.where(XY == 0, np.inf, XY)}, "target_xy holds inf in row 0"),
        ({"query_xy": XY.T}, r"shape \(2, 4\): give N x 2"),
        ({"query_xy": [[1, 2], [3]]}, "not an array of numbers"),
        ({"ratio": ONES[:2]}, "ratio has 2 rows"),
        ({"ratio": 1.2 * ONES}, "from 0 to 1"),
        ({"scale": ONES}, "both or neither"),
        ({"scale": 0 * ONES, "rotation": ONES}, "positive"),
        ({"affine": np.ones((4, 2, 2))}, "singular"),
        ({"affine": [np.eye(2)] * 4, "scale": ONES, "rotation": ONES}, "one or the other"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(given, message):
    with pytest.raises(InputError, match=message):
        Matches(**{"query_xy": XY, "target_xy": XY} | given)


def test_lists_and_opencv_layouts_are_accepted():
    matches = Matches(XY.tolist(), XY.astype("f4").reshape(4, 1, 2), ratio=ONES[:, None])
    assert (matches.target_xy == XY).all() and matches.ratio.shape == (4,)
    assert len(Matches([], [])) == 0


def test_selection_takes_every_column_along():
    matches = Matches(XY, XY + 1, scale=[1, 2, 3, 4], rotation=[5, 6, 7, 8])
    chosen = matches[np.array([False, True, False, True])]
    assert chosen.target_xy.tolist() == [[3, 4], [7, 8]]
    assert (chosen.scale.tolist(), chosen.rotation.tolist(), chosen.ratio) == ([2, 4], [6, 8], None)


def test_neither_the_caller_nor_a_filter_can_change_them():
    xy = XY.copy()
    matches = Matches(xy, xy)
    xy[0] = 99
    assert (matches.query_xy == XY).all()
    with pytest.raises(ValueError, match="read-only"):
        matches.query_xy[0] = 1


def test_affine_frames_give_their_scale_and_turn():
    scale, rotation = Matches(XY[:1], XY[:1], affine=[[[0, -3], [3, 0]]]).scale_and_rotation()
    assert (scale[0], rotation[0]) == pytest.approx((3, np.pi / 2))
