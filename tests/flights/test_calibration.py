import cv2
import numpy as np
import pytest

from tests.flights.samples import texture, write_photo, written
from uavloc.errors import InputError
from uavloc.flights.calibration import read_calibration
from uavloc.flights.flight import open_flight
from uavloc.flights.photos import read_frame
from uavloc.geometry.camera import Camera
from uavloc.settings.flight import FlightSettings

CAMERA = Camera((192, 128), 150, 160, 97.5, 61.5, (-0.2, 0.05, 0.004, -0.003, 1e-5))
SIZE = "image_width: 192\nimage_height: 128\n"
ROS = f"""{SIZE}camera_matrix: {{rows: 3, cols: 3, data: [150, 0, 97.5, 0, 160, 61.5, 0, 0, 1]}}
distortion_model: plumb_bob
distortion_coefficients: {{rows: 1, cols: 5, data: [-0.2, 0.05, 0.004, -0.003, 1e-05]}}
"""


def test_what_opencv_and_ros_write_is_read(tmp_path):
    storage = cv2.FileStorage(str(tmp_path / "opencv.yml"), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 192)
    storage.write("image_height", 128)
    storage.write("camera_matrix", CAMERA.matrix)
    storage.write("dist_coeffs", np.array([CAMERA.distortion]))
    storage.release()
    windows = written(tmp_path / "ros.yaml", ROS.replace("\n", "\r\n"), "utf-8-sig")
    for path in (tmp_path / "opencv.yml", windows):
        assert read_calibration(path).calibrated == CAMERA


def test_a_calibration_is_scaled_to_the_frame(tmp_path):
    settings = FlightSettings(calibration=written(tmp_path / "c.yaml", ROS), focal35_mm=99)
    assert read_frame(texture(), settings).camera == Camera(
        (96, 64), 75, 80, 48.5, 30.5, CAMERA.distortion
    )


@pytest.mark.parametrize(
    ("orientation", "turn"), [(6, lambda x, y: (127 - y, x)), (8, lambda x, y: (y, 191 - x))]
)
def test_a_calibration_turns_with_the_photo(tmp_path, orientation, turn):
    settings = FlightSettings(calibration=written(tmp_path / "c.yaml", ROS))
    photo = write_photo(tmp_path / "a.jpg", texture(192, 128), orientation=orientation)
    turned = read_frame(photo, settings).camera
    np.testing.assert_allclose(turned.distort(turn(10, 20)), turn(*CAMERA.distort([10, 20])))


def test_a_calibration_that_fits_no_photo_is_refused(tmp_path):
    write_photo(tmp_path / "1.jpg", texture(64, 64))
    settings = FlightSettings(calibration=written(tmp_path / "c.yaml", ROS))
    with pytest.raises(InputError, match="192 x 128, another shape"):
        open_flight(tmp_path, settings)
    write_photo(tmp_path / "2.jpg")
    assert [bool(frame.error) for frame in open_flight(tmp_path, settings).frames()] == [
        True,
        False,
    ]


def test_a_calibration_without_a_size_is_not_guessed_onto_another_resolution(tmp_path):
    calibration = read_calibration(written(tmp_path / "c.yaml", ROS.replace(SIZE, "")))
    assert calibration.camera((192, 128)) == CAMERA
    with pytest.raises(InputError, match="add image_width"):
        calibration.camera((96, 64))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("plumb_bob", "equidistant", "lens model"),
        ("camera_matrix", "other", "no camera_matrix"),
        ("[150, 0, 97.5, 0, 160, 61.5, 0, 0,", "[150, 0, 0, 0, 160, 0, 97.5, 61.5,", "is not"),
        ("150", "wide", "does not hold numbers"),
        ("0.004, -0.003, ", "", "3 distortion"),
        ("image_height: 128", "", "needs both"),
    ],
)
def test_a_calibration_that_would_mislead_is_refused(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read_calibration(written(tmp_path / "c.yaml", ROS.replace(old, new)))
