"""Finding one picture on the map, with a prediction or without."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from uavloc.arrays import Floats
from uavloc.features.correlation import CELL_PX
from uavloc.features.view import View
from uavloc.geometry.fitting import is_sound
from uavloc.maps.store.map import Map
from uavloc.runtime.tasks import Task
from uavloc.runtime.threads import Mapper
from uavloc.search.keypoints import KeypointSearch
from uavloc.search.loading import LearnedExtra
from uavloc.search.region import Region
from uavloc.settings import Settings
from uavloc.track.cascade import Cascade, Effort
from uavloc.track.hints import hint_for
from uavloc.track.picture import Picture
from uavloc.track.prediction import register_near
from uavloc.track.tilts import best_tilt, trial_views
from uavloc.track.verdict import Verifier
from uavloc.verify.chance import is_beyond_doubt
from uavloc.verify.reasons import Reason, Refused
from uavloc.verify.registration import COARSE_SPAN, Registration

STILL_BUDGET = 700.0
"""For one frame, in blocks of a sweep: every scale of a map 5,000 px on a side."""
_BLANK_CONTRAST = 1.0  # grey levels; sensor noise gives a third of this, hazy farmland three times
_UNVERIFIED_INLIERS = 6


@dataclass(frozen=True, eq=False)
class Found:
    """An accepted place: the view that matched, how it lies on the map, and who proposed it."""

    view: View
    registration: Registration
    method: str


class Searcher:
    """Finds pictures on one map. Any thread may call it; `mapper` spreads one search's work."""

    def __init__(self, site: Map, settings: Settings, mapper: Mapper = map) -> None:
        self.site, self.settings, self._map = site, settings, mapper
        self.region = Region.of(site, settings.search)
        self.learned = LearnedExtra(site, self.region, settings)

    def search(
        self,
        picture: Picture,
        effort: Effort | None = None,
        views: Sequence[View] = (),
        last: Floats | None = None,
    ) -> Task[Found | Refused]:
        """The picture's place, with no prior.

        `views` replace the trial rectifications. `last` is the grid_from_frame of the flight's last
        fix, which only orders the search.
        """
        trials = iter(views or trial_views(picture))
        if (view := next(trials, None)) is None:
            return Refused(Reason.HORIZON)
        if _contrast(view) < _BLANK_CONTRAST:
            return Refused(Reason.BLANK)
        if not self.settings.search.verify:
            return self._unverified(view)
        cascade = Cascade(
            (Verifier(v, self.site, self.region, self._map) for v in _with_negative(view, trials)),
            lambda view: hint_for(view, picture, self.site, last),
            self.settings,
            self.learned,
        )
        found = yield from cascade.run(effort or Effort(STILL_BUDGET * self.settings.search.effort))
        if isinstance(found, Refused):
            return found
        view, winner = found
        if views:
            return Found(view, winner.registration, winner.method)
        view, best = best_tilt(picture, view, winner.registration, self.site, self._map)
        return Found(view, best, winner.method)

    def confirm(self, view: View, guess: Floats, sigma: float) -> Task[Found | Refused]:
        """The view's place, if the map bears out a grid_from_view good to `sigma` grid pixels."""
        found = register_near(view, self.site, guess, sigma)
        if not (found and is_beyond_doubt(found)) and (negative := view.negative()):
            other = register_near(negative, self.site, guess, sigma)
            found = max(filter(None, (found, other)), key=lambda r: r.score, default=None)
        yield 15.0 * view.frames
        return Found(view, found, "prediction") if found else Refused(Reason.NOT_FOUND)

    def _unverified(self, view: View) -> Found | Refused:
        found = KeypointSearch(view, self.site, self.region).filtered(self.settings)
        if not found or len(found.ties) < _UNVERIFIED_INLIERS:
            return Refused(Reason.FEW_MATCHES)
        if not is_sound(found.grid_from_view, view.size) or found.centre_sigma > found.match_sigma:
            return Refused(Reason.FEW_MATCHES)
        count = len(found.ties)
        fit = Registration(
            found.grid_from_view,
            count,
            count,
            found.matches,
            found.centre_sigma,
            found.match_sigma,
            ties=found.ties,
        )
        return Found(view, fit, self.settings.filter.name)


def _with_negative(first: View, others: Iterator[View]) -> Iterator[View]:
    yield first
    if negative := first.negative():
        yield negative
    yield from others


def _contrast(view: View) -> float:
    """The spread of the detail that the verifier looks at."""
    rgb, valid, _ = view.layer(COARSE_SPAN * np.sqrt(view.frames), CELL_PX)
    detail = cv2.subtract(rgb, cv2.blur(rgb, (7, 7)), dtype=cv2.CV_16S)
    return float(
        np.max(cv2.meanStdDev(detail, mask=None if valid is None else valid.view(np.uint8))[1])
    )
