"""Sheets drawn on the map's grid."""

from collections.abc import Sequence

import cv2
import numpy as np

from uavloc.arrays import Floats
from uavloc.geometry.homography import scaling, transform
from uavloc.maps.grid import Grid, convert, outline
from uavloc.maps.sheets import Sheet
from uavloc.maps.windows import Patch, Window, blank, bled, divided, masked, whole

# Projections are computed this far apart and interpolated between: the error is under 0.01 px.
_LATTICE_PX = 32
_ALIGNED_WITHIN_PX = 0.02
_CUBIC_REACH_PX = 3
# A long window at an angle to its sheet is cut up rather than read with all that surrounds it.
_MOST_READ_PX = 1 << 24


def footprint(sheet: Sheet, grid: Grid) -> Window:
    return Window.around(convert(sheet.georeference, grid.georeference, outline(sheet.size)))


def render(sheets: Sequence[Sheet], grid: Grid, window: Window, *, colour: bool) -> Patch:
    """A window of the grid. Where sheets overlap, the first that has imagery shows."""
    image, valid = blank(window, colour=colour)
    for sheet in sheets:
        parts = [footprint(sheet, grid).overlap(window).overlap(whole(grid.size))]
        while parts:
            part = parts.pop()
            here = part.inside(window)
            if valid[here].all():
                continue
            if (patch := _warped(sheet, grid, part)) is None:
                parts += part.split(*divided((part.width, part.height), 2))
                continue
            drawn, present = patch
            if colour and drawn.ndim == 2:
                drawn = cv2.cvtColor(drawn, cv2.COLOR_GRAY2RGB)
            image[here] = cv2.copyTo(
                drawn, (present & ~valid[here]).view(np.uint8), image[here].copy()
            )
            valid[here] |= present
    return image, valid


def _warped(sheet: Sheet, grid: Grid, window: Window) -> Patch | None:
    """One sheet on a window of the grid; None if that needs too much of the sheet at once."""
    columns, rows = divided((window.width, window.height), _LATTICE_PX)
    # One ring more than the window needs, at the places where cv2.resize takes samples to be.
    steps = np.stack(np.meshgrid(np.arange(-1, columns + 1), np.arange(-1, rows + 1)), axis=-1)
    nodes = transform(scaling(_LATTICE_PX), steps)
    lattice = convert(grid.georeference, sheet.georeference, nodes + window[:2])
    across, down = (lattice[0, 1] - lattice[0, 0]), (lattice[1, 0] - lattice[0, 0])
    reduction = np.hypot(*np.transpose([across, down])) / _LATTICE_PX
    shrink = max(1, int(reduction.min() + 0.01))
    lattice = transform(scaling(1 / shrink), lattice)

    offset = np.round(lattice[0, 0] - nodes[0, 0])
    if np.abs(lattice - nodes - offset).max() < _ALIGNED_WITHIN_PX:
        return sheet.read(Window(int(offset[0]), int(offset[1]), *window[2:]), shrink)

    needed = Window.around(lattice).grown(_CUBIC_REACH_PX)
    needed = needed.overlap(whole(divided(sheet.size, shrink)))
    if not needed.area:
        return blank(window, colour=sheet.is_colour)
    if (needed.area > _MOST_READ_PX or max(needed[2:]) >= 2**15 - 1) and window.area > 1:
        return None
    return _resampled(sheet.read(needed, shrink), lattice - needed[:2], window, reduction / shrink)


def _resampled(patch: Patch, lattice: Floats, window: Window, reduction: Floats) -> Patch:
    image = bled(patch)
    if reduction.max() > 1.2:
        # Takes a pixel's own blur, about 0.4 of its side, to that of the larger pixel.
        sigma = 0.4 * np.sqrt(np.maximum(reduction**2 - 1, 0.01))
        image = cv2.GaussianBlur(image, (0, 0), sigmaX=sigma[0], sigmaY=sigma[1])
    places = cv2.resize(lattice.astype(np.float32), None, fx=_LATTICE_PX, fy=_LATTICE_PX)
    places = places[_LATTICE_PX:, _LATTICE_PX:][: window.height, : window.width]
    x, y = cv2.split(places)
    drawn = cv2.remap(image, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    present = cv2.remap(patch[1].view(np.uint8), x, y, cv2.INTER_NEAREST)
    return masked(drawn, present > 0)
