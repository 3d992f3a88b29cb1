"""Follows points from frame to frame, and decides which frames are keyframes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from uavloc.arrays import Floats, Image, Indices, Mask, Size, size_of
from uavloc.errors import InputError
from uavloc.features.keypoints import Features
from uavloc.flights.frame import Frame
from uavloc.geometry.homography import corners, resizing, transform
from uavloc.settings.filters import FilterSettings
from uavloc.solve.model import Sighting
from uavloc.track import motion, overlay
from uavloc.track.motion import Flow
from uavloc.track.optics import seen_from_frame, told_of
from uavloc.track.overlay import Packed
from uavloc.track.picture import Picture, undistorted
from uavloc.verify.reasons import Reason, Refused

_MAX_SIDE_PX = 520  # video is halved down to this: halving is the cheapest way to shrink
# A new keyframe once the image's corners have moved by this share of its span, this share of the
# points is left, or this many frames have passed: a hover is checked against the map too.
_KEY_MOTION, _KEY_SURVIVORS, KEY_FRAMES = 0.16, 0.55, 90
_TRUSTED_SHARE, _SURE_SHARE = 0.15, 0.7
_SURPRISE_PX, _SURPRISE_MISFIT = 2.5, 1.5
# A point is followed through this many keyframes, which bounds its drift and the solver's band.
# They differ, so that points born together do not all end together.
_LEAST_LIFE, _LIVES = 3, 4
_POINTS_BETWEEN_KEYS = 36  # at least
# A change of frame rate repeats a picture once or twice. An aircraft does not stop within a frame.
REPEATS, _REPEAT_SHARE, _MOVING_PX = 2, 0.25, 0.4


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """One frame: a keyframe if it has a `key`, and of no use if it has a `refusal`.

    Any other has points of the keyframe before it, as `ids` and where they are `seen`.
    """

    frame: Frame
    ids: Indices | None = None
    seen: Floats | None = None
    key: "Key | None" = None
    refusal: Refused | None = None
    repeats: int = 0
    """How many frames in a row have shown the same picture, in the midst of a motion."""
    jumps: bool = False
    """Whether it is further on than one frame's motion."""


@dataclass(frozen=True, slots=True, eq=False)
class Key:
    sighting: Sighting
    motion: Floats | None
    """From the image points of the keyframe before to its own; None after a cut."""
    frames: int
    """Since the keyframe before."""
    overlay: Packed | None = None


@dataclass
class Memory:
    """All that the odometry carries past a keyframe; with that frame, enough to resume."""

    points: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    ids: Indices = field(default_factory=lambda: np.zeros(0, int))
    lives: Indices = field(default_factory=lambda: np.zeros(0, int))
    roughness: Floats = field(default_factory=lambda: np.zeros(0))
    next_id: int = 0
    velocity: Floats = field(default_factory=lambda: np.eye(3))
    """The last frame's motion, from the image before it."""
    change: float = 0.0
    """The last frame's mean difference from the image before it."""
    votes: Image = field(default_factory=lambda: np.zeros((0, 0), np.uint8))
    """For each pixel, that it is an overlay."""


class Odometry:
    def __init__(self, filters: FilterSettings, *, is_video: bool) -> None:
        self.memory, self._filters, self._is_video = Memory(), filters, is_video
        self._key_grey: Image = np.zeros((0, 0), np.uint8)
        self._repeats = 0

    def resume(self, frame: Frame, memory: Memory) -> None:
        """Go on from the keyframe that left this memory."""
        self.memory = memory
        self._start(self._grey(frame, None if self._is_video else Picture.of(frame)))

    def step(self, frame: Frame) -> tuple[Step, Picture | None]:
        """The frame's step, and its picture if it is a keyframe."""
        bare = replace(frame, picture=None, path=None)
        try:
            picture = None if self._is_video and self._key_grey.size else Picture.of(frame)
            grey = self._grey(frame, picture)
            flow, jumps = None, True
            if grey.shape == self._key_grey.shape:
                speed = self._shift(self.memory.velocity)
                change = cv2.norm(grey, self._previous, cv2.NORM_L1) / grey.size
                if (
                    self._is_video
                    and speed > _MOVING_PX
                    and change < _REPEAT_SHARE * self.memory.change
                ):
                    self._repeats += 1
                    return self._between(bare, jumps=False), None
                self._repeats, self.memory.change = 0, change
                if flow := self._follow(grey):
                    self._take(flow, grey)
                    jumps = self._shift(self.memory.velocity) > 1.5 * speed
                    if not self._is_due(flow):
                        return self._between(bare, jumps), None
            picture = picture or Picture.of(frame)
        except InputError as error:
            return Step(bare, refusal=Refused(Reason.UNREADABLE, str(error))), None
        if (key := self._new_key(frame, picture, grey, flow)) is None:
            return Step(bare, refusal=Refused(Reason.BLANK)), None
        return Step(bare, key=key, jumps=jumps), picture

    def _grey(self, frame: Frame, picture: Picture | None) -> Image:
        if picture is not None and not self._is_video:
            return cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2GRAY)
        side = max(frame.size)
        while side > _MAX_SIDE_PX:
            side //= 2
        return undistorted(frame.grey(side), frame.camera)[0]

    def _start(self, grey: Image) -> None:
        points = self.memory.points
        self._key_grey = self._previous = grey
        self._overlay = overlay.mask_of(self.memory.votes)
        self._key = self._levelled(grey)
        self._contrast = motion.contrasts(self._key, points)
        self._flow = Flow(points, np.ones(len(points), bool), np.eye(3), 1.0, np.inf)
        self._keypoints: Features | None = None
        self._age = self._repeats = 0

    def _levelled(self, grey: Image) -> Image:
        return motion.levelled(
            grey if self._overlay is None else overlay.filled(grey, self._overlay)
        )

    def _shift(self, homography: Floats) -> float:
        outline = corners(size_of(self._key_grey))
        return float(np.hypot(*(transform(homography, outline) - outline).T).mean())

    def _follow(self, grey: Image) -> Flow | None:
        """Steady motion is taken as it comes. Any other must be the one that fits best."""
        image, last, points = self._levelled(grey), self._flow, self.memory.points
        alive = np.flatnonzero(last.kept)
        expected = self.memory.velocity @ last.homography

        def follow(guess: Floats, parallax: Floats | float = 0.0, levels: int = 3) -> Flow | None:
            ours = points[alive], self._contrast[alive]
            return motion.follow(self._key, image, *ours, guess, parallax, levels)

        parallax = (last.points - transform(last.homography, points))[alive]
        flow = follow(expected, parallax, 1) if self._is_video else None
        if not (flow and self._is_steady(flow, expected, alive)):
            flow = None
            for guess in self._guesses(grey, image, expected):
                found = follow(guess)
                if found and found.share < _SURE_SHARE:  # a better guess warps the windows better
                    found = follow(found.homography) or found
                if found and found.share >= _TRUSTED_SHARE:
                    misses = transform(found.homography, points[alive]) - found.points
                    reach = 5 + np.percentile(np.hypot(*misses[found.kept].T), 80)
                    if motion.rival_motion(self._key, image, found.homography, reach) is None:
                        flow = found
                        break
        if flow is None:
            return None
        moved, kept = last.points.copy(), np.zeros(len(points), bool)
        moved[alive], kept[alive] = flow.points, flow.kept
        if self._overlay is not None:
            x, y = moved[kept].astype(int).T
            kept[kept] = ~self._overlay[y, x]
        return replace(flow, points=moved, kept=kept)

    def _is_steady(self, flow: Flow, expected: Floats, alive: Indices) -> bool:
        ours = self.memory.points[alive[flow.kept]]
        surprise = abs(transform(flow.homography, ours) - transform(expected, ours)).mean()
        fits = flow.misfit < _SURPRISE_MISFIT * self._flow.misfit + 0.05
        return bool(flow.share > _SURE_SHARE and surprise < _SURPRISE_PX and fits)

    def _guesses(self, grey: Image, image: Image, expected: Floats) -> Iterator[Floats]:
        yield expected
        if (shifted := motion.rival_motion(self._key, image, self._flow.homography)) is not None:
            yield shifted
        self._keypoints = self._keypoints or motion.keypoints(self._key_grey)
        matched = motion.matched_motion(self._keypoints, motion.keypoints(grey), self._filters)
        if matched is not None:
            yield matched

    def _take(self, flow: Flow, grey: Image) -> None:
        self.memory.velocity = flow.homography @ np.linalg.inv(self._flow.homography)
        self._flow, self._previous, self._age = flow, grey, self._age + 1

    def _is_due(self, flow: Flow) -> bool:
        """Whether the next frame, moving alike, would be too far from the keyframe."""
        shift = self._shift(flow.homography) + self._shift(self.memory.velocity)
        return bool(
            shift > _KEY_MOTION * np.sqrt(self._key.size)
            or flow.kept.sum() < max(_KEY_SURVIVORS * len(flow.kept), 2 * motion.MIN_POINTS)
            or self._age >= KEY_FRAMES
        )

    def _seen_from_grey(self, frame: Frame, grey: Image) -> Floats:
        return np.asarray(seen_from_frame(frame) @ resizing(size_of(grey), frame.size))

    def _between(self, frame: Frame, jumps: bool) -> Step:
        rows = np.flatnonzero(self._flow.kept)
        rows = rows[np.argsort(self.memory.roughness[rows])][
            : max(len(rows) * 2 // 3, _POINTS_BETWEEN_KEYS)
        ]
        rows = rows[:: max(len(rows) // _POINTS_BETWEEN_KEYS, 1)]
        seen = transform(self._seen_from_grey(frame, self._key), self._flow.points[rows])
        ids = self.memory.ids[rows].astype(np.int32)
        return Step(frame, ids, seen.astype(np.float32), repeats=self._repeats, jumps=jumps)

    def _new_key(
        self, frame: Frame, picture: Picture, grey: Image, flow: Flow | None
    ) -> Key | None:
        """None, and nothing changes, for a frame that has no points at all."""
        memory, votes = self.memory, self._votes(grey, flow)
        kept = flow.kept if flow else np.zeros(len(memory.ids), bool)
        old = flow.points[kept] if flow else np.zeros((0, 2))
        going_on = memory.lives[kept] > 1
        fixed = overlay.mask_of(votes)
        hidden = _hidden(picture, fixed, size_of(grey))
        fresh, rough, fillers = motion.fresh_corners(motion.levelled(grey), old[going_on], hidden)
        if not flow and len(fresh) < motion.MIN_POINTS:
            return None
        ids = memory.next_id + np.arange(len(fresh) + len(fillers))
        to_seen, link, novelty = self._seen_from_grey(frame, grey), None, 1.0
        if flow:
            link = to_seen @ flow.homography @ np.linalg.inv(to_seen)
            novelty = float(np.clip(self._shift(flow.homography) / np.sqrt(grey.size), 0.01, 1))
        seen = transform(to_seen, np.vstack([old, fresh, fillers]))
        sighting = Sighting(
            np.append(memory.ids[kept], ids),
            seen,
            np.concatenate([memory.roughness[kept], rough, np.ones(len(fillers))]),
            told_of(frame, picture),
            novelty,
        )
        key, born = (
            Key(sighting, link, self._age if flow else 0, overlay.packed(fixed)),
            ids[: len(fresh)],
        )
        self.memory = Memory(
            np.vstack([old[going_on], fresh]),
            np.append(memory.ids[kept][going_on], born),
            np.append(memory.lives[kept][going_on] - 1, _LEAST_LIFE + born % _LIVES),
            np.append(memory.roughness[kept][going_on], rough),
            memory.next_id + len(ids),
            memory.velocity if flow else np.eye(3),
            memory.change,
            votes,
        )
        self._start(grey)
        return key

    def _votes(self, grey: Image, flow: Flow | None) -> Image:
        if grey.shape != self._key_grey.shape:
            return np.zeros_like(grey)
        if flow and self._shift(flow.homography) < 5:
            return self.memory.votes
        moved = flow.homography if flow else None
        return overlay.with_evidence(self.memory.votes, self._key_grey, grey, moved)


def _hidden(picture: Picture, fixed: Mask | None, size: Size) -> Mask | None:
    if picture.valid is None:
        return fixed
    outside: Mask = cv2.resize(picture.valid.view(np.uint8), size) == 0
    return outside if fixed is None else fixed | outside
