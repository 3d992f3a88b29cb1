import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from uavloc.flights.angles import from_airframe, from_gimbal, spun
from uavloc.flights.telemetry.autopilot import euler_deg
from uavloc.geometry.camera import camera_from_world

yaws, tilts = st.floats(-180, 360), st.floats(-40, 40)
ENU_FROM_NED = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])


def body_axes(yaw, pitch, roll):
    """Forward, right and down, as rows in east, north, up."""
    return (ENU_FROM_NED @ Rotation.from_euler("ZYX", [yaw, pitch, roll], True).as_matrix()).T


def rotation(angles):
    return camera_from_world(*np.ravel(angles))


@given(yaws, st.floats(-120, -16), st.just(180.0) | st.floats(-180, 180))
def test_a_gimbal_looks_along_its_nose(yaw, pitch, roll):
    forward, right, down = body_axes(yaw, pitch, roll)
    converted = from_gimbal(*np.array([[yaw], [pitch], [roll]]))
    np.testing.assert_allclose(rotation(converted), [right, down, forward], atol=1e-7)


@given(yaws, st.floats(-15, -0.1), st.floats(-3, 3), st.sampled_from([0, 180]))
def test_a_level_gimbal_loses_its_slight_roll_but_not_half_a_turn(yaw, pitch, slight, roll):
    forward, right, down = body_axes(yaw, pitch, roll)
    converted = from_gimbal(*np.array([[yaw], [pitch], [roll + slight]]))
    np.testing.assert_allclose(rotation(converted), [right, down, forward], atol=1e-6)


@given(yaws, tilts, tilts)
def test_a_fixed_camera_looks_out_of_the_belly(yaw, pitch, roll):
    forward, right, down = body_axes(yaw, pitch, roll)
    converted = from_airframe(*np.array([[yaw], [pitch], [roll]]))
    np.testing.assert_allclose(rotation(converted), [right, -forward, down], atol=1e-7)


@given(yaws, tilts, tilts)
def test_a_quarter_spin_puts_the_right_edge_on_top(heading, tilt, roll):
    before = np.array([[heading], [tilt - 90], [roll]])
    right, down, forward = rotation(before)
    after = spun(tuple(before), np.array([90.0]))
    np.testing.assert_allclose(rotation(after), [down, -right, forward], atol=1e-7)


@given(yaws, st.just(-90.0) | st.floats(-90, 80), tilts, st.sampled_from([1, -1]))
def test_quaternions_keep_their_attitude_even_at_nadir(yaw, pitch, roll, sign):
    x, y, z, w = sign * Rotation.from_euler("ZYX", [yaw, pitch, roll], True).as_quat()
    found = np.ravel(euler_deg(np.array([[w], [x], [y], [z]])))
    np.testing.assert_allclose(body_axes(*found), body_axes(yaw, pitch, roll), atol=1e-7)
