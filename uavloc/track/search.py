"""Finding one picture on the map, with a prediction or without."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from uavloc.features.correlation import CELL_PX
from uavloc.features.view import View
from uavloc.geometry.fitting import is_sound
from uavloc.geometry.homography import transform
from uavloc.maps.store.map import Map
from uavloc.runtime.threads import Mapper
from uavloc.search.keypoints import KeypointSearch
from uavloc.search.loading import LearnedExtra
from uavloc.search.region import Region
from uavloc.settings import Settings
from uavloc.track.cascade import NOT_FOUND, Cascade, Effort
from uavloc.track.hints import hint_for
from uavloc.track.picture import Picture
from uavloc.track.placement import Outcome, Placement
from uavloc.track.pose import on_terrain
from uavloc.track.prediction import register_near
from uavloc.track.tilts import best_tilt, trial_views, view_under
from uavloc.track.verdict import Verifier
from uavloc.verify.chance import is_beyond_doubt
from uavloc.verify.registration import COARSE_SPAN, Registration, at_anchor

BLANK = "too little texture: water, bare ground, sky or a blank frame"
HORIZON = "the camera looks too near the horizon to show usable ground"

STILL_BUDGET = 700.0
"""For one frame, in blocks of a sweep: every scale of a map 5,000 px on a side."""
_BLANK_CONTRAST = 1.0  # grey levels; sensor noise gives a third of this, hazy farmland three times
_MAP_SIGMA_PX = 0.45  # a map shows no place more finely than its pixels
_WEAK_SCORE = 7.5
_UNVERIFIED_INLIERS = 6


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
        last_fix: Placement | None = None,
    ) -> Outcome:
        """The picture's place, with no prior. `views` replaces the usual trial rectifications."""
        trials = iter(views or trial_views(picture))
        if (view := next(trials, None)) is None:
            return HORIZON
        if _contrast(view) < _BLANK_CONTRAST:
            return BLANK
        if not self.settings.search.verify:
            return self._unverified(picture, view)
        cascade = Cascade(
            (Verifier(v, self.site, self.region, self._map) for v in _with_negative(view, trials)),
            lambda view: hint_for(view, picture, self.site, last_fix),
            self.settings,
            self.learned,
        )
        found = cascade.run(effort or Effort(STILL_BUDGET * self.settings.search.effort))
        if isinstance(found, str):
            return found
        view, winner = found
        view, best = best_tilt(picture, view, winner.registration, self.site, self._map)
        return self._placed(picture, view, best, winner.method)

    def confirm(
        self, picture: Picture, prediction: Placement, view: View | None = None
    ) -> Placement | None:
        """The picture's place, if the map bears it out within the prediction's error."""
        view = view or view_under(picture, prediction.grid_from_frame)
        if view is None:
            return None
        guess = prediction.grid_from_frame @ np.linalg.inv(view.from_frame)
        found = register_near(view, self.site, guess, prediction.sigma)
        if not (found and is_beyond_doubt(found)) and (negative := view.negative()):
            other = register_near(negative, self.site, guess, prediction.sigma)
            found = max(filter(None, (found, other)), key=lambda r: r.score, default=None)
        outcome = found and self._placed(picture, view, found, "prediction")
        return outcome if isinstance(outcome, Placement) else None

    def _unverified(self, picture: Picture, view: View) -> Outcome:
        found = KeypointSearch(view, self.site, self.region).filtered(self.settings)
        if not found or found.inliers < _UNVERIFIED_INLIERS:
            return "too few matches agree on a place"
        if not is_sound(found.grid_from_view, view.size) or found.centre_sigma > found.match_sigma:
            return "the matches that agree do not pin the frame down"
        homography, count = found.grid_from_view, found.inliers
        fit = Registration(
            homography, count, count, found.matches, found.centre_sigma, found.match_sigma
        )
        return self._placed(picture, view, fit, self.settings.filter.name)

    def _placed(self, picture: Picture, view: View, found: Registration, method: str) -> Outcome:
        if view.frames > 1:
            if (own := at_anchor(view, found)) is None:
                return NOT_FOUND
            found = own
        # Patches that disagree mean relief or change, which also moves those that agree.
        unexplained = 1 - found.inliers / max(found.patches, 1)
        sigma = np.hypot(found.centre_sigma, found.pixel * (0.35 + 1.2 * unexplained**2))
        sigma = np.hypot(sigma, _MAP_SIGMA_PX)
        if self.settings.search.verify:  # a weak score is often a hold on one part of the view
            sigma *= 1 + (_WEAK_SCORE / found.score) ** 4
        homography = found.grid_from_view @ view.from_frame
        placement = Placement(
            homography, float(sigma), method, found.score, found.inliers, None, found.taper_sigma
        )
        if self.site.has_terrain and picture.camera and len(found.ties) and view.frames == 1:
            ties = found.ties.copy()
            ties[:, :2] = transform(np.linalg.inv(view.from_frame), ties[:, :2])
            return on_terrain(placement, ties, picture.camera, self.site)
        return placement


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
