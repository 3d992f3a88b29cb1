"""A picture of two images' matches: those kept, those removed, and the motion field of each."""

from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from uavloc.arrays import Floats, Image, Mask, Size
from uavloc.flights.frame import Frame
from uavloc.geometry.homography import resizing, transform
from uavloc.geometry.matches import Matches
from uavloc.outputs.palette import rgb

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")
_PANEL_SIDE = 720
_CAPTION_HEIGHT = 32
_NARROWEST = 420  # a panel holds its caption
_MOST_LINES = 250  # more would hide the images
_DIMMED = 0.7


def write_match_picture(path: Path, a: Frame, b: Frame, matches: Matches, keep: Mask) -> None:
    """Three rows of two panels: kept matches, removed matches, and the two motion fields."""
    left, right = _shown(a), _shown(b)
    width = max(left.shape[1], right.shape[1], _NARROWEST)
    height = max(left.shape[0], right.shape[0])
    pair = np.full((height, 2 * width, 3), rgb("void"), np.uint8)
    for x, image in ((0, left), (width, right)):
        pair[: image.shape[0], x : x + image.shape[1]] = image * _DIMMED
    starts = transform(resizing(a.size, _size(left)), matches.query_xy)
    ends = transform(resizing(b.size, _size(right)), matches.target_xy)

    rows, fields = [], []
    for word, chosen, colour in (("kept", keep, "fix"), ("removed", ~keep, "lost")):
        count = int(chosen.sum())
        drawn = np.flatnonzero(chosen)[
            np.linspace(0, count - 1, min(count, _MOST_LINES), dtype=int)
        ]
        caption = f"{word}: {count} of {len(matches)}"
        caption += f" ({len(drawn)} drawn)" if len(drawn) < count else ""
        across = _lines(pair.copy(), starts[drawn], ends[drawn] + [width, 0], colour)
        rows.append(_captioned(across, caption))
        field = np.full((height, width, 3), rgb("void"), np.uint8)
        field = _lines(field, starts[drawn], ends[drawn], colour)
        fields.append(_captioned(field, f"motion of the {word}: line from A, dot in B"))
    PIL.Image.fromarray(np.vstack([*rows, np.hstack(fields)])).save(path, quality=90)


def _shown(frame: Frame) -> Image:
    """The image with its longer side at the panel's, whether that shrinks or enlarges it."""
    factor = _PANEL_SIDE / max(frame.size)
    size = [max(round(side * factor), 1) for side in frame.size]
    return cv2.resize(frame.rgb(_PANEL_SIDE), size, interpolation=cv2.INTER_CUBIC)


def _size(image: Image) -> Size:
    return image.shape[1], image.shape[0]


def _lines(image: Image, starts: Floats, ends: Floats, colour: str) -> Image:
    for start, end in np.stack([starts, ends], axis=1).round().astype(int).tolist():
        cv2.line(image, start, end, rgb(colour), 1, cv2.LINE_AA)
        cv2.circle(image, end, 2, rgb(colour), cv2.FILLED, cv2.LINE_AA)
    return image


def _captioned(image: Image, text: str) -> Image:
    strip = np.full((_CAPTION_HEIGHT, image.shape[1], 3), rgb("ink"), np.uint8)
    cv2.putText(strip, text, (8, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.55, rgb("camera"), 1, cv2.LINE_AA)
    return np.vstack([strip, image])
