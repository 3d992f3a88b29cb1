"""What is fixed to the camera and not to the ground: burnt-in text, logos, landing gear."""

from dataclasses import replace

import cv2
import numpy as np

from uavloc.arrays import Floats, Image, Mask, size_of
from uavloc.track.picture import Picture

Packed = tuple[Image, int]
"""A mask as rows of bits, and its width."""

_MARKED = 14  # grey levels against the pixels around
_SURE, _MOST = 2, 4  # keyframes that have shown a pixel to be fixed
_FAR = 12  # pixels
_SPREAD = np.ones((3, 3), np.uint8)
_LEAST_SHARE = 0.006  # of the image; less is chance, and does no harm


def with_evidence(votes: Image, before: Image, after: Image, motion: Floats | None) -> Image:
    """Each pixel's votes after two keyframes: for detail that stayed while the ground moved.

    `motion` takes the earlier to the later, and is None across a cut.
    """
    earlier, later = (
        cv2.subtract(i, cv2.blur(i, (5, 5)), dtype=cv2.CV_16S) for i in (before, after)
    )
    # Thin marks are partly transparent, so their contrast changes with the ground behind them.
    stayed = 2 * abs(later - earlier) < np.maximum(abs(later), _MARKED)
    fixed = stayed & (abs(later) > _MARKED)
    if motion is not None:  # a road along the line of flight stays too, but so should it
        moved = cv2.warpPerspective(earlier, motion, size_of(after))
        fixed &= 3 * abs(moved - later) > 2 * abs(later)
    changed = votes.astype(np.int8) + fixed - (~stayed | (2 * abs(later) < _MARKED))
    return np.asarray(changed.clip(0, _MOST), np.uint8)


def mask_of(votes: Image) -> Mask | None:
    """The overlay with a margin for its soft edges, if there is one."""
    sure = votes >= _SURE
    if np.count_nonzero(sure) < _LEAST_SHARE * votes.size:
        return None
    return cv2.dilate(sure.view(np.uint8), _SPREAD).view(bool)


def packed(mask: Mask | None) -> Packed | None:
    """Small enough to keep with each keyframe."""
    return None if mask is None else (np.packbits(mask, axis=1), mask.shape[1])


def painted_out(picture: Picture, overlay: Packed) -> Picture:
    """With the ground around drawn over the overlay. Holes this thin would blind the verifier."""
    mask = np.unpackbits(overlay[0], axis=1, count=overlay[1])
    hidden = cv2.resize(mask * np.uint8(255), size_of(picture.rgb)) > 50
    return replace(picture, rgb=filled(picture.rgb, hidden))


def filled(image: Image, hidden: Mask) -> Image:
    """A copy in which each hidden pixel is the mean of the nearest others."""
    left, top, width, height = cv2.boundingRect(hidden.view(np.uint8))
    box = np.s_[max(top - _FAR, 0) : top + height + _FAR, max(left - _FAR, 0) : left + width + _FAR]
    result, holes = image.copy(), hidden[box]
    part = result[box].reshape(*holes.shape, -1)
    known = np.dstack([part, np.ones(holes.shape, np.uint8)]).astype(np.float32)
    known[holes] = 0
    around = cv2.blur(known, (7, 7))[holes] + 0.03 * cv2.blur(known, (2 * _FAR + 1,) * 2)[holes]
    part[holes] = (around[:, :-1] / (around[:, -1:] + 1e-6)).clip(0, 255)
    return result
