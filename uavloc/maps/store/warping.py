"""The map as a camera would see it."""

import cv2
import numpy as np

from uavloc.arrays import Floats, Image, Mask, Size
from uavloc.geometry.homography import centre, corners, scale_at, scaling, transform, translation
from uavloc.maps.store.map import Map


def map_as_seen(site: Map, grid_from_image: Floats, size: Size) -> tuple[Image, Mask]:
    """The map warped into an image's geometry, from the overview nearest to its resolution."""
    pixel = scale_at(grid_from_image, centre(size))
    level = int(np.clip(np.floor(np.log2(pixel) + 0.35), 0, site.levels - 1))
    to_level = scaling(0.5**level) @ grid_from_image
    footprint = transform(to_level, corners(size))
    low = np.floor(footprint.min(axis=0)).astype(int) - 1
    width, height = np.ceil(footprint.max(axis=0)).astype(int) + 2 - low
    rgb, valid = site.rgb(level, low[0], low[1], width, height)
    warp = translation(*-low) @ to_level
    known = cv2.warpPerspective(valid.view(np.uint8), warp, size, flags=cv2.WARP_INVERSE_MAP)
    return cv2.warpPerspective(
        rgb, warp, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    ), known.view(bool)
