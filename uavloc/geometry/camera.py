"""The pinhole camera, its lens, and its attitude over the ground.

Camera axes are OpenCV's: x right, y down, z forward. World axes are east, north, up.
"""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from uavloc.geometry.arrays import Floats, Size
from uavloc.geometry.homography import centre, resizing

# A 35 mm equivalent compares diagonals (43.27 mm): that makes a 3:2 sensor 36 mm wide and a 4:3
# one 34.6 mm. Drones cut 16:9 from the full width of the sensor, which is most often 4:3.
_WIDTH_3_2_MM = 36.0
_WIDTH_4_3_MM = 34.62


@dataclass(frozen=True)
class Camera:
    """Intrinsics in the pixels of an image of `size`, and OpenCV's distortion coefficients."""

    size: Size
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()

    @classmethod
    def from_focal35(cls, focal35_mm: float, size: Size) -> Self:
        three_by_two = abs(max(size) / min(size) - 1.5) < 0.02
        focal = focal35_mm * max(size) / (_WIDTH_3_2_MM if three_by_two else _WIDTH_4_3_MM)
        cx, cy = centre(size)
        return cls(size, focal, focal, float(cx), float(cy))

    @property
    def matrix(self) -> Floats:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def resized(self, size: Size) -> Self:
        (fx, _, cx), (_, fy, cy), _ = (resizing(self.size, size) @ self.matrix).tolist()
        return replace(self, size=size, fx=fx, fy=fy, cx=cx, cy=cy)

    def undistort(self, pixels: ArrayLike) -> Floats:
        """Where a perfect lens would have put these (..., 2) pixels."""
        points = np.asarray(pixels, float)
        if not any(self.distortion) or not points.size:
            return points
        # OpenCV's default of five iterations leaves pixels of error in a wide lens's corners.
        undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 4, 5
        ideal: Floats = undistort(
            points.reshape(-1, 1, 2),
            self.matrix,
            np.array(self.distortion),
            R=np.eye(3),
            P=self.matrix,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4),
        )
        return ideal.reshape(points.shape)

    def distort(self, pixels: ArrayLike) -> Floats:
        """The inverse of `undistort`."""
        points = np.asarray(pixels, float)
        if not any(self.distortion) or not points.size:
            return points
        flat = (points.reshape(-1, 2) - (self.cx, self.cy)) / (self.fx, self.fy)
        rays, zero = np.column_stack([flat, np.ones(len(flat))]), np.zeros(3)
        seen, _ = cv2.projectPoints(rays, zero, zero, self.matrix, np.array(self.distortion))
        return np.asarray(seen, float).reshape(points.shape)


def camera_from_world(heading_deg: float, pitch_deg: float, roll_deg: float) -> Floats:
    """The rotation of a camera with this attitude.

    Heading is clockwise from north, of the image's up direction on the ground. Pitch is -90
    straight down and 0 level. Roll then swings the view about the image's vertical axis, positive
    to the right, which unlike a roll about the optical axis stays distinct from heading at nadir.
    """
    heading, tilt, roll = np.radians([heading_deg, pitch_deg + 90, roll_deg])
    down = np.array(
        [
            [np.cos(heading), -np.sin(heading), 0],
            [-np.sin(heading), -np.cos(heading), 0],
            [0, 0, -1],
        ]
    )
    up = np.array([[1, 0, 0], [0, np.cos(tilt), np.sin(tilt)], [0, -np.sin(tilt), np.cos(tilt)]])
    side = np.array([[np.cos(roll), 0, -np.sin(roll)], [0, 1, 0], [np.sin(roll), 0, np.cos(roll)]])
    result: Floats = side @ up @ down
    return result


def attitude(rotation: Floats) -> tuple[float, float, float]:
    """Heading, pitch and roll in degrees: the inverse of `camera_from_world`."""
    east, north, up = -rotation[1]
    tilt = np.arcsin(np.clip(up, -1, 1))
    roll = np.arctan2(rotation[0, 2], -rotation[2, 2])
    heading_deg, tilt_deg, roll_deg = np.degrees([np.arctan2(east, north), tilt, roll]).tolist()
    return heading_deg % 360, tilt_deg - 90, roll_deg
