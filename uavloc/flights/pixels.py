"""From stored pixels to small, upright, 8-bit ones."""

from dataclasses import dataclass

import cv2
import numpy as np

from uavloc.arrays import Image, Size
from uavloc.errors import LimitError

MAX_FRAME_PIXELS = 170_000_000  # the largest cameras flown on drones have 150 million
MAX_FRAME_SIDE = 32_000  # OpenCV's warps stop at 32,767

# Deep images use a sliver of their range, and thermal ones have a few very hot or dead pixels.
_STRETCH_PERCENTILES = (0.2, 99.8)
_STRETCH_SAMPLE_SIDE = 256
# At scales above this the area filter spans hardly more than the two pixels that the linear one
# blends, and takes five times as long.
_LINEAR_ABOVE = 0.74


def check_size(size: Size, name: object) -> None:
    if size[0] * size[1] > MAX_FRAME_PIXELS or max(size) > MAX_FRAME_SIDE:
        raise LimitError(
            f"{name} is {size[0]} x {size[1]} pixels, over the limit for a frame of "
            f"{MAX_FRAME_PIXELS // 10**6} million, or {MAX_FRAME_SIDE:,} a side: shrink it"
        )


def fitted(size: Size, long_side: int | None) -> Size:
    """The size shrunk, never enlarged, so that its longer side is `long_side`."""
    if long_side is None or long_side >= max(size):
        return size
    scale = long_side / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def shrink(image: Image, size: Size, extent: tuple[float, float] | None = None) -> Image:
    """An anti-aliased copy of this size, or the image itself if it has that size.

    `extent` is the part of the image, in its pixels, that the picture really covers: a JPEG
    decoded at an eighth of 2,250 rows has 282, of which 281.25 count.
    """
    width, height = extent or (image.shape[1], image.shape[0])
    # OpenCV's area filter is vectorised only for a factor of two, and ten times slower otherwise.
    while width >= 2 * size[0] and height >= 2 * size[1]:
        rows, columns = image.shape[:2]
        if rows % 2 or columns % 2:
            image = cv2.copyMakeBorder(image, 0, rows % 2, 0, columns % 2, cv2.BORDER_REPLICATE)
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        width, height = width / 2, height / 2
    if (width, height) != size:
        fx, fy = size[0] / width, size[1] / height
        kind = cv2.INTER_LINEAR if min(fx, fy) > _LINEAR_ABOVE else cv2.INTER_AREA
        image = cv2.resize(image, None, fx=fx, fy=fy, interpolation=kind)
    return image[: size[1], : size[0]]


def upright_size(size: Size, orientation: int) -> Size:
    """The stored size made upright, and equally the other way round."""
    return (size[1], size[0]) if orientation > 4 else size


def upright(image: Image, orientation: int) -> Image:
    """Apply an EXIF orientation, 1 to 8."""
    if orientation > 4:
        image = cv2.transpose(image)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return np.ascontiguousarray(image) if flip is None else cv2.flip(image, flip)


def to_8_bit(image: Image) -> Image:
    """Stretch any other kind of pixel over 0 to 255. What is not finite becomes black."""
    if image.dtype == np.uint8:
        return image
    step = max(1, max(image.shape[:2]) // _STRETCH_SAMPLE_SIDE)
    sample = image[::step, ::step].astype(float)
    sample = sample[np.isfinite(sample)]
    low, high = np.percentile(sample, _STRETCH_PERCENTILES).tolist() if sample.size else (0, 0)
    if high <= low:
        return np.zeros(image.shape, np.uint8)
    scaled = image.astype(np.float32)
    scaled -= low
    scaled *= 255 / (high - low)
    np.nan_to_num(scaled, copy=False, posinf=0, neginf=0)
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)


def with_channels(image: Image, colour: bool) -> Image:
    """A new RGB or grey array from an RGB or grey one."""
    if (image.ndim == 3) == colour:
        return image.copy()
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if colour else cv2.COLOR_RGB2GRAY)


@dataclass(frozen=True, slots=True, eq=False)
class ArrayPicture:
    """An 8-bit RGB or grey image in memory."""

    image: Image

    def render(self, size: Size, colour: bool) -> Image:
        return with_channels(shrink(self.image, size), colour)
