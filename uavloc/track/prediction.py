"""Verifying a predicted place. It alone narrows the area that chance has to work in."""

import numpy as np

from uavloc.arrays import Floats
from uavloc.features.view import View
from uavloc.geometry.homography import angle_at, centre, transform
from uavloc.maps.store.map import Map
from uavloc.verify.chance import LEAD, threshold
from uavloc.verify.registration import (
    COARSE_SPAN,
    Registration,
    align_coarsely,
    align_finely,
    is_plausible,
)

_SIGMAS = 3.0
_FINE_REACH_PX, _MAX_REACH_PX = 1.5, 8  # in coarse pixels
# Below this the view may be holding on to one roof or one road, and the surroundings are swept.
_CLEAR_SCORE = 8.5
_SWEPT_SCALES = (0.87, 1.0, 1.15)
_SWEPT_SPANS = 0.3  # how far from the prediction, at least, a swept place may be
_SWEPT_FOOTPRINTS = 0.01  # what that is worth, as one heading and three scales


def register_near(view: View, site: Map, guess: Floats, sigma: float) -> Registration | None:
    """The view on the map, if it verifies near a guess that is good to `sigma` grid pixels."""
    if not is_plausible(view, site, guess):
        return None
    span = view.ground_span(guess) / np.sqrt(view.frames)
    reach = _SIGMAS * sigma / span * COARSE_SPAN
    start = guess
    if reach > _FINE_REACH_PX:
        radius = int(np.clip(reach + 2, 4, _MAX_REACH_PX))
        start = align_coarsely(view, site, guess, radius).grid_from_view
    # A wider window has more places to be wrong in.
    needed = threshold() + np.log(np.clip(reach, 1, _MAX_REACH_PX)) / 2
    found = align_finely(view, site, start)
    if found.score > _CLEAR_SCORE:
        return found
    swept = _swept(view, site, guess, max(_SIGMAS * sigma, _SWEPT_SPANS * span))
    if swept.score > max(threshold(_SWEPT_FOOTPRINTS), found.score):
        if (
            view.lies_alike(swept.grid_from_view, found.grid_from_view)
            or swept.score > LEAD * found.score
        ):
            return swept
        return None
    return found if found.score > needed else None


def _swept(view: View, site: Map, guess: Floats, within: float) -> Registration:
    from uavloc.search.sweep import Sweep  # scipy takes a quarter second to import

    middle = centre(view.size)
    at, angle, span = transform(guess, middle), angle_at(guess, middle), view.ground_span(guess)
    rough = [
        align_coarsely(view, site, place)
        for place in Sweep.around(view, site, at, [span * k for k in _SWEPT_SCALES], angle)
        if np.hypot(*(transform(place, middle) - at)) < within
        and np.cos(angle_at(place, middle) - angle) > 0
    ]
    if not rough:
        return Registration(guess, 0.0)
    best = max(rough, key=lambda registration: registration.score)
    return align_finely(view, site, best.grid_from_view)
