"""Camera calibrations in the YAML of OpenCV and of ROS."""

import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from uavloc.arrays import Size
from uavloc.errors import InputError
from uavloc.flights.pixels import upright_size
from uavloc.geometry.camera import Camera
from uavloc.io.tables.headers import plain
from uavloc.io.text import read_text
from uavloc.io.yamlfile import parse_yaml

_MAX_BYTES = 1 << 20
_MATRIX_KEYS = ("cameramatrix", "k", "mtx", "intrinsicmatrix")
_DISTORTION_KEYS = ("distortioncoefficients", "distcoeffs", "distcoeff", "distortion", "dist", "d")
_MODELS = ("", "plumbbob", "rationalpolynomial", "radtan")  # all OpenCV's standard model
_COEFFICIENT_COUNTS = (0, 4, 5, 8, 12, 14)
_SAME_SHAPE = 0.01
# With no size in the file, a principal point this far from the middle shows another resolution.
_OFF_CENTRE = 0.1
_REMEDY = "give a calibration as OpenCV's or ROS's tools write it"


@dataclass(frozen=True)
class Calibration:
    """A camera as calibrated. Its size is (0, 0) if the file does not give one."""

    path: Path
    calibrated: Camera
    _fitted: dict[tuple[Size, int], Camera] = field(default_factory=dict, compare=False)

    def camera(self, size: Size, orientation: int = 1) -> Camera:
        """The camera of an upright image of this size, which `orientation` made upright."""
        if (size, orientation) not in self._fitted:
            self._fitted[size, orientation] = self._fit(size, orientation)
        return self._fitted[size, orientation]

    def _fit(self, size: Size, orientation: int) -> Camera:
        # A calibration may be of the upright image, or of the sensor as it lay.
        for turn in (1, orientation):
            camera, (width, height) = self.calibrated, upright_size(size, turn)
            if camera.size == (0, 0):
                off_centre = max(abs(camera.cx / width - 0.5), abs(camera.cy / height - 0.5))
                if off_centre < _OFF_CENTRE:
                    return _upright(replace(camera, size=(width, height)), turn)
            elif abs(camera.size[0] / camera.size[1] * height / width - 1) < _SAME_SHAPE:
                return _upright(camera.resized((width, height)), turn)
        frames = f"frames of {size[0]} x {size[1]}"
        if self.calibrated.size == (0, 0):
            raise InputError(f"{self.path} does not suit {frames}: add image_width, image_height")
        width, height = self.calibrated.size
        raise InputError(
            f"{self.path} is for images of {width} x {height}, another shape than {frames}: "
            "calibrate in the mode that was flown, or pass --focal35 instead"
        )


def _upright(camera: Camera, orientation: int) -> Camera:
    """The camera of the image after an EXIF orientation, as a transpose and flips."""
    if orientation == 1:
        return camera
    (width, height), fx, fy, cx, cy = camera.size, camera.fx, camera.fy, camera.cx, camera.cy
    k1, k2, p1, p2, *rest = camera.distortion or (0.0,) * 4
    if any(rest[4:]):
        raise InputError("thin-prism and tilt terms cannot be turned: calibrate upright images")
    if orientation > 4:
        width, height, fx, fy, cx, cy, p1, p2 = height, width, fy, fx, cy, cx, p2, p1
    if orientation in (2, 3, 6, 7):
        cx, p2 = width - 1 - cx, -p2
    if orientation in (3, 4, 7, 8):
        cy, p1 = height - 1 - cy, -p1
    return Camera((width, height), fx, fy, cx, cy, (k1, k2, p1, p2, *rest))


def read_calibration(path: Path) -> Calibration:
    # OpenCV's directive is not YAML's, and its tags name types that only OpenCV has.
    text = re.sub(
        r"^%YAML[:. \d]*|!!opencv-[\w-]+", "", read_text(path, _MAX_BYTES), flags=re.MULTILINE
    )
    document = parse_yaml(text, str(path))
    entries = document.items() if isinstance(document, dict) else ()
    keys = {plain(str(key)): value for key, value in entries}

    def numbers(*names: str) -> list[float]:
        name = next((name for name in names if name in keys), None)
        try:
            return _flattened(keys[name]) if name else []
        except (KeyError, TypeError, ValueError, OverflowError):
            raise InputError(f"{path}: {name} does not hold numbers: {_REMEDY}") from None

    matrix, distortion = numbers(*_MATRIX_KEYS), numbers(*_DISTORTION_KEYS)
    if len(matrix) != 9:
        raise InputError(f"{path} has no camera_matrix of nine numbers: {_REMEDY}")
    fx, _, cx, zero, fy, cy, *last_row = matrix
    if min(fx, fy) <= 0 or zero or last_row != [0, 0, 1]:
        raise InputError(f"{path}: camera_matrix is not [fx 0 cx, 0 fy cy, 0 0 1]: {_REMEDY}")
    model = "fisheye" if any(numbers("fisheyemodel")) else str(keys.get("distortionmodel") or "")
    if plain(model) not in _MODELS:
        raise InputError(
            f"{path} uses the {model!r} lens model, which is not supported: "
            "calibrate with plumb_bob or rational_polynomial"
        )
    if len(distortion) not in _COEFFICIENT_COUNTS:
        raise InputError(f"{path} has {len(distortion)} distortion coefficients: {_REMEDY}")
    size = numbers("imagewidth", "width") + numbers("imageheight", "height") or numbers("imagesize")
    if size and (len(size) != 2 or min(size) < 1):
        raise InputError(f"{path} needs both image_width and image_height, in pixels: add them")
    width, height = map(round, size or (0, 0))
    return Calibration(path, Camera((width, height), fx, fy, cx, cy, tuple(distortion)))


def _flattened(value: Any) -> list[float]:
    if isinstance(value, dict):
        return _flattened(value["data"])
    if isinstance(value, list):
        return [number for item in value for number in _flattened(item)]
    if not math.isfinite(number := float(value)):
        raise ValueError(value)
    return [number]
