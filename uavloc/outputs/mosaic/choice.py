"""Which frames a mosaic needs: one for each place, height and heading."""

from collections.abc import Sequence

import numpy as np

from uavloc.geometry.georeference import Georeference, distance_m
from uavloc.outputs.homographies import Placements
from uavloc.track.fix import Fix

# Views this share of a frame's short side apart shift a 20 m roof seen from 120 m by about a metre.
_STEP = 0.08
_HEADING_STEP_DEG = 30
_SCALE_STEPS_AN_OCTAVE = 3


def choose_frames(placed: Sequence[Fix], crs: str) -> list[Fix]:
    """The surest frame of each kind of view, and the two ends, in the flight's order.

    So the work follows the ground covered, however long the aircraft hovered or circled.
    """
    frames = Placements(placed)
    lat_lon = np.stack([frames.beside_middle(*step) for step in ((0, 0), (1, 0), (0, 1))], axis=1)
    pixel_m = distance_m(lat_lon[:, :1], lat_lon[:, 1:]).min(axis=1)
    scale = np.round(np.log2(pixel_m * frames.sizes.min(axis=1)) * _SCALE_STEPS_AN_OCTAVE)
    step_m = _STEP * 2 ** (scale / _SCALE_STEPS_AN_OCTAVE)
    metres = Georeference(crs, (1, 0, 0, 0, -1, 0)).to_pixels(lat_lon)
    across = metres[:, 1] - metres[:, 0]
    heading = np.degrees(np.arctan2(across[:, 1], across[:, 0])) // _HEADING_STEP_DEG
    cells, within = np.divmod(metres[:, 0] / step_m[:, None], 1)
    # Among equally sure frames the one in the middle of its cell, which spaces them evenly.
    doubt = np.array([fix.error_m or 0 for fix in placed]) / step_m
    order = np.argsort(doubt + np.hypot(*(within - 0.5).T) / 4, kind="stable")
    _, first = np.unique(np.column_stack([cells, scale, heading])[order], axis=0, return_index=True)
    return [placed[index] for index in sorted({0, *order[first].tolist(), len(placed) - 1})]
