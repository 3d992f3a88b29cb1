"""The structure field: what survives a change of season, sensor and light.

Four channels a pixel. Two hold the orientation of the edges as a doubled angle, which is blind to
contrast reversal; colour edges count as well as bright ones. One holds fine light-and-dark detail
and one fine colour detail, which tell a roof from a yard where their outlines are alike. Each is
divided by its local strength, so that faint ground weighs nearly as much as a white roof.
"""

import cv2
import numpy as np

from uavloc.geometry.arrays import Floats, Image, Mask

REACH_PX = 3
"""The field is zero this close to a missing pixel."""

# Logarithms make it blind to exposure and white balance; the offset quiets noise in shadows.
_LOG = np.log(np.arange(256, dtype=np.float32) + 10)
# Lightness, red against green, and yellow against blue, scaled to count alike as edges.
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [2, -2, 0], [0.5, 0.5, -1]], np.float32)
_DETAILS = np.array([[1, 0, 0], [0, 1, -0.8]], np.float32)
_SUM = np.ones((1, 3), np.float32)
# These weights and sizes best told the right place from the best wrong one over five pairs of
# imagery from different years and sensors; the optimum is broad.
_WEIGHTS = (1.0, 0.4, 0.3)
_SHARE_OF_MEAN = 0.35
# About the strength of JPEG noise: water and blank walls stay near zero.
_FLOORS = (0.1, 0.003, 0.008)


def structure_field(rgb: Image, valid: Mask | None = None) -> Floats:
    """(rows, columns, 4) float32. Compare two fields by their dot product."""
    opponents = cv2.transform(cv2.LUT(rgb, _LOG), _OPPONENTS)
    gx, gy = cv2.Scharr(opponents, -1, 1, 0), cv2.Scharr(opponents, -1, 0, 1)
    xx, yy, xy = (cv2.transform(a * b, _SUM) for a, b in ((gx, gx), (gy, gy), (gx, gy)))
    strength = cv2.sqrt(xx + yy + np.float32(1e-9))
    inside = None
    if valid is not None and not valid.all():
        window = np.ones((2 * REACH_PX + 1,) * 2, np.uint8)
        inside = cv2.erode(valid.astype(np.uint8), window)

    def evened(magnitude: Floats, side: int, group: int) -> Floats:
        mean = cv2.mean(magnitude, inside)[0]
        local = cv2.blur(magnitude if inside is None else magnitude * inside, (side, side))
        gain: Floats = _WEIGHTS[group] / (local + (_SHARE_OF_MEAN * mean + _FLOORS[group]))
        return gain if inside is None else gain * inside

    channels = []
    gain = evened(strength, 5, 0)
    for doubled in ((xx - yy) / strength, 2 * xy / strength):
        edges = cv2.GaussianBlur(doubled, (3, 3), 0.6) * gain
        edges -= cv2.blur(edges, (9, 9))
        channels.append(edges if inside is None else edges * inside)
    for group, plane in enumerate(cv2.split(cv2.transform(opponents, _DETAILS)), start=1):
        detail = plane - cv2.GaussianBlur(plane, (7, 7), 1.9)
        channels.append(detail * evened(np.abs(detail), 9, group))
    return np.asarray(cv2.merge(channels), np.float32)
