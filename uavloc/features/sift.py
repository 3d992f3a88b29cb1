"""RootSIFT (Lowe 2004; Arandjelovic and Zisserman 2012)."""

from collections.abc import Callable

import cv2
import numpy as np

from uavloc.arrays import Floats, Image, Indices, Mask
from uavloc.features.keypoints import Features

# A quarter of OpenCV's default: hazy frames and satellite maps have little contrast.
CONTRAST = 0.01
# No element of a unit RootSIFT vector passes 0.5 in practice, so this fills a byte.
_BYTE_SCALE = 512


def root_sift(
    grey: Image,
    *,
    valid: Mask | None = None,
    limit: int = 0,
    contrast: float = CONTRAST,
    choose: Callable[[Floats, Floats], Indices] | None = None,
) -> Features:
    """The `limit` strongest keypoints (0 for all), strongest first, with 128 bytes each.

    `choose` is given their places and sizes, and returns the rows to keep. Only those are then
    described, which is most of SIFT's work.
    """
    sift = cv2.SIFT.create(0, 3, contrast, 10, 1.6, enable_precise_upscale=True)
    if valid is None:
        sift.setNFeatures(limit)  # OpenCV applies the limit before the mask
    mask = None if valid is None else valid.astype(np.uint8)
    if choose is None:
        points, descriptors = sift.detectAndCompute(grey, mask)
    else:
        points = sift.detect(grey, mask)
    table = np.array([(*p.pt, p.size, p.angle, p.response) for p in points], np.float32)
    table = table.reshape(-1, 5)
    # OpenCV's threads return keypoints in no fixed order.
    order = np.lexsort((table[:, 3], table[:, 1], table[:, 0], -table[:, 4]))[: limit or None]
    if choose is not None:
        order = order[choose(table[order, :2], table[order, 2])]
    raw: Floats
    if not len(order):
        raw = np.zeros((0, 128), np.float32)
    elif choose is None:
        raw = np.asarray(descriptors)[order]
    else:
        raw = np.asarray(sift.compute(grey, [points[row] for row in order])[1])
    rooted = np.sqrt(raw / np.maximum(raw.sum(axis=1, keepdims=True), 1)) * _BYTE_SCALE
    table = table[order]
    return Features(
        table[:, :2], table[:, 2], np.radians(table[:, 3]), rooted.round().clip(0, 255).astype("u1")
    )
