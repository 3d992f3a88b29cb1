"""Several chained keyframes as one view, so that weak evidence adds up along the flight."""

from collections.abc import Sequence

import numpy as np

from uavloc.arrays import Floats
from uavloc.features.view import View, warped
from uavloc.geometry.homography import (
    angle_at,
    centre,
    corners,
    scale_at,
    similarity,
    transform,
    translation,
)
from uavloc.track.picture import Picture
from uavloc.track.rectification import NADIR_DEG, ground_from_frame, view_of

_MAX_LENGTH_SPANS = 2.5  # past this the chain's drift blurs more than the new ground adds
_MAX_ZOOM = 1.6
_MIN_GAIN = 1.3
_PITCHES_DEG = np.arange(NADIR_DEG, -29, 2.5)


def pitch_from_motion(picture: Picture, links: Sequence[Floats]) -> float | None:
    """The pitch under which these motions look like a level camera's; None if they do not tell."""
    spots = (corners(picture.size) + centre(picture.size)) / 2
    moved = np.array([transform(link, spots) for link in links])
    misfits = []
    for pitch_deg in _PITCHES_DEG:
        to_ground = ground_from_frame(picture.lens, pitch_deg)
        before, after = (transform(to_ground, points) @ [1, 1j] for points in (spots, moved))
        before, after = before - before.mean(), after - after.mean(axis=1, keepdims=True)
        explained = abs(after @ before.conj()) ** 2 / np.vdot(before, before).real
        misfits.append(np.median(1 - explained / (abs(after) ** 2).sum(axis=1)))
    best = int(np.argmin(misfits))
    decisive = np.max(misfits) > 1e-3 + 5 * misfits[best]
    return float(_PITCHES_DEG[best]) if decisive else None


def strip_of(pictures: Sequence[Picture], links: Sequence[Floats], pitch_deg: float) -> View | None:
    """The first picture's view, extended by the others; None where they add too little.

    `links[i]` takes the pixels of frame i to those of frame i + 1.
    """
    views = [view_of(picture, pitch_deg) for picture in pictures]
    if (first := views[0]) is None:
        return None
    parts = [(first, np.eye(3))]
    for view, link in zip(views[1:], links, strict=True):
        if view is None:
            break
        last, to_first = parts[-1]
        step = last.from_frame @ np.linalg.inv(view.from_frame @ link)
        # A similarity, taken midway: chained homographies would swell with every slight tilt.
        spot = (centre(view.size) + transform(np.linalg.inv(step), centre(last.size))) / 2
        step = similarity(scale_at(step, spot), angle_at(step, spot), spot, transform(step, spot))
        to_first = to_first @ step
        length = np.hypot(*(transform(to_first, centre(view.size)) - centre(first.size)))
        zoom = scale_at(to_first, spot)
        if length > _MAX_LENGTH_SPANS * first.span or not 1 / _MAX_ZOOM < zoom < _MAX_ZOOM:
            break
        parts.append((view, to_first))

    outline = np.vstack([transform(to_first, corners(view.size)) for view, to_first in parts])
    shift = translation(*-outline.min(axis=0))
    width, height = np.ptp(outline, axis=0).astype(int) + 1
    rgb, valid = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), bool)
    for view, to_first in reversed(parts):
        image, shown = warped(view.rgb, view.valid, shift @ to_first, (width, height))
        np.copyto(rgb, image, where=shown[..., None])
        valid |= shown
    frames = np.count_nonzero(valid) / first.span**2
    strip = View(
        rgb, valid, shift @ first.from_frame, transform(shift, first.anchor), float(frames)
    )
    return strip if frames > _MIN_GAIN else None
