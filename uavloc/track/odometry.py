"""Ties each frame to the latest keyframe, and decides which frames are keyframes."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from uavloc.arrays import Floats, Image, size_of
from uavloc.errors import InputError
from uavloc.features.keypoints import Features
from uavloc.flights.frame import Frame
from uavloc.geometry.fitting import Fit
from uavloc.geometry.homography import corners, resizing, transform
from uavloc.track import motion
from uavloc.track.picture import Picture, undistorted
from uavloc.track.placing import BLANK
from uavloc.track.reporting import without_pixels

_MAX_SIDE_PX = 520  # video is halved down to this: halving is the cheapest way to shrink
# A new keyframe once the image's corners have moved by this share of its span, half the points
# are gone, or this many frames have passed: a hover is checked against the map too.
_KEY_MOTION, _KEY_SURVIVORS, _KEY_FRAMES = 0.3, 0.5, 90
_TRUSTED_FLOW = 0.4  # the share of followed points that must agree
_STILL_PX, _MOVED_PX = 0.7, 4.0
_MAX_OVERLAY_POINTS = 200


@dataclass(frozen=True, slots=True, eq=False)
class Link:
    """From one frame's undistorted pixels to another's, with its standard error in the former."""

    homography: Floats
    sigma: float


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """One frame. `link` leads to the latest keyframe before it; a keyframe without one follows a
    cut. `reason` is set for a frame that is of no use."""

    frame: Frame
    link: Link | None = None
    is_key: bool = False
    reason: str = ""


@dataclass
class Memory:
    """All that the odometry carries past a keyframe; with that frame, enough to resume."""

    velocity: Floats = field(default_factory=lambda: np.eye(3))
    """The last step's motion, from the earlier image to the later."""
    overlay: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    """Points that stayed still while the ground moved: logos, text, landing gear."""


class Odometry:
    def __init__(self, memory: Memory | None = None) -> None:
        self.memory = memory or Memory()
        self._previous: Image | None = None
        self._previous_keypoints: Features | None = None
        self._at_key = self._points = np.zeros((0, 2), np.float32)
        self._key_from_previous, self._from_key_frame = np.eye(3), np.eye(3)
        self._found = self._age = 0

    def step(self, frame: Frame, *, is_video: bool) -> tuple[Step, Picture | None]:
        """The frame's step, and its picture if it is a keyframe."""
        bare = without_pixels(frame)
        try:
            picture = None if is_video and self._previous is not None else Picture.of(frame)
            grey = _grey(frame, None if is_video else picture)
        except InputError as error:
            return Step(bare, reason=str(error)), None
        from_frame = resizing(frame.size, size_of(grey))
        link, is_key, keypoints = None, True, None
        if self._previous is not None and self._previous.shape == grey.shape:
            fit, is_key = self._by_flow(self._previous, grey)
            if fit is None:
                keypoints = motion.keypoints(grey)
                fit = self._by_keypoints(self._previous, grey, keypoints)
            if fit is not None:
                link = self._link(fit, grey, from_frame)
        if is_key:
            points = motion.find_corners(grey, self.memory.overlay)
            if link is None and len(points) < motion.MIN_POINTS:
                return Step(bare, reason=BLANK), None
            self._at_key = self._points = points
            self._key_from_previous, self._from_key_frame = np.eye(3), from_frame
            self._found, self._age = len(points), 0
        self._previous, self._previous_keypoints = grey, keypoints
        return Step(bare, link, is_key), (picture or Picture.of(frame)) if is_key else None

    def _by_flow(self, before: Image, grey: Image) -> tuple[Fit | None, bool]:
        """The motion to the keyframe, and whether it is time for a new one."""
        if len(self._points) < motion.MIN_POINTS:
            return None, True
        size = size_of(grey)
        moved, followed = motion.follow(before, grey, self._points, self.memory.velocity)
        moved, at_key = moved[followed], self._at_key[followed]
        fit = motion.fit_motion(moved, at_key, size)
        if fit is None or np.mean(fit.residuals < motion.INLIER_PX) < _TRUSTED_FLOW:
            return None, True
        agreeing = np.count_nonzero(fit.residuals < motion.INLIER_PX)
        if agreeing < _TRUSTED_FLOW * len(self._points) and not motion.looks_alike(
            grey, before, np.linalg.solve(self._key_from_previous, fit.homography)
        ):
            return None, True
        overlay = (np.hypot(*(moved - at_key).T) < _STILL_PX) & (fit.residuals > _MOVED_PX)
        if overlay.any():
            spots = np.vstack([self.memory.overlay, at_key[overlay]])
            self.memory.overlay = spots[-_MAX_OVERLAY_POINTS:]
        kept = (fit.residuals < 3 * motion.INLIER_PX) & ~overlay
        self._points, self._at_key = moved[kept], at_key[kept]
        self._age += 1
        shift = np.hypot(*(transform(fit.homography, corners(size)) - corners(size)).T).mean()
        return fit, bool(
            shift > _KEY_MOTION * np.sqrt(grey.size)
            or agreeing < max(_KEY_SURVIVORS * self._found, 1.5 * motion.MIN_POINTS)
            or self._age >= _KEY_FRAMES
        )

    def _by_keypoints(self, before: Image, grey: Image, keypoints: Features) -> Fit | None:
        earlier = self._previous_keypoints or motion.keypoints(before)
        fit = motion.match_motion(keypoints, earlier, size_of(grey))
        if fit is None or not motion.looks_alike(grey, before, fit.homography):
            return None
        return replace(fit, homography=self._key_from_previous @ fit.homography)

    def _link(self, fit: Fit, grey: Image, from_frame: Floats) -> Link:
        self.memory.velocity = np.linalg.solve(fit.homography, self._key_from_previous)
        self._key_from_previous = fit.homography
        # Points on roofs and points on the ground part ways; the plane fitted lies between them.
        spread = np.minimum(fit.residuals, 3 * motion.INLIER_PX).mean()
        sigma = np.hypot(2 * fit.centre_sigma, 0.7 * spread) / from_frame[0, 0]
        homography = np.linalg.solve(self._from_key_frame, fit.homography @ from_frame)
        return Link(homography, float(sigma))


def _grey(frame: Frame, picture: Picture | None) -> Image:
    if picture is not None:
        return cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2GRAY)
    side = max(frame.size)
    while side > _MAX_SIDE_PX:
        side //= 2
    return undistorted(frame.grey(side), frame.camera)[0]
