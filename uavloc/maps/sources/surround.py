"""The black or white fill around an ortho that does not mark its nodata."""

from dataclasses import dataclass

import cv2
import numpy as np

from uavloc.arrays import Image, Mask, Size
from uavloc.maps.windows import Window

# Fill is flat: only compression noise moves it from 0 or 255. Shadows keep more light than this.
_FLAT = 2
# JPEG rings this far into the fill beside the imagery.
_RINGING = 12
# Fill runs along the raster's edge. A shadow or a burnt-out roof that the edge cuts is shorter.
_LEAST_EDGE_SHARE = 0.05  # of the perimeter
_CORNER_EDGE_SHARE = 0.01  # enough for a region that also holds a corner


@dataclass(frozen=True)
class Surround:
    """Where fill may be, on a coarse grid. Its exact outline is found as each window is read."""

    size: Size
    shape: tuple[int, int]
    packed: dict[int, Image]
    """For each fill value, the coarse mask at one bit a pixel."""

    def covers(self, image: Image, window: Window) -> Mask:
        rows = (np.arange(window.height) + window.y) * self.shape[0] // self.size[1]
        columns = (np.arange(window.width) + window.x) * self.shape[1] // self.size[0]
        covered = np.zeros(image.shape[:2], bool)
        for fill, packed in self.packed.items():
            near = np.unpackbits(packed[rows], axis=1).view(bool).take(columns, axis=1)
            if near.any():
                covered |= near & _within(image, fill, _RINGING)
        # The pixels beside the fill are blended with it.
        return _grown(covered, 1)


def find_surround(sample: Image, valid: Mask, size: Size) -> Surround | None:
    """The surround of a raster of `size`, from an even sample of its pixels."""
    packed = {}
    # The imagery's edge: the raster's own, or that of marked nodata, as in a padded tile set.
    rim = valid & _grown(np.pad(~valid, 1, constant_values=True), 1)[1:-1, 1:-1]
    for fill in (0, 255):
        flat = _within(sample, fill, _FLAT) & valid
        count, labels = cv2.connectedComponents(flat.view(np.uint8), connectivity=4)
        share = np.bincount(labels[rim], minlength=count) / max(int(rim.sum()), 1)
        has_corner = np.isin(np.arange(count), labels[[0, 0, -1, -1], [0, -1, 0, -1]])
        is_fill = share >= np.where(has_corner, _CORNER_EDGE_SHARE, _LEAST_EDGE_SHARE)
        is_fill[0] = False  # the label of all that is not flat
        if is_fill.any():
            # Where the imagery touches the edge, it cuts slivers off the fill.
            is_fill[1:] |= (share[1:] > 0) & (share[is_fill].sum() > 0.5)
            near = _grown(is_fill[np.asarray(labels, np.int32)], 2)
            packed[fill] = np.packbits(near, axis=1)
    return Surround(size, (valid.shape[0], valid.shape[1]), packed) if packed else None


def _grown(mask: Mask, by_px: int) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((2 * by_px + 1,) * 2, np.uint8))) > 0


def _within(image: Image, value: int, tolerance: int) -> Mask:
    low, high = np.full(3, value - tolerance, float), np.full(3, value + tolerance, float)
    channels = 3 if image.ndim == 3 else 1
    return np.asarray(cv2.inRange(image, low[:channels], high[:channels])) > 0
